package addr2line

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// question is one address to look up.
type question struct {
	// shown is what -a prints, and address the place in the image, if there is one.
	shown, address uint64
	placed         bool
}

// parse reads a hexadecimal address, or symbol+offset. As in GNU's, what is
// neither is no error: perf sends a comma to mark the end of an answer.
func (t *Translator) parse(text []byte) question {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	number, digits, rest := cutHex(text)
	if len(rest) > 0 && (text[0] < '0' || text[0] > '9') {
		if address, ok := t.symbolPlusOffset(string(text)); ok {
			return question{t.image.ShownAddress(address), address, true}
		}
		if bytes.IndexByte(text, '+') >= 0 {
			return question{}
		}
	}
	if t.image.PointerSize == 4 {
		number = uint64(uint32(number))
	}
	q := question{shown: number}
	switch {
	case digits == 0:
	case t.section != nil:
		q.address, q.placed = t.section.Address+number, number < t.section.Size
	default:
		q.address, q.placed = t.image.OwnAddress(number)
	}
	return q
}

// cutHex reads as much of a number as there is, as strtoull does.
func cutHex(text []byte) (number uint64, digits int, rest []byte) {
	if len(text) > 2 && text[0] == '0' && text[1]|0x20 == 'x' {
		text = text[2:]
	}
	for ; digits < len(text); digits++ {
		digit := text[digits] - '0'
		if letter := text[digits] | 0x20 - 'a'; letter < 6 {
			digit = letter + 10
		} else if digit > 9 {
			break
		}
		if number>>60 != 0 {
			number = math.MaxUint64
		} else {
			number = number<<4 | uint64(digit)
		}
	}
	return number, digits, text[digits:]
}

func (t *Translator) symbolPlusOffset(text string) (uint64, bool) {
	name, offset := text, uint64(0)
	if plus := strings.LastIndexByte(text, '+'); plus > 0 {
		// The kernel writes the function's size after the offset, as in poll+0x1c/0x40.
		number, _, _ := strings.Cut(text[plus+1:], "/")
		if n, err := strconv.ParseUint(strings.TrimSpace(number), 0, 64); err == nil {
			name, offset = strings.TrimSpace(text[:plus]), n
		}
	}
	found := t.table.Named(name)
	if len(found) == 0 && strings.ContainsAny(name, ":(") {
		found = t.table.Demangled(name)
	}
	if len(found) == 0 {
		return 0, false
	}
	return found[0].Address + offset, true
}
