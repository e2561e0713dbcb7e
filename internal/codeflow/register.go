package codeflow

import "github.com/backtrail/backtrail/internal/cpu"

// maxScannedFunction bounds the function in which a call's arguments are looked for, in bytes.
const maxScannedFunction = 1 << 20

// ConstantAtCall returns what a register holds at the call that ends at a return address,
// if the instructions just before it make that a constant, whichever way they were reached.
func (code *Code) ConstantAtCall(returns cpu.Place, register cpu.Register) (uint64, bool) {
	c, call, before := code.stateAtCall(returns)
	if before == nil {
		return 0, false
	}
	v := before.registers[register]
	if !v.isConstant() && c.GOTEntry != nil {
		return c.addressFromGOT(call, register)
	}
	return c.Arch.Wrap(uint64(v.offset)), v.isConstant()
}

// SlotLoadedFor returns the slot from which the instructions just before a call through a register load that register.
func (code *Code) SlotLoadedFor(returns cpu.Place) (uint64, bool) {
	c, call, before := code.stateAtCall(returns)
	if before == nil {
		return 0, false
	}
	source, ok := call.Source(c.Arch.PC)
	if !ok || source.Loads || source.Base == cpu.None {
		return 0, false
	}
	v := before.registers[source.Base]
	return c.Arch.Wrap(uint64(v.at)) - c.Base, v.loaded && v.base == zeroBase
}

// stateAtCall runs the instructions that are sure to come just before the call that ends at a
// return address. It returns that call and the state that they leave, which is nil if there is no such call.
func (code *Code) stateAtCall(returns cpu.Place) (*chunk, cpu.Instruction, *state) {
	f, ok := code.FunctionAround(returns.Return().Inside())
	if !ok || f.End-f.Start > maxScannedFunction {
		return nil, cpu.Instruction{}, nil
	}
	c := code.chunkAt(f.Start)
	// Calls with different arguments may share their last instructions.
	start := f.Start
	var in cpu.Instruction
	for p := (path{at: returns.At(f.Start)}); p.at.Address < f.End; {
		if !c.fetch(&p, &in) {
			p.at.Address += c.Arch.Set(returns.Mode).Alignment
			continue
		}
		if in.Direct && in.Target.Address < returns.Address {
			start = max(start, in.Target.Address)
		}
		if in.Flow != cpu.Next && in.End() < returns.Address && (in.Condition == cpu.Always || in.Flow != cpu.Jumps) {
			start = max(start, in.End())
		}
	}
	m := machine{chunk: c}
	for p := (path{state: newState(), at: returns.At(start)}); p.at.Address < returns.Address && c.fetch(&p, &in); m.run(&p, &in) {
		c.setGlobalPointer(&p.state)
		if in.Flow == cpu.Calls && in.End() == returns.Address {
			if c.Arch.DelaySlot != 0 {
				m.execute(&p.state, &in)
			}
			return c, in, &p.state
		}
	}
	return c, in, nil
}

// MayRestore reports whether a register may be written between a place and its function's return.
func (code *Code) MayRestore(register cpu.Register, from cpu.Place) bool {
	const mostRead = 256
	c, p := code.chunkAt(from.Address), path{at: from}
	var in cpu.Instruction
	for range mostRead {
		switch {
		case c == nil || !c.fetch(&p, &in) || in.Writes(register):
			return true
		case in.Flow == cpu.Jumps && in.Direct && in.Ends():
			p.at = in.Target
		case in.Ends():
			return in.Flow != cpu.Returns
		}
	}
	return true
}
