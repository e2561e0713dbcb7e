// Package source reads a few lines of a source file that debug info names.
package source

import (
	"bufio"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/backtrail/backtrail/internal/mapped"
)

// Limits on what is read of a source file.
const (
	maxFileSize   = 64 << 20
	maxLineLength = 400
	tabWidth      = 4
)

// Line is a numbered line, with its tabs expanded.
type Line struct {
	Number int
	Text   string
}

// Map says where sources are now. It is the value of --source-map.
type Map []Move

// Move replaces a leading part of a path.
type Move struct{ Old, New string }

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

// Lines returns those of a file's lines from first to last that exist. It reads
// only a regular, local file, and no further than the last line wanted.
func (m Map) Lines(path string, first, last int) []Line {
	if moved := m.Path(path); moved != path {
		path = moved
	} else if mapped.IsRemote(path) {
		return nil
	}
	file, err := mapped.OpenRegular(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	// Files under /proc claim to be empty, so they yield nothing.
	text := transform.NewReader(io.LimitReader(file, min(info.Size(), maxFileSize)), unicode.BOMOverride(transform.Nop))
	scanner := bufio.NewScanner(text)
	scanner.Buffer(nil, maxFileSize)
	var lines []Line
	for number := 1; number <= last && scanner.Scan(); number++ {
		if number >= first {
			lines = append(lines, Line{number, expandTabs(scanner.Text())})
		}
	}
	return lines
}

func expandTabs(line string) string {
	var out strings.Builder
	column := 0
	for _, r := range strings.TrimRight(line, " \t") {
		if column >= maxLineLength {
			return out.String() + "…"
		}
		width := 1
		if r == '\t' {
			r, width = ' ', tabWidth-column%tabWidth
		}
		out.WriteString(strings.Repeat(string(r), width))
		column += width
	}
	return out.String()
}

// Shorten cleans a path, and shows it from a folder if it is inside it.
func Shorten(path, folder string) string {
	if path = filepath.Clean(path); folder == "" {
		return path
	}
	return strings.TrimPrefix(path, folder+string(filepath.Separator))
}
