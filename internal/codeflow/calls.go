package codeflow

import "github.com/backtrail/backtrail/internal/cpu"

// Branches returns a function's calls, and the jumps that leave it.
func (code *Code) Branches(start cpu.Place, end uint64) []cpu.Call {
	c := code.chunkAt(start.Address)
	if c == nil {
		return nil
	}
	jumpsByCall := c.Arch.Set(start.Mode).JumpReach != 0
	var calls []cpu.Call
	// An indirect jump from inside a frame is a switch, not a tail call.
	framed, released := false, false
	for in := range c.sweep(start, end, false) {
		inside := in.Direct && in.Target.Address > start.Address && in.Target.Address < end
		switch {
		case in.Flow == cpu.Next && in.Writes(c.Arch.SP):
			released = c.raisesStack(in)
			framed = framed || !released
		case in.Flow != cpu.Calls && in.Flow != cpu.Jumps:
		case inside && (in.Flow == cpu.Jumps || jumpsByCall), in.Flow == cpu.Jumps && in.Target.Address == start.Address:
		case len(c.tableAfter(in, start.Mode).Targets) > 0:
		default:
			// The frame may be released in a delay slot.
			leaves := released || !framed || c.raisesStack(in) || c.Arch.OwnAddress.Has(in.First().Base)
			if call := c.resolve(c.Arch.CallOf(in)); !call.Jump || call.Kind != cpu.Indirect || leaves {
				calls = append(calls, call)
			}
		}
		if in.Flow == cpu.Calls || in.Ends() {
			released = false
		}
	}
	return calls
}

// CallsBefore returns the calls that could end just before a return address, the likeliest first.
func (code *Code) CallsBefore(returns cpu.Place) []cpu.Call {
	c := code.chunkAt(returns.Address - 1)
	if c == nil {
		return nil
	}
	calls := c.Arch.CallsBefore(c.Before(returns.Address), returns)
	if len(calls) > 0 && calls[0].Target == returns {
		// Seen with what follows it, this may be a way to get the pc.
		if in, _ := c.decode(returns.At(calls[0].Address)); in.Flow != cpu.Calls {
			return nil
		}
	}
	for i := range calls {
		calls[i] = c.resolve(calls[i])
	}
	return calls
}

// resolve gives a slot its address in the image, and makes a call indirect if its target only jumps through a register.
func (c *chunk) resolve(call cpu.Call) cpu.Call {
	call = c.throughGOT(call)
	switch isHelper := c.Arch.Set(call.Target.Mode).JumpsToRegister; {
	case call.Kind == cpu.Slot:
		call.Target.Address -= c.Base
	case call.Kind == cpu.Direct && isHelper != nil && isHelper(c.From(call.Target.Address)):
		call.Kind, call.Target = cpu.Indirect, cpu.Place{}
	}
	return call
}

// Stub returns where the code at a place goes, if it does nothing but jump on:
// through a slot for a PLT stub or an import's thunk, or directly for a linker's veneer.
func (code *Code) Stub(at cpu.Place) (cpu.Call, bool) {
	const reach = 8
	c := code.chunkAt(at.Address)
	if c == nil {
		return cpu.Call{}, false
	}
	m, p := machine{chunk: c}, path{state: newState(), at: at}
	var in cpu.Instruction
	for i := 0; i < reach && c.fetch(&p, &in) && in.Condition == cpu.Always; i++ {
		switch out := m.run(&p, &in); {
		case in.Flow == cpu.Next && c.isStubStep(&in):
		case in.Flow != cpu.Jumps:
			return cpu.Call{}, false
		case in.SwitchesMode(p.at.Mode):
			p.at = in.Target
		default:
			call := c.Arch.CallOf(&in)
			if target := out.registers[c.Arch.PC]; !in.Direct && target.isConstant() {
				call.Kind, call.Target = cpu.Direct, c.Arch.PlaceOf(c.Arch.Wrap(uint64(target.offset)))
			} else if slot, ok := c.slotOf(&in, at.Mode, out); ok {
				call.Kind, call.Target = cpu.Slot, cpu.Place{Address: slot}
			}
			return call, call.Kind != cpu.Indirect
		}
	}
	return cpu.Call{}, false
}

// isStubStep reports whether an instruction changes only the registers that a linker may use.
func (c *chunk) isStubStep(in *cpu.Instruction) bool {
	for _, e := range in.Effects() {
		if e.Action == cpu.Store || !c.Arch.LinkerScratch.Has(e.Register) {
			return false
		}
	}
	return in.Clobbers == 0
}

// slotOf returns the slot that a jump goes through, as a PLT stub's does. after is the state that it leaves.
func (c *chunk) slotOf(in *cpu.Instruction, mode cpu.Mode, after *state) (uint64, bool) {
	switch target, gotOffset := after.registers[c.Arch.PC], c.Arch.Set(mode).GOTOffset; {
	case in.Direct || in.Flow != cpu.Jumps:
	case target.loaded && target.base == zeroBase:
		return c.Arch.Wrap(uint64(target.at)) - c.Base, true
	case gotOffset != nil:
		offset, ok := gotOffset(*in)
		return c.Arch.Wrap(c.GOT+uint64(offset)) - c.Base, ok
	}
	return 0, false
}
