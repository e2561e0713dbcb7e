package cpu

import (
	"encoding/binary"
	"slices"
)

// machine runs instructions on states. It is the same for every CPU.
type machine struct {
	*Code
	// fromEntry is set if the reading began at a function's entry, so that no word
	// of the frame holds anything from before.
	fromEntry bool
	taken     state
}

// path is a place in the code, and the state there.
type path struct {
	state
	at      place
	itState uint8
	// ARM code may release its frame and leave under a condition. While it does,
	// shadow is the state if that condition holds, and state is the other.
	shadow *state
	when   condition
}

// fetch decodes the instruction at a path's place, and moves past it.
func (c *Code) fetch(p *path, in *Instruction) bool {
	if !c.Arch.decode(in, c.from(p.at.address), p.at, p.itState) {
		return false
	}
	p.at.address = in.End()
	if p.itState = advanceIT(p.itState); in.itState != 0 {
		p.itState = in.itState
	}
	return true
}

// run applies an instruction, other than what a callee does. It returns the
// state in which the instruction calls or jumps, which lasts until the next run.
func (m *machine) run(p *path, in *Instruction) *state {
	switch leaves := in.Flow == Jumps || in.Flow == Returns || in.Flow == Traps; {
	case p.shadow != nil && in.condition == p.when:
		shadow := p.shadow
		if m.execute(shadow, in); leaves {
			p.shadow = nil
		}
		return shadow
	case p.shadow != nil && in.Flow == Next && (in.condition == 0 || in.condition == p.when.opposite()):
		if in.condition == 0 {
			m.execute(p.shadow, in)
		}
		m.execute(&p.state, in)
		return &p.state
	}
	p.settle()
	if in.condition == 0 || in.count == 0 && in.clobbers == 0 {
		m.execute(&p.state, in)
		return &p.state
	}
	m.taken = p.state
	m.execute(&m.taken, in)
	if in.Flow == Next && in.Writes(m.Arch.SP) {
		p.shadow, p.when = new(m.taken), in.condition
	} else if in.Flow == Next {
		p.meet(&m.taken)
	}
	return &m.taken
}

// settle gives up telling a path's two states apart.
func (p *path) settle() {
	if p.shadow != nil {
		p.meet(p.shadow)
		p.shadow = nil
	}
}

func (m *machine) execute(s *state, in *Instruction) {
	sp := &s.registers[m.Arch.SP]
	before := *sp
	for i := range in.effects[:in.count] {
		m.apply(s, &in.effects[i])
	}
	if s.forget(in.clobbers); in.Flow == Syscall {
		s.forget(1 << 0)
	}
	if *sp == before {
		return
	}
	if !sp.known() {
		*sp = value{origin: origin{base: stackBase, at: int32(in.Address)}}
	} else if m.fromEntry && (sp.origin != before.origin || sp.offset > before.offset) {
		s.dropSlots(func(one slot) bool { return one.address.origin == sp.origin && one.address.offset < sp.offset })
	}
}

func (m *machine) apply(s *state, e *effect) {
	operand := m.operand(s, e)
	result := operand
	switch e.action {
	case load, store:
		m.transfer(s, e, operand)
		return
	case insert:
		if result = (value{}); s.registers[e.register].isConstant() {
			result = m.wrap(constant(s.registers[e.register].offset&^(0xffff<<e.shift) | e.offset<<e.shift))
		}
	case probe:
		// Once the loop ends, the two are equal.
		if _, fixed := operand.register(); !fixed || m.fromEntry && operand.origin != initial(m.Arch.SP).origin {
			return
		}
	}
	if e.register != None {
		s.registers[e.register] = result
	}
}

func (m *machine) operand(s *state, e *effect) value {
	sum := s.registers[e.base]
	switch index := s.registers[e.index]; {
	case e.vague:
		return value{}
	case e.index == None:
	case index.isConstant():
		sum = sum.plus(signedBy(!e.subtracts, 1) * (index.offset << e.shift))
	case sum.isConstant() && e.shift == 0 && !e.subtracts:
		sum = index.plus(sum.offset)
	default:
		return value{}
	}
	return m.wrap(sum.plus(e.offset))
}

func (m *machine) wrap(v value) value {
	if m.Arch.PointerSize == 4 {
		v.offset = int64(int32(v.offset))
	}
	return v
}

