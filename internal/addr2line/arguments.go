package addr2line

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on @FILE arguments, which may name more of them.
const (
	maxArgumentFiles = 2000
	maxArgumentBytes = 64 << 20
)

// ExpandArguments replaces each @FILE with the arguments in it. One that cannot be opened stays as it is.
func ExpandArguments(args []string) ([]string, error) {
	args = slices.Clone(args)
	files, room := 0, int64(maxArgumentBytes)
	for i := 0; i < len(args); i++ {
		path, ok := strings.CutPrefix(args[i], "@")
		if !ok {
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			continue
		}
		text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, room), unicode.BOMOverride(transform.Nop)))
		file.Close()
		if err != nil {
			return nil, err
		}
		if files, room = files+1, room-int64(len(text)); files > maxArgumentFiles || room <= 0 {
			return nil, fmt.Errorf("@%s names itself, or takes the arguments past %d files or %d bytes", path, maxArgumentFiles, maxArgumentBytes)
		}
		args = slices.Replace(args, i, i+1, splitArguments(string(text))...)
		i--
	}
	return args, nil
}

// splitArguments splits at white space, outside quotes and not after a backslash.
func splitArguments(text string) []string {
	var args []string
	var word []byte
	quote, started := byte(0), false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			word, started = append(word, text[i]), true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, started = c, true
		case quote != 0 || !strings.ContainsRune(" \t\r\n\v\f", rune(c)):
			word, started = append(word, c), true
		case started:
			args, word, started = append(args, string(word)), word[:0], false
		}
	}
	if started {
		args = append(args, string(word))
	}
	return args
}
