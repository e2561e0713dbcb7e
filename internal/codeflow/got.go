package codeflow

import "github.com/backtrail/backtrail/internal/cpu"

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
	if b.loses(in, w.register) {
		return false
	}
	if w.address = in.Address; !in.Writes(w.register) {
		return b.find(w)
	}
	switch e := lastEffect(in); {
	case e.Base == cpu.None || e.Index != cpu.None:
		return false
	case e.Action == cpu.Assign:
		return b.find(wanted{in.Address, e.Base, w.added + e.Offset})
	case e.Action == cpu.Load && int(e.Size) == b.Arch.PointerSize && b.holdsGlobalPointer(in.Address, e.Base):
		earlier := b.found
		b.found = gotValue{b.Arch.Wrap(b.globalPointer() + uint64(e.Offset)), w.added}
		return earlier == gotValue{} || earlier == b.found
	}
	return false
}

// loses reports whether an instruction, or its callee, leaves a register with a value that cannot be followed.
func (c *chunk) loses(in *cpu.Instruction, register cpu.Register) bool {
	return in.Flow == cpu.Calls && register != c.Arch.SP && !c.Arch.Preserved.Has(register) || in.Clobbers.Has(register)
}

// lastEffect is, for a branch, that of its delay slot.
func lastEffect(in *cpu.Instruction) cpu.Effect {
	if effects := in.Effects(); len(effects) > 0 {
		return effects[len(effects)-1]
	}
	return in.First()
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
