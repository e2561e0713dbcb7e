package cpu

import (
	"cmp"
	"slices"
)

// The cases of a switch and the landing pads of exceptions are reached by no jump
// that we can follow. They lie in the gaps between the code that is, and run in a
// state that the function has elsewhere. So each gap is tried in those states.

// Limits on the trying of one gap.
const (
	maxTrialSteps  = 300
	maxTrialStates = 8
	// maxHiddenPops is how much i386 callees that return structures may have popped on the way.
	maxHiddenPops = 12
)

// fit is how well code agrees with a state.
type fit uint8

const (
	contradicts fit = iota
	// misaligned makes a call with the stack out of line, which few functions do.
	misaligned
	// unusual does so only to functions at hand, which GCC may know not to mind.
	unusual
	possible
	proven
)

// fillGaps gives states to the code that the flow missed. If the function has no
// bounds, it ends at the first gap that is not its own.
func (a *analysis) fillGaps() {
	bodies := a.bodyStates()
	for at := a.start.address; a.holds(at) && !a.again && a.steps < maxAnalysisSteps; {
		if a.has(at, covered) {
			at++
			continue
		}
		in, ok := a.Arch.Decode(a.from(at), at, a.start.thumb)
		if size := a.fillerSize(&in, ok); size > 0 {
			at += size
			continue
		}
		s := a.stateForGap(at, bodies)
		if s == nil && !a.bounded {
			a.end = at
			return
		}
		if s != nil {
			a.spread([]entry{{at, s}}, settled|guessed)
		} else {
			a.skipRun(at)
		}
		at += a.Arch.alignment(a.start.thumb)
	}
}

// skipRun passes over code that no state fits, up to its first jump.
func (a *analysis) skipRun(at uint64) {
	p := path{at: place{at, a.start.thumb}}
	var in Instruction
	for !a.has(p.at.address, covered) && a.holds(p.at.address) && a.fetch(&p, &in) {
		if a.set(in.Address, uint64(in.Size), covered|data); in.Flow != Next {
			return
		}
	}
}

// fillerSize returns the size of the padding or rubbish in a gap, or zero if it is code.
func (a *analysis) fillerSize(in *Instruction, decoded bool) uint64 {
	unit := a.Arch.alignment(a.start.thumb)
	code := a.from(in.Address)
	switch {
	case in.Address%unit != 0:
		return 1
	case !decoded, a.has(in.End()-1, covered):
		return unit
	case in.padding:
		return uint64(in.Size)
	case len(code) >= 2 && code[0] == 0 && code[1] == 0 && (unit < 4 || code[2] == 0 && code[3] == 0):
		return max(unit, 2)
	case unit == 1 && code[0] == 0:
		return 1
	case unit == 1 && code[0] == 0xeb && len(code) > 2 && code[2] == 0x90 && in.target.address%16 == 0:
		return 2 // a jump over long padding
	}
	return 0
}

// bodyStates returns a state for each depth of stack that the function has, the commonest first.
func (a *analysis) bodyStates() []*state {
	type use struct {
		head  uint64
		count int
	}
	uses := map[value]use{}
	for head, s := range a.blocks {
		sp := s.registers[a.Arch.SP]
		u, seen := uses[sp]
		if !seen || head > u.head {
			u.head = head
		}
		if sp != initial(a.Arch.SP) {
			u.count++
		}
		uses[sp] = u
	}
	var sorted []use
	for _, u := range uses {
		sorted = append(sorted, u)
	}
	slices.SortFunc(sorted, func(x, y use) int { return cmp.Or(y.count-x.count, cmp.Compare(x.head, y.head)) })
	var states []*state
	if a.fullestCall != nil && a.Arch != I386 {
		states = append(states, a.fullestCall)
	}
	for _, u := range sorted[:min(len(sorted), maxTrialStates)] {
		states = append(states, a.blocks[u.head])
	}
	if a.Arch == I386 {
		states = append(states, a.statesAroundCalls()...)
	}
	return states
}

