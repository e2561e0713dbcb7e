// Package lastwords reads what a dying program had to say: an exception's what(), a Rust
// panic's message, a sanitizer's finding.
//
// It reads only memory, and needs no symbols. A text is taken only if the structures that
// lead to it are whole, so damaged memory gives none.
package lastwords

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/snapshot"
)

// maxMessage bounds a message, in bytes. A longer one ends in an ellipsis.
const maxMessage = 4096

// process reads a snapshot's memory. What is unreadable is zero.
type process struct {
	*snapshot.Snapshot
	wordSize uint64
}

func processOf(s *snapshot.Snapshot) process { return process{s, uint64(s.Arch.PointerSize)} }

// word returns one of the pointer-sized fields of a structure.
func (p process) word(structure uint64, index int) uint64 {
	word, _ := p.Pointer(structure + uint64(index)*p.wordSize)
	return word
}

func (p process) uint32(address uint64) uint64 {
	number, _ := p.Uint(address, 4)
	return number
}

// name reads a C string as it is, or returns nothing if it has no end.
func (p process) name(address uint64) string {
	if text, whole := p.CString(address, maxMessage); whole {
		return text
	}
	return ""
}

// terminated reads a message that ends in a NUL.
func (p process) terminated(address uint64) string {
	text, whole := p.CString(address, maxMessage+1)
	if !whole && len(text) <= maxMessage {
		return ""
	}
	return asMessage(text)
}

// counted reads a message of some size.
func (p process) counted(address, size uint64) string {
	wanted := int(min(size, maxMessage+1))
	data := snapshot.Read(p, address, wanted)
	if len(data) < wanted || len(p.View(address+size-1)) == 0 {
		return ""
	}
	return asMessage(string(data))
}

// asMessage returns nothing for bytes that are not mostly text. A message may well quote a few that are not.
func asMessage(text string) string {
	odd, all := 0, 0
	for _, r := range text {
		if all++; r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) {
			odd++
		}
	}
	if 4*odd > all {
		return ""
	}
	if len(text) > maxMessage {
		text = strings.ToValidUTF8(text[:maxMessage], "") + "…"
	}
	return strings.TrimRight(strings.ToValidUTF8(text, string(utf8.RuneError)), "\r\n")
}
