package cpu

import "iter"

// sweep yields the instructions of a stretch in order of address, passing over the
// data that they refer to. Each lasts until the next. wanted, if not nil, picks
// the places that are worth decoding.
func (c *Code) sweep(start, end uint64, thumb bool, wanted func(place) bool) iter.Seq[*Instruction] {
	return func(yield func(*Instruction) bool) {
		var in Instruction
		unit := c.Arch.alignment(thumb)
		literals := map[uint64]bool{}
		p := path{at: place{(max(start, c.Address) + unit - 1) &^ (unit - 1), thumb}}
		for end = min(end, c.end()); p.at.address < end; {
			if len(literals) > 0 && literals[p.at.address] {
				delete(literals, p.at.address)
				p.at.address += 4
				continue
			}
			if wanted != nil && !wanted(p.at) || !c.fetch(&p, &in) {
				p.at.address += unit
				continue
			}
			if !yield(&in) {
				return
			}
			if address, size := c.Arch.literalOf(&in); size >= 4 && address > in.Address {
				literals[address], literals[address+size-4] = true, true
			}
			if t := c.tableAfter(&in, thumb); len(t.targets) > 0 {
				for address := t.start; address < t.end && !thumb; address += 4 {
					literals[address] = true
				}
				if thumb {
					p.at.address = t.end + t.end&1
				}
			}
		}
	}
}

// Branches returns a function's calls, and the jumps that leave it.
func (c *Code) Branches(start, end uint64, thumb bool) []Call {
	a := c.Arch
	thumb = thumb && a == ARM
	var calls []Call
	// An indirect jump from inside a frame is a switch, not a tail call.
	framed, released := false, false
	for in := range c.sweep(start, end, thumb, nil) {
		inside := in.direct && in.target.address > start && in.target.address < end
		call := Call{}
		if in.Flow == Calls || in.Flow == Jumps {
			call = c.seeThrough(a.callOf(in))
		}
		switch {
		case in.Flow == Next && in.Writes(a.SP):
			released = a.raisesStack(in)
			framed = framed || !released
		case in.Flow != Calls && in.Flow != Jumps, inside && (in.Flow == Jumps || thumb), in.Flow == Jumps && in.target.address == start:
		case len(c.tableAfter(in, thumb).targets) > 0:
		case in.Flow == Calls || call.Kind != Indirect || released || !framed:
			calls = append(calls, call)
		}
		if in.Flow == Calls || in.ends() {
			released = false
		}
	}
	return calls
}

// CallsBefore is Arch.CallsBefore for this code. A call to a helper that only jumps
// through a register, as Thumb-1 and retpolines use, counts as indirect.
func (c *Code) CallsBefore(returnAddress uint64, thumb bool) []Call {
	calls := c.Arch.CallsBefore(c.before(returnAddress), returnAddress, thumb && c.Arch == ARM)
	const pop = 0x58
	if next := c.from(returnAddress); c.Arch == I386 && len(calls) > 0 && calls[0].Target == returnAddress && len(next) > 0 && next[0]&^7 == pop {
		return nil // clang's way to get the pc
	}
	for i := range calls {
		calls[i] = c.seeThrough(calls[i])
	}
	return calls
}

func (c *Code) seeThrough(call Call) Call {
	if call.Kind != Direct || c.Arch == ARM64 {
		return call
	}
	code := c.from(call.Target)
	viaRegister := false
	switch {
	case len(code) < 7:
	case call.Thumb:
		viaRegister = code[1] == 0x47 && code[0]&0x87 == 0 && code[0] < 0x70
	case c.Arch.LR == None:
		viaRegister = code[0] == 0xe8 && string(code[2:7]) == "\x00\x00\x00\xf3\x90"
	}
	if viaRegister {
		call.Kind, call.Target, call.Thumb = Indirect, 0, false
	}
	return call
}

// Stub returns where the code at an address goes, if it does nothing but jump on:
// through a slot for a PLT stub, or directly for a linker's veneer.
func (c *Code) Stub(address uint64, thumb bool) (Call, bool) {
	const reach = 8
	a := c.Arch
	m := machine{Code: c}
	t := trail{path: path{state: newState(), at: place{address, thumb && a == ARM}}}
	var in Instruction
	for i := 0; i < reach && c.fetch(&t.path, &in) && in.condition == 0; i++ {
		out := m.run(&t.path, &in)
		if in.Flow == Next && !a.isStubStep(&in) || in.Flow != Next && in.Flow != Jumps {
			break
		}
		if in.direct && t.at.thumb && !in.target.thumb && in.Size == 2 { // bx pc
			t.at = in.target
			continue
		}
		if in.Flow == Next {
			continue
		}
		call := a.callOf(&in)
		if target := out.registers[a.PC]; !in.direct && target.isConstant() {
			to := a.placeOf(a.Wrap(uint64(target.offset)))
			call.Kind, call.Target, call.Thumb = Direct, to.address, to.thumb
		} else if slot, ok := c.slotOf(exit{&t, &in, out}); ok {
			call.Kind, call.Target = Slot, slot
		}
		return call, call.Kind != Indirect
	}
	return Call{}, false
}

// isStubStep reports whether an instruction changes only the registers that a linker may use.
func (a *Arch) isStubStep(in *Instruction) bool {
	var scratch Set
	switch a {
	case ARM:
		scratch = 1 << 12
	case ARM64:
		scratch = 3 << 16
	}
	for _, e := range in.effects[:in.count] {
		if e.action == store || !scratch.Has(e.register) {
			return false
		}
	}
	return in.clobbers == 0
}

// Constants yields every address in the code that its instructions compute or hold,
// other than to branch to, with its Thumb bit. It errs towards too many.
func (c *Code) Constants(yield func(uint64) bool) {
	a := c.Arch
	m := machine{Code: c}
	for _, thumb := range a.instructionSets() {
		// The halves of an address may be set far apart, so a constant is never forgotten.
		s := state{}
		s.registers[None] = constant(0)
		for in := range c.sweep(c.Address, c.end(), thumb, nil) {
			for i := range in.effects[:in.count] {
				e := &in.effects[i]
				if a == I386 && e.action == assign && c.GOT != 0 && !yield(a.Wrap(c.GOT+uint64(e.offset))) {
					return
				}
				v := m.constantOf(&s, e)
				if !v.isConstant() {
					continue
				}
				// An adrp may serve several additions, the first of which overwrites it on one path only.
				if e.register != None && (a != ARM64 || e.base == None || e.action == insert) {
					s.registers[e.register] = v
				}
				if !yield(a.Wrap(uint64(v.offset))) || a == ARM && e.action == load && !yield(a.Wrap(c.GOT+uint64(v.offset))) {
					return
				}
			}
		}
	}
}

func (m *machine) constantOf(s *state, e *effect) value {
	switch {
	case e.action == insert:
		return m.wrap(constant(s.registers[e.register].offset&^(0xffff<<e.shift) | e.offset<<e.shift))
	case e.action == load && e.base == None && m.Arch == ARM:
		return m.load(s, m.operand(s, e))
	case e.action == assign && (m.Arch.LR != None || e.base == None):
		return m.operand(s, e)
	}
	return value{}
}