// statesAroundCalls returns the states of an i386 function's first instructions,
// among which is the one between its prologue and its first pushes of arguments.
func (a *analysis) statesAroundCalls() []*state {
	var states []*state
	for i, m := range a.marks[:min(len(a.marks), 64)] {
		if m&first == 0 {
			continue
		}
		s, _ := a.stateAt(a.start.address + uint64(i))
		if s != nil && (len(states) == 0 || states[len(states)-1].registers[a.Arch.SP] != s.registers[a.Arch.SP]) {
			states = append(states, s)
		}
	}
	return states
}

// stateForGap returns the state that the code in a gap runs in, or nil.
func (a *analysis) stateForGap(at uint64, bodies []*state) *state {
	var best *state
	bestFit := misaligned
	try := func(s *state, needs fit) {
		if bestFit == proven {
			return
		}
		if fit := a.try(at, s, needs != proven); fit > bestFit && fit >= needs {
			best, bestFit = s, fit
		}
	}
	if !a.bounded && (a.endsAt(at) || a.startsFunction(at)) {
		return nil
	}
	for _, e := range a.switchesNear(at) {
		try(e.state, unusual)
	}
	ownCode := a.bounded || a.isLandingPad(at)
	for _, s := range bodies {
		// A landing pad is entered as if from a call.
		pad := *s
		a.afterCall(&pad, &Instruction{}, 0)
		if ownCode {
			try(&pad, unusual)
		} else {
			try(&pad, proven)
		}
	}
	if best != nil && bestFit != proven && !a.bounded && (a.isCalledFunction(at) || a.try(at, a.Arch.entryState(), false) > bestFit) {
		return nil
	}
	return best
}

// isCalledFunction knows a function that shows no sign of being one: it does not return, or even save the link register.
func (a *analysis) isCalledFunction(at uint64) bool {
	// Thumb-1 also jumps with bl, where a plain branch does not reach.
	const branchReach = 2048
	return (!a.start.thumb || at-a.start.address < branchReach) && a.branchIndex().isCalled(place{at, a.start.thumb})
}

// isLandingPad reports whether code can only be a part of the function before it.
func (a *analysis) isLandingPad(at uint64) bool {
	const reach = 6
	if a.Arch.LR != None {
		return a.try(at, a.Arch.entryState(), false) == contradicts
	}
	// On x86 it keeps the exception in a preserved register, and jumps back to the cold part.
	p := path{at: place{address: at}}
	var in Instruction
	keeps := false
	for i := 0; i < reach && a.fetch(&p, &in) && in.Flow == Next && !in.Writes(a.Arch.SP); i++ {
		keeps = keeps || in.count > 0 && a.Arch.Preserved.Has(in.effects[0].register) && in.effects[0].base == 0
	}
	return keeps && in.ends() && in.direct && in.target.address < a.start.address
}

// switchesNear orders the unexplained jumps by how likely they are to lead to an address.
func (a *analysis) switchesNear(at uint64) []entry {
	rank := func(e entry) (frameless bool, distance uint64) {
		return e.state.registers[a.Arch.SP] == initial(a.Arch.SP), at - e.address
	}
	near := slices.Clone(a.switches)
	slices.SortFunc(near, func(x, y entry) int {
		xFrameless, xDistance := rank(x)
		yFrameless, yDistance := rank(y)
		if xFrameless != yFrameless && xFrameless {
			return 1 // more likely a tail call
		} else if xFrameless != yFrameless {
			return -1
		}
		return cmp.Compare(xDistance, yDistance)
	})
	near = slices.CompactFunc(near, func(x, y entry) bool { return x.state.registers[a.Arch.SP] == y.state.registers[a.Arch.SP] })
	return near[:min(len(near), maxTrialStates)]
}

