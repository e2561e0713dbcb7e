package codeflow

import "github.com/backtrail/backtrail/internal/cpu"

// corrections is what one attempt at reading a function learns for the next: that
// a call never comes back, or that a callee pops more than was supposed.
type corrections struct {
	// retry asks for another attempt.
	retry bool
	// noReturn holds the calls and system calls that do not come back.
	noReturn map[uint64]bool
	// popsPointer holds the calls that return a structure, and so pop its address.
	popsPointer map[uint64]bool
	// popsUnknown is set once the guesses about what callees pop have proved wrong.
	popsUnknown bool
	// fallsInto pairs a call with the block after it, if that got its first state so.
	fallsInto [][2]uint64
}

func (c *corrections) markNoReturn(address uint64) {
	if c.noReturn == nil {
		c.noReturn = map[uint64]bool{}
	}
	c.noReturn[address], c.retry, c.fallsInto = true, true, nil
}

// popsOf returns what a call takes off its caller's stack.
func (a *analysis) popsOf(in *cpu.Instruction, callee callee) int64 {
	switch {
	case !callee.unread || !a.Arch.PushesArguments():
		return callee.pops
	case a.popsPointer[in.Address]:
		return int64(a.Arch.PointerSize)
	case !a.CalleesPop && !a.popsUnknown:
		return 0
	}
	// What comes next may show who cleans up: the caller, or the callee, in which
	// case MinGW takes the space back at once.
	next, _ := a.decode(a.start.At(in.End()))
	if e := next.First(); a.CalleesPop && e.Action == cpu.Assign && e.Register == a.Arch.SP && e.Base == a.Arch.SP {
		return max(-e.Offset, 0)
	}
	if a.popsUnknown {
		return unknownPops
	}
	return 0
}

// blamePops explains a stack that is lower than it should be by what a callee popped.
func (a *analysis) blamePops(s *state, by int64) bool {
	if !a.Arch.PushesArguments() || s.lastUnreadCall == 0 || a.popsUnknown {
		return false
	}
	if a.retry {
		return true
	}
	if a.retry = true; by != int64(a.Arch.PointerSize) || a.CalleesPop || a.popsPointer[s.lastUnreadCall] {
		a.popsUnknown, a.popsPointer = true, nil
		return true
	}
	if a.popsPointer == nil {
		a.popsPointer = map[uint64]bool{}
	}
	a.popsPointer[s.lastUnreadCall] = true
	return true
}

func (a *analysis) checkReturn(s *state, in *cpu.Instruction) {
	a.returns = true
	depth, fixed := a.depth(s)
	depth -= a.releasedByReturn(in)
	switch {
	case !fixed || depth == 0 || a.blamePops(s, -depth):
	case a.Arch.ReturnsByLink && s.lastUnreadCall != 0 && !s.registers[a.Arch.PC].known():
		// The return address is as the last call left it, so that call never came back, and this is the next function.
		a.markNoReturn(s.lastUnreadCall)
	default:
		a.unsound = true
	}
}

// checkCall uses two rules: a caller has saved its return address, and it aligns the stack
// for a call to other code. A stack that is one word out since the last such call shows that the last popped one.
func (a *analysis) checkCall(s *state, in *cpu.Instruction) {
	if _, saved := s.slotOf(initial(a.Arch.ReturnRegister())); !saved && !a.bounded && in.Condition == cpu.Always && !a.calleeOf(in).outlined {
		a.unsound = true
	}
	if a.Arch.ReturnsByLink {
		s.lastUnreadCall = in.Address
	}
	if !a.Arch.PushesArguments() || !a.calleeOf(in).unread {
		return
	}
	sp, word, mask := s.registers[a.Arch.SP], int64(a.Arch.PointerSize), a.Arch.StackAlignment-1
	if !a.CalleesPop && (s.unreadCallDepth-sp.offset)&mask == word && sp.origin == initial(a.Arch.SP).origin && sp.offset&mask == 0 {
		a.blamePops(s, word)
	}
	s.lastUnreadCall, s.unreadCallDepth = in.Address, sp.offset
}

// checkJoin looks for the cause when two paths meet with different stack pointers.
func (a *analysis) checkJoin(head uint64, known, arriving *state, afterCall uint64) {
	depth, fixed := a.depth(known)
	other, alsoFixed := a.depth(arriving)
	if !fixed || !alsoFixed || depth == other || a.retry {
		return
	}
	if a.agreeOnCFA(known, arriving) {
		return // alloca, or a loop that probes the stack
	}
	for _, pair := range a.fallsInto {
		if pair[1] == head && afterCall == 0 {
			afterCall = pair[0]
		}
	}
	switch {
	case afterCall != 0 && !a.noReturn[afterCall]:
		a.markNoReturn(afterCall)
	case depth < other:
		a.blamePops(known, other-depth)
	default:
		a.blamePops(arriving, depth-other)
	}
}
