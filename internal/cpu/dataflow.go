package cpu

import "slices"

// Operand is Base + Index*scale + Displacement, in which None counts as zero.
type Operand struct {
	Base, Index  Register
	Displacement int64
	// Loads means the memory at that address, not the sum itself.
	Loads bool
}

// Target returns where a direct call or jump leads.
func (in *Instruction) Target() (uint64, bool) { return in.target.address, in.direct }

// Source returns what the instruction puts in a register, if it is a plain sum or load that always happens.
func (in *Instruction) Source(register Register) (Operand, bool) {
	for _, e := range slices.Backward(in.effects[:in.count]) {
		if e.register == register && (e.action == assign || e.action == load) {
			// An index that is extended first is still an index.
			plain := (!e.vague || e.action == assign && e.index != None) && !e.subtracts && e.list == 0 && in.condition == 0 && !in.clobbers.Has(register)
			return Operand{e.base, e.index, e.offset, e.action == load}, plain
		}
	}
	return Operand{}, false
}

// Stores returns the register that the instruction stores whole, and where, if that is all that it does.
func (in *Instruction) Stores(arch *Arch) (Register, Operand, bool) {
	e := &in.effects[0]
	return e.register, Operand{e.base, e.index, e.offset, true},
		in.count == 1 && e.action == store && e.register != None && int(e.size) == arch.PointerSize && !e.vague
}
