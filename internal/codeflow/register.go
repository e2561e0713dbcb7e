package codeflow

import "github.com/backtrail/backtrail/internal/cpu"

// maxScannedFunction bounds the function in which a call's arguments are looked for, in bytes.
const maxScannedFunction = 1 << 20

// ConstantAtCall returns what a register holds at the call that ends at a return address,
// if the instructions just before it make that a constant, whichever way they were reached.
func (code *Code) ConstantAtCall(returns cpu.Place, register cpu.Register) (uint64, bool) {
	f, ok := code.FunctionAround(returns.Return().Inside())
	if !ok || f.End-f.Start > maxScannedFunction {
		return 0, false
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
		if v := p.registers[register]; in.Flow == cpu.Calls && in.End() == returns.Address {
			return c.Arch.Wrap(uint64(v.offset)), v.isConstant()
		}
	}
	return 0, false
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
