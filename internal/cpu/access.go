package cpu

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

// Accesses returns the uses of memory by the instruction at the start of code, in
// order. A copy, a push from memory and a call through memory have two.
func (a *Arch) Accesses(code []byte, address uint64, thumb bool) []Access {
	in, ok := a.Decode(code, address, thumb)
	if !ok {
		return nil
	}
	var accesses []Access
	for _, e := range in.effects[:in.count] {
		if e.action != load && e.action != store {
			continue
		}
		access := Access{Write: e.action == store, Base: e.base, Index: e.index, Displacement: e.offset, Partial: e.vague}
		if e.index != None {
			access.Scale = signedBy(!e.subtracts, 1) << e.shift
		}
		accesses = append(accesses, access)
	}
	if in.Flow == Calls && a.LR == None {
		accesses = append(accesses, Access{Write: true, Base: a.SP, Index: None, Displacement: -int64(a.PointerSize)})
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
