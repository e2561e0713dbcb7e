// Package ehabi reads ARM's unwind tables, .ARM.exidx and .ARM.extab.
//
// Specification: Exception Handling ABI for the Arm Architecture, sections 6, 7 and 10.
package ehabi

import (
	stdelf "debug/elf"
	"encoding/binary"
	"sort"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/rule"
)

const (
	entrySize = 8
	// cannotUnwind says that no exception may pass. Linkers also give it to code that has no entry.
	cannotUnwind = 1
	compactBit   = 1 << 31
	// sectionType is SHT_ARM_EXIDX.
	sectionType = stdelf.SHT_LOPROC + 1
)

// Table is an image's index of unwind entries.
//
// An entry describes a function's body, and so is right at its calls, but not in
// its prologue or epilogues. It has no end: it stands for all the code up to the
// next entry, which may include other functions, either because the linker merged
// their equal entries or because they have none.
type Table struct {
	index   []byte
	address uint64
	// read returns the image's bytes from an address on.
	read func(address uint64) []byte
}

// New returns the table whose index is at an address.
func New(index []byte, address uint64, read func(address uint64) []byte) *Table {
	return &Table{index, address, read}
}

// FromELF returns a file's table, or nil.
func FromELF(file *elf.File) *Table {
	if file.Machine != stdelf.EM_ARM || file.Order != cursor.Little {
		return nil
	}
	if s := file.Segment(stdelf.PT_ARM_EXIDX); s != nil && s.FileSize > 0 {
		return New(file.Range(s.Offset, s.FileSize), s.Address, file.At)
	}
	for i := range file.Sections {
		if s := &file.Sections[i]; s.Type == sectionType {
			return New(file.Range(s.Offset, s.Size), s.Address, file.At)
		}
	}
	return nil
}

// word returns a word of the index, and the address that it stands for as a 31-bit offset from itself.
func (t *Table) word(offset int) (word uint32, target uint64) {
	word = binary.LittleEndian.Uint32(t.index[offset:])
	return word, uint64(uint32(t.address) + uint32(offset) + uint32(int32(word<<1)>>1))
}

func (t *Table) start(entry int) uint64 {
	_, address := t.word(entry * entrySize)
	return address &^ 1
}

// find returns the last entry that starts at or before an address, or -1.
func (t *Table) find(address uint64) int {
	return sort.Search(len(t.index)/entrySize, func(i int) bool { return t.start(i) > address }) - 1
}

// Rule returns the rule of the entry that stands for an address.
func (t *Table) Rule(address uint64) (rule.Rule, bool) {
	entry := t.find(address)
	if entry < 0 {
		return rule.Rule{}, false
	}
	program, ok := t.program(entry)
	if !ok {
		return rule.Rule{}, false
	}
	return run(program)
}

// Extent knows nothing, since an entry may stand for several functions.
func (t *Table) Extent(uint64) (start, end uint64, ok bool) { return 0, 0, false }

// EntryStart returns the address of the first function that the entry for an address stands for.
func (t *Table) EntryStart(address uint64) (uint64, bool) {
	if entry := t.find(address); entry >= 0 {
		return t.start(entry), true
	}
	return 0, false
}

// program returns an entry's unwinding instructions.
func (t *Table) program(entry int) ([]byte, bool) {
	word, address := t.word(entry*entrySize + 4)
	if word == cannotUnwind {
		return nil, false
	}
	c := cursor.New(nil, cursor.Little)
	if word&compactBit == 0 {
		c = cursor.New(t.read(address), cursor.Little)
		word = c.U32()
	}
	// Each form has some bytes of instructions in its first word, and says how many words follow.
	first, more := 3, uint32(0)
	switch word >> 24 {
	case 0x80:
	case 0x81, 0x82:
		first, more = 2, word>>16&0xff
	default:
		if word&compactBit != 0 {
			return nil, false
		}
		// The word names a personality routine. Those of GCC and LLVM lay out what follows alike.
		word = c.U32()
		more = word >> 24
	}
	program := binary.BigEndian.AppendUint32(nil, word)[4-first:]
	for range more {
		program = binary.BigEndian.AppendUint32(program, c.U32())
	}
	return program, c.Err() == nil
}

// LanguageData returns the start of the function around an address, and the address of the data for its
// personality routine, which is zero if it has one of the standard's own. It fails if no exception may pass.
func (t *Table) LanguageData(address uint64) (function, data uint64, ok bool) {
	entry := t.find(address)
	if entry < 0 {
		return 0, 0, false
	}
	word, at := t.word(entry*entrySize + 4)
	c := cursor.New(t.read(at), cursor.Little)
	if word == cannotUnwind || word&compactBit != 0 || c.U32()&compactBit != 0 {
		return t.start(entry), 0, word != cannotUnwind
	}
	c.Skip(4 * uint64(c.U32()>>24))
	return t.start(entry), at + c.Pos(), c.Err() == nil
}
