package module

import (
	stdelf "debug/elf"
	"maps"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// An image's pointers tell which of its functions may be called indirectly.

func (e *elfImage) pointers(yield func(uint64) bool) {
	for _, s := range e.Segments {
		// A movable image's address would need relocating, so what looks like one among its constants is a size or an offset.
		mayHold := s.Writable || !e.Movable || e.Arch.LiteralPools
		if mayHold && !e.words(s, len(e.Sections) > 0 && !e.Arch.LiteralPools, yield) {
			return
		}
	}
	if !yield(e.Entry) || !yield(e.parsed.DynamicValue(stdelf.DT_INIT)) || !yield(e.parsed.DynamicValue(stdelf.DT_FINI)) {
		return
	}
	for r := range e.loaderRelocations {
		if !yield(r.Addend) {
			return
		}
	}
	symbols := e.parsed.Symbols(stdelf.SHT_DYNSYM)
	for i := range symbols.Len() {
		if !yield(symbols.At(i).Value) {
			return
		}
	}
}

func (p *peImage) pointers(yield func(uint64) bool) {
	for _, s := range p.Segments {
		if !p.words(s, false, yield) {
			return
		}
	}
	for _, s := range p.parsed.Exports() {
		if !yield(uint64(s.Address)) {
			return
		}
	}
	yield(p.Entry)
}

// words yields each aligned word of a segment as an address of the image. It returns false if yield did.
func (m *Image) words(s Segment, skipCode bool, yield func(uint64) bool) bool {
	size := uint64(m.PointerSize)
	for at := -s.Address % size; at+size <= uint64(len(s.Data)); at += size {
		if end, inCode := m.Code().EndOf(s.Address + at); inCode && skipCode {
			if at += (end - s.Address - at) / size * size; at+size > uint64(len(s.Data)) {
				break
			}
		}
		if c := cursor.At(s.Data, m.Arch.Order, at); !yield(c.Uint(m.PointerSize) - m.PreferredBase) {
			return false
		}
	}
	return true
}

// ConstantCodePointers returns, by their own addresses, the pointers to an ELF image's code in the first bytes of its
// .data.rel.ro. The loader makes those read-only once it has added the load address, so no program changes them.
func (m *Image) ConstantCodePointers(limit uint64) map[uint64]uint64 {
	table, file := m.SectionNamed(".data.rel.ro"), elfOf(m)
	if table == nil || file == nil || file.Segment(stdelf.PT_GNU_RELRO) == nil {
		return nil
	}
	pointers, size := map[uint64]uint64{}, min(table.Size, limit)
	for c := cursor.New(m.Bytes(table.Address), m.Arch.Order); c.Pos() < size && c.Left() >= m.PointerSize; {
		slot := table.Address + c.Pos()
		pointers[slot] = c.Uint(m.PointerSize)
	}
	for r := range m.own.(*elfImage).loaderRelocations {
		switch _, inTable := pointers[r.Offset]; {
		case !inTable:
		case r.Symbol != 0 || r.Type == m.Arch.ELF.Resolved:
			delete(pointers, r.Offset)
		case r.Addend != 0:
			pointers[r.Offset] = r.Addend
		}
	}
	maps.DeleteFunc(pointers, func(_, target uint64) bool { return target == 0 || !m.Code().Holds(target) })
	return pointers
}
