package codeflow

import (
	"github.com/backtrail/backtrail/internal/cpu"
)

// maxSearchSteps bounds the instructions that are read in search of a return.
const maxSearchSteps = 20000

// fewestCases is how many entries a switch's table has at least. With fewer cases, compilers compare.
const fewestCases = 4

// search follows every path from a place to the ways out of its function. Paths
// that cross fewer calls come first, since a call may never come back.
type search struct {
	machine
	seen, literals map[uint64]bool
	ready, waiting []*searchPath
	steps          int
	avoidsCalls    bool
}

// searchPath is a path, and what it has met.
type searchPath struct {
	path
	// call is the call at which it waits.
	call cpu.Instruction
	// calls counts the calls crossed, and unread is set if what one popped is a guess.
	calls  int
	unread bool
	// released is set if the last change to the stack pointer raised it.
	released bool
	// pushedSlot is set after the push with which a PLT calls the resolver.
	pushedSlot bool
}

// exit is a return, or a jump that cannot be followed.
type exit struct {
	*searchPath
	in *cpu.Instruction
	// state is that after the instruction.
	state *state
}

func (c *chunk) newSearch(from cpu.Place, block cpu.Block) *search {
	first := &searchPath{path: path{state: newState(), at: from, block: block}}
	return &search{machine: machine{chunk: c}, seen: map[uint64]bool{}, literals: map[uint64]bool{}, ready: []*searchPath{first}}
}

// exits yields the ways out, until the search runs out of paths or steps.
func (s *search) exits(yield func(exit) bool) {
	for !s.exhausted() {
		var t *searchPath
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

// LeavesWithoutCall reports whether a function can get from a place to a return, and to a tail call, with no call on the way.
func (code *Code) LeavesWithoutCall(from cpu.Place) (returns, jumps bool) {
	c, _ := code.lockAt(from.Exact())
	if c == nil {
		return false, false
	}
	defer c.lock.Unlock()
	s := c.newSearch(from, 0)
	s.avoidsCalls = true
	for e := range s.exits {
		if _, _, confidence := c.leavesWith(e); confidence > doubtful {
			returns, jumps = returns || e.in.Flow == cpu.Returns, jumps || e.in.Flow == cpu.Jumps
		}
	}
	return returns, jumps
}

func (s *search) exhausted() bool { return s.steps >= maxSearchSteps }

// cross takes a path over the call at which it waits, if that comes back.
func (s *search) cross(t *searchPath) bool {
	in := &t.call
	callee := s.calleeOf(in)
	if callee.jumps {
		t.registers[s.Arch.LR], t.at = value{}, in.Target
		return true
	}
	if !s.comesBack(in, callee) {
		return false
	}
	switch {
	case callee.outlined && in.Condition == cpu.Always:
		s.runOutlined(&t.state, in)
	case callee.unread && s.CalleesPop:
		s.afterCall(&t.state, in, unknownPops)
	default:
		s.afterCall(&t.state, in, callee.pops)
	}
	t.calls++
	t.unread = t.unread || callee.unread
	return true
}

// follow runs a path until it ends or waits. It returns false once yield does.
func (s *search) follow(t *searchPath, yield func(exit) bool) bool {
	var in cpu.Instruction
	for ; !s.exhausted() && !s.seen[t.at.Address] && !s.literals[t.at.Address&^3]; s.steps++ {
		s.seen[t.at.Address] = true
		at, before := t.at, t.registers[s.Arch.SP]
		if !s.fetch(&t.path, &in) || in.Flow == cpu.Syscall && s.isFinalSyscall(&t.state) {
			break
		}
		if address, size := s.literalOf(&in); size > 0 {
			s.literals[address&^3], s.literals[(address+size-1)&^3] = true, true
		}
		out := s.run(&t.path, &in)
		if after := t.registers[s.Arch.SP]; after != before && in.Flow == cpu.Next {
			// Code that pushes arguments also raises it after each call, so there a register must be restored too.
			t.released = (after.origin != before.origin || after.offset > before.offset) && (!s.Arch.PushesArguments() || s.restoresRegister(&in))
		}
		table := s.tableAfter(&in, at.Mode)
		switch {
		case len(table.Targets) > 0:
			if table.Open {
				table.Targets = table.Targets[:min(len(table.Targets), fewestCases)]
			}
			for _, target := range table.Targets {
				s.fork(t, out, at.At(target))
			}
			return true
		case in.Flow == cpu.Calls:
			if in.Condition != cpu.Always {
				s.fork(t, &t.state, t.at)
			}
			t.call = in
			s.waiting = append(s.waiting, t)
			return true
		case in.Flow == cpu.Jumps && in.Direct && in.Condition == cpu.Always && s.From(in.Target.Address) != nil:
			t.at = in.Target
			continue
		case in.Flow == cpu.Jumps && in.Direct && s.From(in.Target.Address) != nil:
			s.fork(t, out, in.Target)
		case in.Flow == cpu.Jumps || in.Flow == cpu.Returns:
			if !yield(exit{t, &in, out}) {
				return false
			}
		}
		if in.Ends() {
			break
		}
		t.pushedSlot = s.pushesMemory(&in)
	}
	return true
}

func (s *search) fork(t *searchPath, from *state, to cpu.Place) {
	if !s.seen[to.Address] {
		s.ready = append(s.ready, &searchPath{path: path{state: *from, at: to}, calls: t.calls, unread: t.unread, released: t.released})
	}
}

// blockAt looks back for an instruction whose conditional block holds a place.
func (c *chunk) blockAt(at cpu.Place) cpu.Block {
	set := c.Arch.Set(at.Mode)
	var in cpu.Instruction
	for back := set.Alignment; back <= set.BlockSize; back += set.Alignment {
		p := path{at: at.At(at.Address - back)}
		for c.fetch(&p, &in) && p.block != 0 && p.at.Address <= at.Address {
			if p.at == at {
				return p.block
			}
		}
	}
	return 0
}
