package value

import (
	"bytes"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// maxCharacters is as much of a string as is shown.
const maxCharacters = 200

// ending says whether a NUL ends a string.
type ending bool

const (
	untilNUL   ending = true
	throughNUL ending = false
)

func isCharacter(t *debuginfo.Type) bool {
	return t.Kind == debuginfo.Char && t.Size >= 1 && t.Size <= 4
}

// isByte reports whether a character type is one that programs also use for small numbers.
func isByte(t *debuginfo.Type) bool { return t.Tag == "unsigned char" || t.Tag == "signed char" }

// IsText reports whether there are some bytes, and all are printable ASCII.
func IsText(data []byte) bool {
	return len(data) > 0 && !slices.ContainsFunc(data, func(b byte) bool { return b < ' ' || b > '~' })
}

// readsAsText reports whether the bytes from this one on are printable, and followed only by NULs.
func (v Value) readsAsText(count uint64) bool {
	data, _ := v.Bytes(min(count, maxCharacters))
	return IsText(bytes.TrimRight(data, "\x00"))
}

// quote writes up to count characters from this one on, as C would.
func (v Value) quote(count uint64, end ending) string {
	if !isCharacter(v.Type) {
		return string(UnknownType)
	}
	width := v.Size
	wanted := min(count, maxCharacters) * width
	data, absent := v.Bytes(wanted)
	if absent == Unreadable {
		data = snapshot.Read(v.frame.snap, v.address, int(wanted))
	}
	if absent != Present && uint64(len(data)) < width {
		return string(absent)
	}
	if v.inMemory() {
		data = data[:v.frame.Environment.before(v.address, len(data))]
	}
	out, read := []byte{'"'}, uint64(0)
	for ; uint64(len(data)) >= width; read++ {
		c, size, wide := v.frame.arch.Order.Uint(data[:width]), int(width), width > 1
		if c == 0 && end == untilNUL {
			count = read
			break
		}
		if r, n := utf8.DecodeRune(data); !wide && n > 1 {
			c, size, wide, read = uint64(r), n, true, read+uint64(n-1)
		}
		out, data = appendCharacter(out, c, wide, '"'), data[size:]
	}
	if out = append(out, '"'); read < count {
		out = append(out, "..."...)
	}
	return string(out)
}

// appendCharacter writes a byte, or a code point if unicodePoint is set, as C would between quotes.
func appendCharacter(out []byte, c uint64, unicodePoint bool, quote byte) []byte {
	switch {
	case c == uint64(quote) || c == '\\':
		return append(out, '\\', byte(c))
	case c >= ' ' && c <= '~':
		return append(out, byte(c))
	case c >= '\a' && c <= '\r':
		return append(out, '\\', "abtnvfr"[c-'\a'])
	case c < 0x80 || !unicodePoint:
		return fmt.Appendf(out, `\%03o`, c)
	case c <= unicode.MaxRune && unicode.IsPrint(rune(c)):
		return append(out, string(rune(c))...)
	case c <= 0xffff:
		return fmt.Appendf(out, `\u%04x`, c)
	}
	return fmt.Appendf(out, `\U%08x`, c)
}
