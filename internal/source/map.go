package source

import (
	"errors"
	"path/filepath"
	"strings"
)

// Map says where sources are now. It is the value of --source-map.
type Map []Move

// Move replaces a leading part of a path. It is the same type as backtrail.SourceMove.
type Move = struct{ Old, New string }

// Set adds a move, written OLD=NEW.
func (m *Map) Set(value string) error {
	before, after, ok := strings.Cut(value, "=")
	if !ok || before == "" {
		return errors.New("it must have the form OLD=NEW")
	}
	*m = append(*m, Move{before, after})
	return nil
}

func (m *Map) String() string { return "" }

// Type names the flag's value.
func (m *Map) Type() string { return "OLD=NEW" }

// Path returns where a file is now.
func (m Map) Path(path string) string {
	for _, move := range m {
		rest, ok := strings.CutPrefix(path, strings.TrimRight(move.Old, `/\`))
		if ok && (rest == "" || rest[0] == '/' || rest[0] == '\\') {
			return strings.TrimRight(move.New, "/") + strings.ReplaceAll(rest, `\`, "/")
		}
	}
	return path
}

// Shorten cleans a path, and shows it from a folder if it is inside it.
func Shorten(path, folder string) string {
	if path = filepath.Clean(path); folder == "" {
		return path
	}
	return strings.TrimPrefix(path, folder+string(filepath.Separator))
}
