package rustname

import (
	"strconv"
	"strings"
	"unicode"
)

// escapes are what the legacy mangling writes between dollar signs, beside u and a code point.
var escapes = map[string]string{"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}

// legacy reads what follows _ZN: the parts of a path, of which the last is a hash. That alone tells it from C++.
func legacy(name string) (string, bool) {
	const hashSize = len("h0123456789abcdef")
	var out []byte
	for {
		rest := strings.TrimLeft(name, "0123456789")
		size, err := strconv.Atoi(name[:len(name)-len(rest)])
		if err != nil || size == 0 || size >= len(rest) {
			return "", false
		}
		part := rest[:size]
		if name = rest[size:]; name[0] == 'E' {
			isHash := size == hashSize && part[0] == 'h' && strings.Trim(part[1:], "0123456789abcdef") == ""
			return string(out), isHash && out != nil && (name == "E" || name[1] == '.')
		}
		if out != nil {
			out = append(out, "::"...)
		}
		out = appendUnescaped(out, part)
	}
}

func appendUnescaped(out []byte, part string) []byte {
	// Only before an escape is a leading underscore the mangling's own.
	if strings.HasPrefix(part, "_$") {
		part = part[1:]
	}
	for {
		plain, rest, _ := strings.Cut(part, "$")
		code, rest, closed := strings.Cut(rest, "$")
		out = append(out, strings.ReplaceAll(plain, "..", "::")...)
		meaning := unescape(code)
		if !closed || meaning == "" {
			return append(out, part[len(plain):]...)
		}
		out, part = append(out, meaning...), rest
	}
}

func unescape(code string) string {
	digits, isCodePoint := strings.CutPrefix(code, "u")
	if !isCodePoint {
		return escapes[code]
	}
	point, err := strconv.ParseUint(digits, 16, 21)
	if err != nil || unicode.IsControl(rune(point)) {
		return ""
	}
	return string(rune(point))
}
