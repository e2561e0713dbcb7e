package codeflow

import (
	"math/bits"

	"github.com/backtrail/backtrail/internal/cpu"
)

// The global pointer leads to the GOT. GCC uses it only from its own register. Clang works it
// out at a function's entry, and then keeps it like any variable: in any register, or in the frame.

// holdsGlobalPointer follows a register's value back from an address. One way there is enough,
// since an instruction that loads from the GOT does so however it was reached.
func (b *backSearch) holdsGlobalPointer(address uint64, register cpu.Register) bool {
	// If spilled, the value is the word at the register plus the offset. Otherwise it is that sum,
	// and may have the function's own address added.
	var offset int64
	var spilled, fromOwnAddress bool
	for range maxStepsBack {
		if !spilled && offset == 0 && b.Arch.GlobalPointer.Has(register) {
			return true
		}
		in, ok := b.someWayInto(address)
		if !ok || b.loses(&in, register) {
			return false
		}
		address = in.Address
		switch e := lastEffect(&in); {
		case spilled && e.Action == cpu.Store && e.Base == register && e.Offset == offset:
			register, offset, spilled = e.Register, 0, false
		case !in.Writes(register):
		case spilled:
			return false
		case e.Action == cpu.Load && offset == 0 && (e.Base == b.Arch.SP || e.Base == b.Arch.FP):
			register, offset, spilled = e.Base, e.Offset, true
		case e.Action != cpu.Assign || e.Index != cpu.None && !b.Arch.OwnAddress.Has(e.Index):
			return false
		case e.Base != cpu.None:
			register, offset, fromOwnAddress = e.Base, offset+e.Offset, fromOwnAddress || e.Index != cpu.None
		case fromOwnAddress:
			// The distance is set up by the function's first instructions.
			return b.Arch.Wrap(address+uint64(offset+e.Offset)) == b.globalPointer()
		default:
			return b.Arch.Wrap(uint64(offset+e.Offset)) == b.globalPointer()
		}
	}
	return false
}

// someWayInto returns an instruction that may run just before an address, and that leads towards the function's entry.
func (b *backSearch) someWayInto(address uint64) (cpu.Instruction, bool) {
	jumps, before := into(b.jumps, address, address+1), b.instructionBefore(address)
	if len(jumps) > 0 && (jumps[0].from < address || before.Ends()) {
		return b.decode(cpu.Place{Address: jumps[0].from})
	}
	return before, before.Size > 0 && !before.Ends()
}

func (c *chunk) globalPointer() uint64 { return c.GOT + c.Arch.ELF.GlobalPointerOffset }

// setGlobalPointer gives that register the value which it has wherever it is used.
func (c *chunk) setGlobalPointer(s *state) {
	if c.GOTEntry != nil {
		s.registers[bits.TrailingZeros64(uint64(c.Arch.GlobalPointer))] = constant(int64(c.globalPointer()))
	}
}

// SavedGlobalPointer returns the offset from the stack pointer at which the code after a call
// reloads the global pointer, and the value that must be there, in the image's addresses.
func (code *Code) SavedGlobalPointer(returns cpu.Place) (offset int64, value uint64, ok bool) {
	const reach = 8
	c := code.chunkAt(returns.Address)
	if c == nil || c.GOTEntry == nil {
		return 0, 0, false
	}
	var in cpu.Instruction
	for p, i := (path{at: returns}), 0; i < reach && c.fetch(&p, &in) && in.Flow == cpu.Next && !in.Writes(c.Arch.SP); i++ {
		if e := in.First(); e.Action == cpu.Load && c.Arch.GlobalPointer.Has(e.Register) {
			return e.Offset, c.globalPointer(), e.Base == c.Arch.SP
		}
	}
	return 0, 0, false
}
