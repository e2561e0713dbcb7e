package cpu

import "slices"

// Operand is Base + Index*scale + Displacement, in which None counts as zero.
type Operand struct {
	Base, Index  Register
	Displacement int64
	// Loads means the memory at that address, not the sum itself.
	Loads bool
}

// Source returns what the instruction puts in a register, if it is a plain sum or load that always happens.
func (in *Instruction) Source(register Register) (Operand, bool) {
	for _, e := range slices.Backward(in.Effects()) {
		if e.Register == register && (e.Action == Assign || e.Action == Load) {
			// An index that is extended first is still an index.
			whole := !e.Partial || e.Action == Assign && e.Index != None
			plain := whole && !e.Subtracts && e.List == 0 && in.Condition == Always && !in.Clobbers.Has(register)
			return Operand{e.Base, e.Index, e.Offset, e.Action == Load}, plain
		}
	}
	return Operand{}, false
}

// Copies reports whether the instruction puts one register's value in another.
func (in *Instruction) Copies(to, from Register) bool {
	source, ok := in.Source(to)
	return ok && source == Operand{Base: from, Index: None}
}

// Stores returns the register that the instruction stores whole, and where, if that is all that it does.
func (in *Instruction) Stores(arch *Arch) (Register, Operand, bool) {
	e := in.First()
	return e.Register, Operand{e.Base, e.Index, e.Offset, true},
		in.count == 1 && e.Action == Store && e.Register != None && int(e.Size) == arch.PointerSize && !e.Partial
}

// Access is an instruction's use of memory, at Base + Index*Scale + Displacement.
type Access struct {
	// Write is set if it writes, even if it reads first.
	Write bool
	// Base and Index may be None. An address relative to the pc is all Displacement.
	Base, Index  Register
	Scale        int64
	Displacement int64
	// Partial means that the address has a further part, such as a segment's base.
	Partial bool
}

// Accesses returns an instruction's uses of memory, in order. A copy, a push from
// memory and a call through memory have two.
func (a *Arch) Accesses(in *Instruction) []Access {
	var accesses []Access
	for _, e := range in.Effects() {
		if e.Action != Load && e.Action != Store {
			continue
		}
		access := Access{Write: e.Action == Store, Base: e.Base, Index: e.Index, Displacement: e.Offset, Partial: e.Partial}
		if e.Index != None {
			access.Scale = Signed(!e.Subtracts, 1) << e.Shift
		}
		accesses = append(accesses, access)
	}
	if in.Flow == Calls && a.CallPushes() {
		accesses = append(accesses, Access{Write: true, Base: a.SP, Index: None, Displacement: -a.PushedByCall()})
	}
	return accesses
}

// Address returns the first address that is used, given the registers before the instruction.
func (c Access) Address(arch *Arch, registers *Registers) (uint64, bool) {
	base, hasBase := registers.Get(c.Base)
	index, hasIndex := registers.Get(c.Index)
	known := !c.Partial && (hasBase || c.Base == None) && (hasIndex || c.Index == None)
	return arch.Untag(arch.Wrap(base + index*uint64(c.Scale) + uint64(c.Displacement))), known
}
