package cpu

import "github.com/backtrail/backtrail/internal/format/rule"

// maxStepsToReturn bounds the instructions that are read in search of a return.
const maxStepsToReturn = 20000

// search follows every path from a place to the ways out of its function. Paths
// that cross fewer calls come first, since a call may never come back.
type search struct {
	machine
	seen, literals map[uint64]bool
	ready, waiting []*trail
	steps          int
	avoidsCalls    bool
}

// trail is a path, and what it has met.
type trail struct {
	path
	// call is the call at which it waits.
	call Instruction
	// calls counts the calls crossed, and blind is set if what one popped is a guess.
	calls int
	blind bool
	// released is set if the last change to the stack pointer raised it.
	released bool
	// pushedSlot is set after the push with which a PLT calls the resolver.
	pushedSlot bool
}

// exit is a return, or a jump that cannot be followed.
type exit struct {
	*trail
	in *Instruction
	// state is that after the instruction.
	state *state
}

func (c *Code) newSearch(from place, itState uint8) *search {
	first := &trail{path: path{state: newState(), at: from, itState: itState}}
	return &search{machine: machine{Code: c}, seen: map[uint64]bool{}, literals: map[uint64]bool{}, ready: []*trail{first}}
}

// exits yields the ways out, until the search runs out of paths or steps.
func (s *search) exits(yield func(exit) bool) {
	for !s.exhausted() {
		var t *trail
		switch {
		case len(s.ready) > 0:
			t, s.ready = s.ready[len(s.ready)-1], s.ready[:len(s.ready)-1]
		case len(s.waiting) > 0 && !s.avoidsCalls:
			if t, s.waiting = s.waiting[0], s.waiting[1:]; !s.cross(t) {
				continue
			}
		default:
			return
		}
		if !s.follow(t, yield) {
			return
		}
	}
}

func (s *search) exhausted() bool { return s.steps >= maxStepsToReturn }

// cross takes a trail over the call at which it waits, if that comes back.
func (s *search) cross(t *trail) bool {
	in := &t.call
	callee := s.calleeOf(in)
	if callee.jumps {
		t.registers[s.Arch.LR], t.at = value{}, in.target
		return true
	}
	if !s.comesBack(in, callee) {
		return false
	}
	switch {
	case callee.straight && in.condition == 0:
		s.runStraight(&t.state, in)
	case callee.blind && s.CalleesPop:
		s.afterCall(&t.state, in, unknownPops)
	default:
		s.afterCall(&t.state, in, callee.pops)
	}
	t.calls++
	t.blind = t.blind || callee.blind
	return true
}

// follow runs a trail until it ends or waits. It returns false once yield does.
func (s *search) follow(t *trail, yield func(exit) bool) bool {
	var in Instruction
	for ; !s.exhausted() && !s.seen[t.at.address] && !s.literals[t.at.address&^3]; s.steps++ {
		s.seen[t.at.address] = true
		thumb, before := t.at.thumb, t.registers[s.Arch.SP]
		if !s.fetch(&t.path, &in) || in.Flow == Syscall && s.Arch.isFinalSyscall(&t.state) {
			break
		}
		if address, size := s.Arch.literalOf(&in); size > 0 {
			s.literals[address&^3], s.literals[(address+size-1)&^3] = true, true
		}
		out := s.run(&t.path, &in)
		if after := t.registers[s.Arch.SP]; after != before && in.Flow == Next {
			// i386 code also raises it after each call, so there a register must be restored too.
			t.released = (after.origin != before.origin || after.offset > before.offset) && (s.Arch != I386 || in.count == 2)
		}
		table := s.tableAfter(&in, thumb)
		switch {
		case len(table.targets) > 0:
			if table.open {
				table.targets = table.targets[:min(len(table.targets), fewestCases)]
			}
			for _, target := range table.targets {
				s.fork(t, out, place{target, thumb})
			}
			return true
		case in.Flow == Calls:
			if in.condition != 0 {
				s.fork(t, &t.state, t.at)
			}
			t.call = in
			s.waiting = append(s.waiting, t)
			return true
		case in.Flow == Jumps && in.direct && in.condition == 0 && s.from(in.target.address) != nil:
			t.at = in.target
			continue
		case in.Flow == Jumps && in.direct && s.from(in.target.address) != nil:
			s.fork(t, out, in.target)
		case in.Flow == Jumps || in.Flow == Returns:
			if !yield(exit{t, &in, out}) {
				return false
			}
		}
		if in.ends() {
			break
		}
		t.pushedSlot = s.Arch.LR == None && in.count == 3 && in.effects[0].action == load && in.effects[1].action == store
	}
	return true
}

func (s *search) fork(t *trail, from *state, to place) {
	if !s.seen[to.address] {
		s.ready = append(s.ready, &trail{path: path{state: *from, at: to}, calls: t.calls, blind: t.blind, released: t.released})
	}
}

