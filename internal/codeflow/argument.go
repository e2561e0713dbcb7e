package codeflow

import "github.com/backtrail/backtrail/internal/cpu"

// Passed says how to work an argument out again while its call lasts: Base plus Offset or, if
// it was Loaded, the word at Base plus At, and then Offset. Base is None for an address in the image.
type Passed struct {
	Base       cpu.Register
	Loaded     bool
	At, Offset int64
}

// PassedAtCall returns what a register holds at the call that ends at a return address, in terms of the registers that the call preserves.
func (code *Code) PassedAtCall(returns cpu.Place, register cpu.Register, preserved cpu.Set) (Passed, bool) {
	c, _, before := code.stateAtCall(returns)
	if before == nil || !before.registers[register].known() {
		return Passed{}, false
	}
	v := before.registers[register]
	switch {
	case v.base == zeroBase && v.loaded:
		return Passed{cpu.None, true, int64(c.Arch.Wrap(uint64(v.at)) - c.Base), v.offset}, true
	case v.base == zeroBase:
		return Passed{Base: cpu.None, Offset: int64(c.Arch.Wrap(uint64(v.offset)) - c.Base)}, true
	}
	for base := range cpu.None {
		switch held := before.registers[base]; {
		case !preserved.Has(base):
		case held.origin == v.origin:
			return Passed{Base: base, Offset: v.offset - held.offset}, true
		case v.loaded && held.origin == v.address().origin:
			return Passed{base, true, int64(v.at) - held.offset, v.offset}, true
		}
	}
	return Passed{}, false
}

// TakesCallNumber recognizes syscall(2): a function that runs straight from its entry to a system
// call, which ends at a place, and takes its number from its own first argument. The call may be
// that of a helper, which is given the number on the stack.
func (code *Code) TakesCallNumber(after cpu.Place) bool {
	const mostRead = 128
	f, ok := code.FunctionAround(after.Return().Inside())
	if !ok || after.Address-f.Start > mostRead {
		return false
	}
	c := code.chunkAt(f.Start)
	m, number := machine{chunk: c}, value{}
	var in cpu.Instruction
	p := path{state: newState(), at: after.At(f.Start)}
	for ; p.at.Address < after.Address && c.fetch(&p, &in); m.run(&p, &in) {
		if number = p.registers[c.Arch.Linux.CallNumber]; in.Flow != cpu.Next && in.End() < after.Address {
			return false
		}
	}
	if in.Flow == cpu.Calls && !c.Arch.PushesArguments() {
		_, passesOn := p.slotOf(initial(c.Arch.Arguments[0]))
		return passesOn
	}
	// glibc has helpers that are given the number in some other register, for its own calls.
	if from, ok := number.register(); ok {
		return !c.Arch.PushesArguments() && from == c.Arch.Arguments[0]
	}
	return number.base != zeroBase
}