func (m *machine) transfer(s *state, e *effect, address value) {
	whole := int(e.size) == m.Arch.PointerSize
	one := func(r Register) {
		switch {
		case e.action == store && whole:
			m.store(s, address, s.registers[r])
		case e.action == load && whole:
			s.registers[r] = m.load(s, address)
		case e.action == load:
			s.registers[r] = value{}
		}
	}
	if e.register != None {
		one(e.register)
	}
	for r := Register(0); e.list>>r != 0; r++ {
		if e.list>>r&1 != 0 {
			one(r)
			address = address.plus(4)
		}
	}
}

func (m *machine) load(s *state, address value) value {
	for _, one := range s.slots {
		if one.address == address {
			return one.value
		}
	}
	if address.isConstant() && m.Arch == ARM {
		if literal := m.from(m.Arch.Wrap(uint64(address.offset))); len(literal) >= 4 {
			return constant(int64(int32(binary.LittleEndian.Uint32(literal))))
		}
	}
	nameable := address.isConstant() || address.base >= registerBase && !address.loaded && !m.fromEntry
	if !nameable || address.offset != int64(int32(address.offset)) {
		return value{}
	}
	return value{origin: origin{base: address.base, loaded: true, at: int32(address.offset)}}
}

func (m *machine) store(s *state, address, v value) {
	if address.origin != s.registers[m.Arch.SP].origin && address.origin != initial(m.Arch.SP).origin || !address.known() {
		return
	}
	s.dropSlots(func(one slot) bool { return one.address == address })
	r, isFirst := v.register()
	switch {
	case v.loaded && v.base >= registerBase && v.offset == 0:
		// A function that is tail-called saves again what its caller has just restored.
		if i := slices.IndexFunc(s.slots, func(one slot) bool { return one.value.loaded }); i >= 0 && len(s.slots) >= maxSlots/2 {
			s.slots = slices.Delete(slices.Clone(s.slots), i, i+1)
		}
	case !isFirst || len(s.slots) >= maxSlots:
		return
	case r == m.Arch.SP:
		// A function that realigns its stack keeps a pointer to its arguments.
		if v.offset != 0 && v.offset != int64(m.Arch.PointerSize) {
			return
		}
	case v.offset != 0, m.fromEntry && !m.Arch.Preserved.Has(r) && r != m.Arch.returnRegister():
		return
	}
	s.slots = append(slices.Clip(s.slots), slot{address, v})
}

// afterCall forgets what a callee may change.
func (m *machine) afterCall(s *state, in *Instruction, pops int64) {
	a := m.Arch
	kept := a.Preserved | 1<<a.SP
	if a.LR == None && s.registers[0].isConstant() {
		// A stack probe leaves the size of the frame in the accumulator, to be subtracted.
		next, ok := a.Decode(m.from(in.End()), in.End(), false)
		if e := next.effects[0]; ok && e.register == a.SP && e.index == 0 && e.subtracts {
			kept |= 1 << 0
		}
	}
	s.forget((1<<len(a.RegisterNames) - 1) &^ kept)
	if pops == unknownPops {
		s.registers[a.SP] = value{origin: origin{base: stackBase, at: int32(in.Address)}}
	} else {
		s.registers[a.SP] = s.registers[a.SP].plus(pops)
	}
}

// isFinalSyscall reports whether a system call is Linux's exit, exit_group or a return from a signal.
func (a *Arch) isFinalSyscall(s *state) bool {
	number := s.registers[a.syscallRegister()]
	switch n := number.offset; {
	case !number.isConstant():
		return false
	case a == AMD64:
		return n == 60 || n == 231 || n == 15
	case a == ARM64:
		return n == 93 || n == 94 || n == 139
	default:
		return n == 1 || n == 119 || n == 173 || a == I386 && n == 252 || a == ARM && n == 248
	}
}

func (a *Arch) syscallRegister() Register {
	switch a {
	case ARM:
		return 7
	case ARM64:
		return 8
	}
	return 0
}

// returnRegister is the register whose first value stands for the return address.
func (a *Arch) returnRegister() Register {
	if a.LR == None {
		return a.PC
	}
	return a.LR
}

// pushedByCall is how far a call itself lowers the stack pointer.
func (a *Arch) pushedByCall() int64 {
	if a.LR == None {
		return int64(a.PointerSize)
	}
	return 0
}

// entryState returns the state at a function's first instruction.
func (a *Arch) entryState() *state {
	s := newState()
	if a.LR == None {
		s.slots = []slot{{initial(a.SP), initial(a.PC)}}
	}
	return &s
}

// depth returns the stack pointer as an offset from its first value.
func (a *Arch) depth(s *state) (int64, bool) {
	sp := s.registers[a.SP]
	return sp.offset, sp.origin == initial(a.SP).origin
}
