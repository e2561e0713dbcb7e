package value

import (
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// These write values whose bytes were kept, and whose process is gone, as a report would have.

// detached reads numbers in little-endian order, and takes a float of 10 bytes for the x87's.
var detached = Process{arch: &cpu.Arch{Order: cursor.Little, Convention: cpu.Convention{ExtendedFloat: true}}}

// AppendScalar writes a value that has no parts, from its bytes in little-endian order.
func AppendScalar(out []byte, t *debuginfo.Type, data []byte) []byte {
	if t.Kind == debuginfo.Float && len(data) == 16 {
		return quadFloat.append(out, bigInteger(data, cursor.Little))
	}
	return detached.appendScalar(out, t, data)
}

// AppendQuoted writes a string's bytes as C would.
func AppendQuoted(out, text []byte) []byte {
	for out = append(out, '"'); len(text) > 0; {
		c, size := utf8.DecodeRune(text)
		if size == 1 {
			c = rune(text[0])
		}
		out, text = appendCharacter(out, uint64(c), size > 1, '"'), text[size:]
	}
	return append(out, '"')
}
