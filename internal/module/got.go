package module

import (
	stdelf "debug/elf"
	"iter"

	"github.com/backtrail/backtrail/internal/codeflow"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/elf"
)

// This file reads a GOT that needs no relocations, as the MIPS supplement to the System V ABI lays it out: first
// the image's own addresses, and then a slot for each of the last dynamic symbols, in their order.

// ownGOT returns the bounds of such a GOT, and where the slots of the symbols start.
func (e *elfImage) ownGOT() (start, symbols, end uint64) {
	tags := &e.Arch.ELF
	if start = e.parsed.DynamicValue(stdelf.DT_PLTGOT); start != 0 {
		word := uint64(e.PointerSize)
		symbols = start + word*e.parsed.DynamicValue(tags.LocalSlots)
		return start, symbols, symbols + word*(e.parsed.DynamicValue(tags.SymbolCount)-e.parsed.DynamicValue(tags.FirstSlotSymbol))
	}
	if got := e.parsed.Section(".got"); got != nil {
		return got.Address, got.Address + got.Size, got.Address + got.Size
	}
	return 0, 0, 0
}

// symbolSlots yields the slot of each symbol that has one.
func (e *elfImage) symbolSlots(table elf.SymbolTable) iter.Seq2[uint64, elf.Symbol] {
	return func(yield func(uint64, elf.Symbol) bool) {
		if e.Arch.GlobalPointer == 0 {
			return
		}
		_, slot, end := e.ownGOT()
		for i := e.parsed.DynamicValue(e.Arch.ELF.FirstSlotSymbol); i < uint64(table.Len()) && slot < end; i++ {
			if !yield(slot, table.At(int(i))) {
				return
			}
			slot += uint64(e.PointerSize)
		}
	}
}

// describeOwnGOT lets calls be followed through it, unless the linker had to split it, so that the global pointer varies.
func (e *elfImage) describeOwnGOT(code *codeflow.Source) {
	const reach = 64 << 10
	start, symbols, end := e.ownGOT()
	if got := e.parsed.Section(".got"); start == 0 || end-start > reach || got != nil && got.Size > reach || got == nil && e.mayHaveMoreGOTs(end) {
		return
	}
	code.GOT = start
	code.GOTEntry = func(slot uint64) (uint64, bool) {
		c := cursor.New(e.Bytes(slot), e.Arch.Order)
		// The first slot is the loader's.
		return c.Uint(e.PointerSize), slot > start && slot < symbols
	}
}

// mayHaveMoreGOTs is for a file without sections, in which only a little small data follows a single GOT.
func (e *elfImage) mayHaveMoreGOTs(end uint64) bool {
	const smallData = 4 << 10
	return len(e.Bytes(end)) > smallData
}
