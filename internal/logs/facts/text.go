package facts

import (
	"encoding/hex"
	"path"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/module"
)

// isSpace reports whether a byte is a space or a tab.
func isSpace(c byte) bool { return c == ' ' || c == '\t' }

// IsDigit reports whether a byte is a decimal digit.
func IsDigit(c byte) bool { return '0' <= c && c <= '9' }

// IsHex reports whether a byte is a hexadecimal digit.
func IsHex(c byte) bool { return IsDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }

// IsWord reports whether a byte can be in an identifier.
func IsWord(c byte) bool { return IsDigit(c) || isLetter(c) || c == '_' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// HasLetters reports whether a text has any of A to Z, in either case.
func HasLetters(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < 0x80 && isLetter(byte(r)) })
}

// Trailing splits text before its last run of wanted bytes.
func Trailing(text string, wanted func(byte) bool) (before, run string) {
	n := len(text)
	for n > 0 && wanted(text[n-1]) {
		n--
	}
	return text[:n], text[n:]
}

// Leading splits text after its first run of wanted bytes.
func Leading(text string, wanted func(byte) bool) (run, after string) {
	n := 0
	for n < len(text) && wanted(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func isInFileName(c byte) bool { return c > ' ' && strings.IndexByte("\"'`<>[](){}|=,;", c) < 0 }

// LastWord splits text before what may be a file's name at its end.
func LastWord(text string) (before, word string) { return Trailing(text, isInFileName) }

// ContainsAny reports whether a text holds any of some others.
func ContainsAny(text string, wanted ...string) bool {
	return slices.ContainsFunc(wanted, func(w string) bool { return strings.Contains(text, w) })
}

func isOneOf(word string, wanted ...string) bool {
	return slices.ContainsFunc(wanted, func(w string) bool { return len(w) == len(word) && strings.EqualFold(w, word) })
}

// opening returns the index of the bracket that the last byte of a text closes, or -1.
func opening(text string) int {
	if text == "" {
		return -1
	}
	closer := text[len(text)-1]
	kind := strings.IndexByte(")]>", closer)
	for i, depth := len(text)-1, 0; i >= 0 && kind >= 0; i-- {
		switch text[i] {
		case closer:
			depth++
		case "([<"[kind]:
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

// IsPath reports whether a word can only be a file's name.
func IsPath(name string) bool {
	return isRooted(name) || module.IsLibrary(name) || strings.Contains(name, "/") && !strings.Contains(name, ":") && name != "n/a"
}

func isRooted(name string) bool {
	return strings.HasPrefix(name, "/") || strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") || len(name) > 2 && name[1:3] == `:\`
}

// IsWindows reports whether a name is that of a Windows module.
func IsWindows(name string) bool {
	return isOneOf(path.Ext(name), ".exe", ".dll", ".sys", ".ocx", ".pyd", ".node", ".pdb")
}

func isModule(name string) bool { return (IsPath(name) || IsWindows(name)) && !isSource(name) }

// isSource recognises the likes of "parse.c:33" and "/src/parse.c:33:8".
func isSource(word string) bool {
	file, line := Trailing(word, func(c byte) bool { return IsDigit(c) || c == ':' })
	extension := path.Ext(file)
	return len(line) > 1 && line[0] == ':' && len(extension) > 1 && len(extension) <= 4 && isLetter(extension[1]) && !module.IsLibrary(file) && !IsWindows(file) ||
		strings.Contains(word, ".f90:")
}

// buildID returns the ID that a text labels as one, or nil.
func buildID(text string) []byte {
	for _, label := range []string{"BuildId", "buildId", "BuildID", "build ID", "Build ID", "build-id", "build_id", "build id", "buildid"} {
		if _, rest, found := strings.Cut(text, label); found {
			return LeadingID(strings.TrimLeft(rest, ` :="`))
		}
	}
	return nil
}

// LeadingID reads the build ID that a text starts with, or returns nil.
func LeadingID(text string) []byte {
	digits, _ := Leading(text, IsWord)
	if id, err := hex.DecodeString(digits); err == nil && len(id) > 0 {
		return id
	}
	return nil
}