// slotOf returns the slot that an exit jumps through, as a PLT stub does.
func (c *Code) slotOf(e exit) (uint64, bool) {
	const ebx = 3
	target := e.state.registers[c.Arch.PC]
	switch first := e.in.effects[0]; {
	case e.in.direct || e.in.Flow != Jumps:
		return 0, false
	case target.loaded && target.base == zeroBase:
		return c.Arch.Wrap(uint64(target.at)), true
	case c.Arch == I386 && first.action == load && first.base == ebx && first.index == None && e.in.Size == 6:
		return c.Arch.Wrap(c.GOT + uint64(first.offset)), true
	}
	return 0, false
}

// trust is how far a reading can be relied on.
type trust uint8

const (
	nothing trust = iota
	// doubtful rests on a guess about a callee or a jump.
	doubtful
	// likely is right unless the code is unusual; the function's start would settle it.
	likely
	sure
)

type reading struct {
	rule  rule.Rule
	trust trust
}

// readToReturn finds the rule at a pc by reading on until the function leaves.
func (c *Code) readToReturn(pc PC, at place) reading {
	s := c.newSearch(at, c.itStateAt(at))
	if pc.IsReturn() {
		// Even a conditional call was made.
		t := s.ready[0]
		c.fetch(&t.path, &t.call)
		s.ready, s.waiting = nil, s.ready
	}
	var best reading
	for e := range s.exits {
		if r := c.readExit(e, pc); r.trust > best.trust {
			best = r
		}
		if best.trust == sure || best.trust == likely && e.in.Flow == Returns && (pc.IsReturn() || e.calls > 0) {
			break
		}
	}
	return best
}

func (c *Code) readExit(e exit, pc PC) reading {
	a := c.Arch
	cfa, returnAddress, trust := c.leavesWith(e)
	r, ok := a.ruleFromExit(e.state, cfa, returnAddress)
	if !ok || trust == nothing {
		return reading{}
	}
	for _, saved := range r.Saved {
		if saved.How == rule.AtOffset && saved.Offset >= 0 {
			return reading{} // the word was not in the frame
		}
	}
	if r.CFA.Expression != nil {
		trust = min(trust, likely) // the prologue may give a simpler rule
	} else if r.CFA.Register == a.SP {
		switch {
		case cfa.offset < a.pushedByCall(), returnAddress.address().origin == cfa.origin && returnAddress.at < 0:
			return reading{}
		case a.LR == None && e.calls > 0 && cfa.offset == a.pushedByCall():
			// This is also what running on into the whole of the next function gives.
			trust = doubtful
		case a == I386 && e.blind && !pc.IsReturn():
			trust = min(trust, doubtful)
		case a == I386 && e.calls > 0:
			// Arguments may be left on the stack at a call that does not come back, or be popped by one that does.
			trust = min(trust, likely)
		case cfa.offset == a.pushedByCall():
			// A case that cannot happen may lead to the end of the function, and so into the next.
			trust = min(trust, likely)
		}
		if a.LR == None && pc.IsReturn() && cfa.offset%16 != 0 && !c.CalleesPop {
			trust = min(trust, doubtful)
		}
	}
	for _, one := range e.state.slots {
		// What was saved on the way by one register and restored by another may be the same word.
		if register, ok := one.value.register(); ok && a.restored().Has(register) && one.address.origin != cfa.origin {
			trust = min(trust, doubtful)
		}
	}
	return reading{r, trust}
}

// leavesWith returns the CFA and the return address, if an exit does leave the function.
func (c *Code) leavesWith(e exit) (cfa, returnAddress value, _ trust) {
	a := c.Arch
	sp, target := e.state.registers[a.SP], e.state.registers[a.PC]
	_, throughSlot := c.slotOf(e)
	tailCall := throughSlot || e.in.direct
	if a.LR == None {
		word := a.pushedByCall()
		if e.in.Flow == Returns {
			return sp.plus(word - e.in.effects[1].offset), target, sure
		}
		if tailCall && e.pushedSlot {
			sp = sp.plus(2 * word)
		}
		m := machine{Code: c}
		return sp.plus(word), m.load(e.state, sp), tailCallTrust(tailCall, e.released)
	}
	popped := func(v value) bool { return v.loaded && v.address().origin == sp.origin && int64(v.at) < sp.offset }
	lr := e.state.registers[a.LR]
	switch {
	case e.in.Flow == Returns, !e.in.direct && (target == initial(a.LR) || e.at.thumb && e.released && popped(target) && !popped(lr)):
		return sp, target, sure
	case popped(lr):
		return sp, lr, sure
	}
	return sp, lr, tailCallTrust(tailCall, e.released)
}

// tailCallTrust judges a jump, which may also be that of a switch.
func tailCallTrust(certain, afterEpilogue bool) trust {
	switch {
	case certain:
		return sure
	case afterEpilogue:
		return likely
	}
	return doubtful
}

// itStateAt looks back for a Thumb IT instruction whose block holds a place.
func (c *Code) itStateAt(at place) uint8 {
	const maxBlockSize = 14
	var in Instruction
	for back := uint64(2); at.thumb && back <= maxBlockSize; back += 2 {
		p := path{at: place{at.address - back, true}}
		for c.fetch(&p, &in) && p.itState != 0 && p.at.address <= at.address {
			if p.at == at {
				return p.itState
			}
		}
	}
	return 0
}
