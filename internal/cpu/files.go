package cpu

import (
	"debug/elf"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// ELF is how ELF files name a CPU and its relocations.
type ELF struct {
	Machine elf.Machine
	// Accepts, if set, tells by the header's flags whether a file has this encoding and convention.
	Accepts func(flags uint32) bool
	// DebugSlot, where the dynamic section is read-only, is the tag that gives the address of the loader's pointer
	// to its list of modules. RelativeDebugSlot gives that from the entry's own.
	DebugSlot, RelativeDebugSlot elf.DynTag
	// JumpSlot and GlobalData fill a slot with a symbol's address. Resolved fills it with what a resolver returns.
	JumpSlot, GlobalData, Resolved uint32
	// These are for a CPU that has a GlobalPointer, which holds the GOT's address plus GlobalPointerOffset. The tags give
	// how many slots hold the image's own addresses, the first symbol that has one of the rest, and the number of symbols.
	GlobalPointerOffset                      uint64
	LocalSlots, FirstSlotSymbol, SymbolCount elf.DynTag
}

// Minidump is how minidumps, and Breakpad's symbol files, name a CPU and hold its registers.
type Minidump struct {
	Processors []uint16
	Name       string
	// Layout returns that of a CONTEXT structure, of which a CPU may have several versions.
	Layout func(context []byte) *ContextLayout
}

// ContextLayout says where a CONTEXT structure keeps the registers. See <winnt.h>, and Breakpad's minidump_cpu_*.h.
type ContextLayout struct {
	// ContentsAt is the offset of ContextFlags, and FlagsAt that of the CPU's own flags.
	ContentsAt, FlagsAt uint64
	GeneralAt           uint64
	General             []Register
	// GeneralSize is what each of those takes, if that is more than a pointer.
	GeneralSize int
	// Control, if not empty, holds the only registers that are valid when ContextFlags has CONTROL without INTEGER.
	Control Set
	// VectorsAt is the offset of a register set as Linux lays it out, if ContextFlags has HasVectors.
	VectorsAt  uint64
	HasVectors uint32
}

// ContextRegisters decodes the CONTEXT structure of Windows and of minidumps. The vectors are views of it.
func (a *Arch) ContextRegisters(context []byte) (general Registers, vectors VectorValues, err error) {
	const control, integer = 1, 2
	layout := a.Minidump.Layout(context)
	c := cursor.At(context, a.Order, layout.GeneralAt)
	for _, register := range layout.General {
		general.Put(register, a.Wrap(c.Uint(max(layout.GeneralSize, a.PointerSize))))
	}
	c.Seek(layout.FlagsAt)
	general.Put(a.Flags, uint64(c.U32()))
	c.Seek(layout.ContentsAt)
	contents := c.U32()
	if c.Err() != nil {
		return Registers{}, nil, c.Err()
	}
	if layout.Control != 0 && contents&(control|integer) == control {
		general.Keep(layout.Control)
	}
	if c.Seek(layout.VectorsAt); contents&layout.HasVectors != 0 {
		vectors = a.Vectors.Split(c.Rest())
	}
	return general, vectors, nil
}
