package codeflow

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// machine runs instructions on states.
type machine struct {
	*chunk
	// fromEntry is set if the run began at a function's entry, so that no word
	// of the frame holds anything from before.
	fromEntry bool
	taken     state
}

// path is a place in the code, and the state there.
type path struct {
	state
	at    cpu.Place
	block cpu.Block
	// ARM code may release its frame and leave under a condition. While it does,
	// shadow is the state if that condition holds, and state is the other.
	shadow *state
	when   cpu.Condition
}

// fetch decodes the instruction at a path's place, and moves past it.
func (c *chunk) fetch(p *path, in *cpu.Instruction) bool {
	if *in = c.Arch.Set(p.at.Mode).Decode(c.From(p.at.Address), p.at.Address, p.block); in.Size == 0 {
		return false
	}
	p.at.Address, p.block = in.End(), in.Block
	return true
}

// run applies an instruction, other than what a callee does. It returns the
// state in which the instruction calls or jumps, which lasts until the next run.
func (m *machine) run(p *path, in *cpu.Instruction) *state {
	switch leaves := in.Flow == cpu.Jumps || in.Flow == cpu.Returns || in.Flow == cpu.Traps; {
	case p.shadow != nil && in.Condition == p.when:
		shadow := p.shadow
		if m.execute(shadow, in); leaves {
			p.shadow = nil
		}
		return shadow
	case p.shadow != nil && in.Flow == cpu.Next && (in.Condition == cpu.Always || in.Condition == p.when.Opposite()):
		if in.Condition == cpu.Always {
			m.execute(p.shadow, in)
		}
		m.execute(&p.state, in)
		return &p.state
	}
	p.settle()
	if in.Condition == cpu.Always || in.AlwaysActs || len(in.Effects()) == 0 && in.Clobbers == 0 {
		m.execute(&p.state, in)
		return &p.state
	}
	m.taken = p.state
	m.execute(&m.taken, in)
	if in.Flow == cpu.Next && in.Writes(m.Arch.SP) {
		p.shadow, p.when = new(m.taken), in.Condition
	} else if in.Flow == cpu.Next {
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

func (m *machine) execute(s *state, in *cpu.Instruction) {
	sp := &s.registers[m.Arch.SP]
	before := *sp
	for i, effects := 0, in.Effects(); i < len(effects); i++ {
		m.apply(s, &effects[i])
	}
	if s.forget(in.Clobbers); in.Flow == cpu.Syscall {
		s.forget(1 << m.Arch.Linux.CallResult)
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

func (m *machine) apply(s *state, e *cpu.Effect) {
	operand := m.operand(s, e)
	result := operand
	switch e.Action {
	case cpu.Load, cpu.Store:
		m.transfer(s, e, operand)
		return
	case cpu.Insert:
		if result = (value{}); s.registers[e.Register].isConstant() {
			result = m.inserted(s, e)
		}
	case cpu.Probe:
		// Once the loop ends, the two are equal.
		if _, fixed := operand.register(); !fixed || m.fromEntry && operand.origin != initial(m.Arch.SP).origin {
			return
		}
	}
	if e.Register != cpu.None {
		s.registers[e.Register] = result
	}
}

func (m *machine) inserted(s *state, e *cpu.Effect) value {
	return m.wrap(constant(s.registers[e.Register].offset&^(0xffff<<e.Shift) | e.Offset<<e.Shift))
}

func (m *machine) operand(s *state, e *cpu.Effect) value {
	sum := s.registers[e.Base]
	switch index := s.registers[e.Index]; {
	case e.Partial:
		return value{}
	case e.Index == cpu.None:
	case index.isConstant():
		sum = sum.plus(cpu.Signed(!e.Subtracts, 1) * (index.offset << e.Shift))
	case sum.isConstant() && e.Shift == 0 && !e.Subtracts:
		sum = index.plus(sum.offset)
	default:
		return value{}
	}
	return m.wrap(sum.plus(e.Offset))
}

func (m *machine) wrap(v value) value {
	if m.Arch.PointerSize == 4 {
		v.offset = int64(int32(v.offset))
	}
	return v
}

func (m *machine) transfer(s *state, e *cpu.Effect, address value) {
	whole := int(e.Size) == m.Arch.PointerSize
	one := func(r cpu.Register) {
		switch {
		case e.Action == cpu.Store && whole:
			m.store(s, address, s.registers[r])
		case e.Action == cpu.Load && whole:
			s.registers[r] = m.load(s, address)
		case e.Action == cpu.Load:
			s.registers[r] = value{}
		}
	}
	if e.Register != cpu.None {
		one(e.Register)
	}
	for r := cpu.Register(0); e.List>>r != 0; r++ {
		if e.List>>r&1 != 0 {
			one(r)
			address = address.plus(int64(e.Size))
		}
	}
}

func (m *machine) load(s *state, address value) value {
	for _, one := range s.slots {
		if one.address == address {
			return one.value
		}
	}
	if address.isConstant() && m.Arch.LiteralPools {
		literal := cursor.New(m.From(m.Arch.Wrap(uint64(address.offset))), m.Arch.Order)
		if word := literal.Uint(m.Arch.PointerSize); literal.Err() == nil {
			return m.wrap(constant(int64(word)))
		}
	}
	if address.isConstant() && m.GOTEntry != nil {
		if pointer, isFixed := m.GOTEntry(m.Arch.Wrap(uint64(address.offset))); isFixed {
			return m.wrap(constant(int64(pointer)))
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
	case v.offset != 0, m.fromEntry && !m.Arch.Preserved.Has(r) && r != m.Arch.ReturnRegister():
		return
	}
	s.slots = append(slices.Clip(s.slots), slot{address, v})
}

// afterCall forgets what a callee may change.
func (m *machine) afterCall(s *state, in *cpu.Instruction, pops int64) {
	a := m.Arch
	kept := a.Preserved | 1<<a.SP
	if a.KeptByProbe != 0 && s.registers[a.Result].isConstant() {
		next, _ := m.decode(cpu.Place{Address: in.End()})
		if e := next.First(); e.Register == a.SP && e.Subtracts && a.KeptByProbe.Has(e.Index) {
			kept |= a.KeptByProbe
		}
	}
	s.forget((1<<len(a.RegisterNames) - 1) &^ kept)
	if pops == unknownPops {
		s.registers[a.SP] = value{origin: origin{base: stackBase, at: int32(in.Address)}}
	} else {
		s.registers[a.SP] = s.registers[a.SP].plus(pops)
	}
}

// isFinalSyscall reports whether a system call is one that does not come back.
func (c *chunk) isFinalSyscall(s *state) bool {
	number := s.registers[c.Arch.Linux.CallNumber]
	return number.isConstant() && slices.Contains(c.Arch.Linux.FinalCalls, number.offset)
}

// entryState returns the state at a function's first instruction.
func (c *chunk) entryState() *state {
	s := newState()
	if c.Arch.CallPushes() {
		s.slots = []slot{{initial(c.Arch.SP), initial(c.Arch.PC)}}
	}
	return &s
}

// depth returns the stack pointer as an offset from its first value.
func (c *chunk) depth(s *state) (int64, bool) {
	sp := s.registers[c.Arch.SP]
	return sp.offset, sp.origin == initial(c.Arch.SP).origin
}
