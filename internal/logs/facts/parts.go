package facts

import (
	"iter"
	"slices"
	"strconv"
	"strings"
)

// maxEscapeDepth is how many times a trace may have been quoted, as by one JSON logger inside another.
const maxEscapeDepth = 3

// Parts yields the lines that one line of a log stands for, as their producer wrote them.
func Parts(line string) iter.Seq[string] {
	line = strings.TrimRight(line, "\r\n")
	for range maxEscapeDepth {
		plain, ok := unescape(line)
		if !ok {
			break
		}
		line = plain
	}
	// rsyslog writes control characters in octal. Android numbers its frames alike, but with a space after.
	if strings.Contains(line, "#0") && !strings.Contains(line, "#012 pc ") || strings.Count(line, "#012") > 1 {
		line = replaceAll(line, "#012", "\n", "#015", "\r", "#011", "\t", "#033[", "\x1b[")
	}
	line = replaceAll(withoutColour(line), "0X", "0x", "\u00a0", " ", "\ufeff", "", "\r", "\n")
	return strings.SplitSeq(line, "\n")
}

func replaceAll(text string, pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if strings.Contains(text, pair[0]) {
			text = strings.ReplaceAll(text, pair[0], pair[1])
		}
	}
	return text
}

// unescape undoes the escapes of JSON, C and Python, unless the line's backslashes mean something else.
func unescape(line string) (string, bool) {
	if !strings.Contains(line, `\`) {
		return "", false
	}
	plain := make([]byte, 0, len(line))
	for {
		i := strings.IndexByte(line, '\\')
		if i < 0 {
			return string(append(plain, line...)), true
		}
		plain, line = append(plain, line[:i]...), line[i:]
		if len(line) < 2 || endsWithDrive(plain) && line[1] != '\\' {
			return "", false
		}
		if strings.IndexByte(`/"'`, line[1]) >= 0 {
			plain, line = append(plain, line[1]), line[2:]
			continue
		}
		r, multibyte, rest, err := strconv.UnquoteChar(line, 0)
		switch {
		case err != nil && line[1] == 'u': // half of a surrogate pair
			rest = line[2:]
		case err != nil, r == '\a', r == '\v':
			return "", false
		case multibyte:
			plain = append(plain, string(r)...)
		default:
			plain = append(plain, byte(r))
		}
		line = rest
	}
}

// endsWithDrive recognises the start of a path such as C:\new\test.exe.
func endsWithDrive(text []byte) bool {
	n := len(text)
	return n >= 2 && text[n-1] == ':' && IsWord(text[n-2]) && !IsDigit(text[n-2]) && (n == 2 || !IsWord(text[n-3]))
}

// withoutColour drops a terminal's control sequences.
func withoutColour(line string) string {
	if !strings.Contains(line, "\x1b") {
		return line
	}
	var plain strings.Builder
	for {
		text, rest, found := strings.Cut(line, "\x1b")
		if plain.WriteString(text); !found {
			return plain.String()
		}
		_, rest = Leading(strings.TrimPrefix(rest, "["), func(c byte) bool { return ' ' <= c && c <= '?' })
		line = rest[min(1, len(rest)):]
	}
}
