package cpu

// corrections is what one attempt at reading a function learns for the next: that
// a call never comes back, or that a callee pops more than was supposed.
type corrections struct {
	// again asks for another attempt.
	again bool
	// final holds the calls and system calls that do not come back.
	final map[uint64]bool
	// popsPointer holds the i386 calls that return a structure, and so pop its address.
	popsPointer map[uint64]bool
	// distrusts is set once the guesses about what callees pop have proved wrong.
	distrusts bool
	// fallsInto pairs a call with the block after it, if that got its first state so.
	fallsInto [][2]uint64
}

func (c *corrections) markFinal(address uint64) {
	if c.final == nil {
		c.final = map[uint64]bool{}
	}
	c.final[address], c.again, c.fallsInto = true, true, nil
}

// popsOf returns what a call takes off its caller's stack.
func (a *analysis) popsOf(in *Instruction, callee callee) int64 {
	switch {
	case !callee.blind || a.Arch != I386:
		return callee.pops
	case a.popsPointer[in.Address]:
		return 4
	case !a.CalleesPop && !a.distrusts:
		return 0
	}
	// What comes next may show who cleans up: the caller, or the callee, in which
	// case MinGW takes the space back at once.
	next, _ := a.Arch.Decode(a.from(in.End()), in.End(), false)
	if e := next.effects[0]; a.CalleesPop && next.count == 1 && e.action == assign && e.register == a.Arch.SP && e.base == a.Arch.SP {
		return max(-e.offset, 0)
	}
	if a.distrusts {
		return unknownPops
	}
	return 0
}

// blamePops explains a stack that is lower than it should be by what a callee popped.
func (a *analysis) blamePops(s *state, by int64) bool {
	if a.Arch != I386 || s.lastBlind == 0 || a.distrusts {
		return false
	}
	if a.again {
		return true
	}
	if a.again = true; by != 4 || a.CalleesPop || a.popsPointer[s.lastBlind] {
		a.distrusts, a.popsPointer = true, nil
		return true
	}
	if a.popsPointer == nil {
		a.popsPointer = map[uint64]bool{}
	}
	a.popsPointer[s.lastBlind] = true
	return true
}

func (a *analysis) checkReturn(s *state, in *Instruction) {
	a.returns = true
	depth, fixed := a.Arch.depth(s)
	if a.Arch.LR == None {
		depth -= in.effects[1].offset
	}
	if fixed && depth != 0 && !a.blamePops(s, -depth) {
		a.unsound = true
	}
}

// checkCall uses two rules: a caller has saved its return address, and i386 code aligns
// the stack to 16 bytes at calls to other code.
func (a *analysis) checkCall(s *state, in *Instruction) {
	if _, saved := s.slotOf(initial(a.Arch.returnRegister())); !saved && !a.bounded && in.condition == 0 && !a.calleeOf(in).straight {
		a.unsound = true
	}
	if a.Arch != I386 || !a.calleeOf(in).blind {
		return
	}
	sp := s.registers[a.Arch.SP]
	if !a.CalleesPop && (s.blindDepth-sp.offset)&15 == 4 && sp.origin == initial(a.Arch.SP).origin && sp.offset&15 == 0 {
		a.blamePops(s, 4)
	}
	s.lastBlind, s.blindDepth = in.Address, sp.offset
}

// checkJoin looks for the cause when two paths meet with different stack pointers.
func (a *analysis) checkJoin(head uint64, known, arriving *state, afterCall uint64) {
	depth, fixed := a.Arch.depth(known)
	other, alsoFixed := a.Arch.depth(arriving)
	if !fixed || !alsoFixed || depth == other || a.again {
		return
	}
	if a.Arch.agreeOnCFA(known, arriving) {
		return // alloca, or a loop that probes the stack
	}
	for _, pair := range a.fallsInto {
		if pair[1] == head && afterCall == 0 {
			afterCall = pair[0]
		}
	}
	switch {
	case afterCall != 0 && !a.final[afterCall]:
		a.markFinal(afterCall)
	case depth < other:
		a.blamePops(known, other-depth)
	default:
		a.blamePops(arriving, depth-other)
	}
}
