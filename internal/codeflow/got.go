package codeflow

import (
	"math/bits"

	"github.com/backtrail/backtrail/internal/cpu"
)

// Where a CPU has no PLT, code calls a function by loading its address from the GOT into a register.
// The load may be far from the call, and several loads may share one call, so every way to it is followed back.

// maxStepsBack bounds the instructions that are read in search of one register's value.
const maxStepsBack = 400

// callOf describes an instruction that calls or jumps, with its target if that comes from the GOT.
func (c *chunk) callOf(in *cpu.Instruction) cpu.Call { return c.throughGOT(c.Arch.CallOf(in)) }

func (c *chunk) throughGOT(call cpu.Call) cpu.Call {
	if call.Kind != cpu.Indirect || c.GOTEntry == nil {
		return call
	}
	return c.callsThroughGOT.Get(call.Address, func(address uint64) cpu.Call {
		in, _ := c.decode(cpu.Place{Address: address})
		register := in.First().Base
		if !c.Arch.OwnAddress.Has(register) {
			return call
		}
		b := backSearch{chunk: c, jumps: c.jumpsAround(address), seen: map[wanted]bool{}}
		if !b.find(wanted{address, register, 0}) || b.found == (gotValue{}) {
			return call
		}
		if pointer, isFixed := c.GOTEntry(b.found.slot); isFixed {
			call.Kind, call.Target = cpu.Direct, c.Arch.PlaceOf(c.Arch.Wrap(pointer+uint64(b.found.added)))
		} else if b.found.added == 0 {
			call.Kind, call.Target = cpu.Slot, cpu.Place{Address: b.found.slot}
		}
		return call
	})
}

// addressFromGOT returns an argument of a call, if that is one of the image's own addresses.
func (c *chunk) addressFromGOT(call cpu.Instruction, register cpu.Register) (uint64, bool) {
	b := backSearch{chunk: c, jumps: c.jumpsAround(call.Address), seen: map[wanted]bool{}}
	call.Flow = cpu.Next // only its delay slot has run
	if !b.findThrough(&call, wanted{call.End(), register, 0}) {
		return 0, false
	}
	pointer, isFixed := c.GOTEntry(b.found.slot)
	return c.Arch.Wrap(pointer + uint64(b.found.added)), isFixed
}

// jumpsAround returns the direct jumps, sorted by target, of the function around an address or else of all the code.
func (c *chunk) jumpsAround(address uint64) []branch {
	f, bounded := c.bounds(address)
	if !bounded {
		f = Function{Start: c.Address, End: c.End()}
	}
	return c.jumpsWithin.Get(f, func(Function) (jumps []branch) {
		for in := range c.sweep(cpu.Place{Address: f.Start}, f.End, false) {
			if in.Flow == cpu.Jumps && in.Direct {
				jumps = append(jumps, branch{from: in.Address, to: in.Target.Address})
			}
		}
		sortByTarget(jumps)
		return jumps
	})
}

// gotValue is the word in a slot, plus a constant.
type gotValue struct {
	slot  uint64
	added int64
}

// wanted is what a register holds before the instruction at an address, plus a constant.
type wanted struct {
	address  uint64
	register cpu.Register
	added    int64
}

// backSearch looks for the one value that a register has on every way to a place.
type backSearch struct {
	*chunk
	jumps []branch
	seen  map[wanted]bool
	found gotValue
}

// find reports whether all the ways to a place agree with what has been found so far.
func (b *backSearch) find(w wanted) bool {
	if b.seen[w] {
		return true
	}
	if b.seen[w] = true; len(b.seen) > maxStepsBack {
		return false
	}
	jumps := into(b.jumps, w.address, w.address+1)
	for _, jump := range jumps {
		if in, _ := b.decode(cpu.Place{Address: jump.from}); !b.findThrough(&in, w) {
			return false
		}
	}
	switch before := b.instructionBefore(w.address); {
	case before.Size == 0:
		return false
	case before.Ends():
		// Only padding has no way to it. Anything else is a function's entry, or a case of a switch.
		here, _ := b.decode(cpu.Place{Address: w.address})
		return len(jumps) > 0 || here.Padding
	case before.Flow == cpu.Jumps && !before.AlwaysActs:
		return b.find(wanted{before.Address, w.register, w.added})
	default:
		return b.findThrough(&before, w)
	}
}

// findThrough is find for the way that leads through one instruction.
func (b *backSearch) findThrough(in *cpu.Instruction, w wanted) bool {
	if in.Flow == cpu.Calls && !b.Arch.Preserved.Has(w.register) || in.Clobbers.Has(w.register) {
		return false
	}
	if w.address = in.Address; !in.Writes(w.register) {
		return b.find(w)
	}
	// The effect of a delay slot comes after that of its branch.
	switch e := in.Effects()[len(in.Effects())-1]; {
	case e.Base == cpu.None || e.Index != cpu.None:
		return false
	case e.Action == cpu.Assign:
		return b.find(wanted{in.Address, e.Base, w.added + e.Offset})
	case e.Action == cpu.Load && b.Arch.GlobalPointer.Has(e.Base) && int(e.Size) == b.Arch.PointerSize:
		earlier := b.found
		b.found = gotValue{b.Arch.Wrap(b.GOT + b.Arch.ELF.GlobalPointerOffset + uint64(e.Offset)), w.added}
		return earlier == gotValue{} || earlier == b.found
	}
	return false
}

// instructionBefore needs instructions of one size, but for a branch and its delay slot.
func (c *chunk) instructionBefore(address uint64) cpu.Instruction {
	unit := c.Arch.Set(cpu.Standard).Alignment
	in, _ := c.decode(cpu.Place{Address: address - unit - c.Arch.DelaySlot})
	if in.End() != address {
		in, _ = c.decode(cpu.Place{Address: address - unit})
	}
	return in
}

// setGlobalPointer gives that register the value which it has wherever it is used.
func (c *chunk) setGlobalPointer(s *state) {
	if c.GOTEntry != nil {
		s.registers[bits.TrailingZeros64(uint64(c.Arch.GlobalPointer))] = constant(int64(c.GOT + c.Arch.ELF.GlobalPointerOffset))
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
			return e.Offset, c.GOT + c.Arch.ELF.GlobalPointerOffset, e.Base == c.Arch.SP
		}
	}
	return 0, 0, false
}