// startsFunction reports whether code opens with a prologue.
func (a *analysis) startsFunction(at uint64) bool {
	const reach = 12
	p := path{state: *a.Arch.entryState(), at: place{at, a.start.thumb}}
	var in Instruction
	for range reach {
		if !a.fetch(&p, &in) || in.Flow != Next && in.condition == 0 || a.has(in.Address, covered) {
			return false
		}
		a.run(&p, &in)
		depth, _ := a.Arch.depth(&p.state)
		if _, saved := p.slotOf(initial(a.Arch.LR)); saved && depth < 0 {
			return true
		}
		if saved, ok := p.slotOf(initial(a.Arch.FP)); ok && a.Arch.LR == None && saved == p.registers[a.Arch.FP] {
			return true
		}
	}
	return false
}

// try runs the code at an address from a state, until something bears it out or contradicts it.
// Unless returns count, only a jump into the function's known code is proof.
func (a *analysis) try(at uint64, s *state, returnsCount bool) fit {
	arch := a.Arch
	p := path{state: *s, at: place{at, a.start.thumb}}
	verdict, blind := possible, false
	var in Instruction
	for range maxTrialSteps {
		a.steps++
		if a.has(p.at.address, first) {
			return a.tryJoin(p.at.address, &p.state, verdict, in.Flow == Calls || in.padding)
		}
		if !a.holds(p.at.address) || a.has(p.at.address, covered) || !a.fetch(&p, &in) {
			break
		}
		out := a.run(&p, &in)
		depth, fixed := arch.depth(out)
		switch {
		case in.Flow == Returns:
			if arch.LR == None {
				depth -= in.effects[1].offset
			}
			switch {
			case blind && depth < 0 && depth >= -maxHiddenPops:
				return min(verdict, unusual)
			case fixed && depth != 0, arch.LR != None && out.registers[arch.PC] != initial(arch.LR):
				return contradicts
			case returnsCount && fixed:
				return proven
			}
			return verdict
		case fixed && depth > 0:
			return contradicts
		case in.Flow == Jumps && in.direct && a.has(in.target.address, first):
			return a.tryJoin(in.target.address, out, verdict, false)
		case in.Flow == Jumps && in.direct && in.condition == 0 && in.target.thumb == p.at.thumb:
			p.at = in.target
			continue
		case in.Flow == Calls:
			callee := a.calleeOf(&in)
			if _, saved := p.slotOf(initial(arch.returnRegister())); !saved && !callee.straight {
				return contradicts
			}
			if blind = blind || callee.blind && arch == I386; fixed {
				verdict = min(verdict, a.alignmentAt(&in, depth))
			}
			if !a.comesBack(&in, callee) || callee.jumps || a.endsAt(in.End()) {
				return verdict
			}
			a.passCall(&p, &in)
		}
		if in.ends() {
			break
		}
	}
	return verdict
}

// alignmentAt judges the depth of the stack at a call.
func (c *Code) alignmentAt(in *Instruction, depth int64) fit {
	if c.Arch.LR != None || c.CalleesPop || (depth-c.Arch.pushedByCall())%16 == 0 {
		return possible
	}
	if thunk := c.from(in.target.address); in.direct && len(thunk) >= 4 && thunk[0] == 0x8b && string(thunk[2:4]) == "\x24\xc3" {
		return possible // it only gets the pc
	}
	if callee := c.calleeOf(in); callee.blind || callee.neverReturns {
		return misaligned
	}
	return unusual
}

// tryJoin compares a state with the one that is known at an address.
func (a *analysis) tryJoin(address uint64, s *state, otherwise fit, afterCall bool) fit {
	known, _ := a.stateAt(address)
	if known == nil {
		return otherwise
	}
	depth, fixed := a.Arch.depth(s)
	want, alsoFixed := a.Arch.depth(known)
	switch {
	case fixed && alsoFixed && depth == want && (want != 0 || address != a.start.address):
		return proven
	case fixed && alsoFixed && depth != want && !afterCall && !a.Arch.agreeOnCFA(known, s):
		return contradicts
	}
	return otherwise
}
