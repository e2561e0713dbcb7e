package codeflow

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// The cases of a switch and the landing pads of exceptions are reached by no jump
// that we can follow. They lie in the gaps between the code that is, and run in a
// state that the function has elsewhere. So each gap is tried in those states.

// maxTrialStates bounds the states that one gap is tried in.
const maxTrialStates = 8

// fillGaps gives states to the code that the flow missed. If the function has no
// bounds, it ends at the first gap that is not its own.
func (a *analysis) fillGaps() {
	bodies := a.bodyStates()
	for at := a.start.Address; a.holds(at) && !a.retry && a.steps < maxAnalysisSteps; {
		if a.has(at, covered) {
			at++
			continue
		}
		in, ok := a.decode(a.start.At(at))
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
		at += a.Arch.Set(a.start.Mode).Alignment
	}
}

// skipRun passes over code that no state fits, up to its first jump.
func (a *analysis) skipRun(at uint64) {
	p := path{at: a.start.At(at)}
	var in cpu.Instruction
	for !a.has(p.at.Address, covered) && a.holds(p.at.Address) && a.fetch(&p, &in) {
		if a.set(in.Address, uint64(in.Size), covered|data); in.Flow != cpu.Next {
			return
		}
	}
}

// fillerSize returns the size of the padding or rubbish in a gap, or zero if it is code.
func (a *analysis) fillerSize(in *cpu.Instruction, decoded bool) uint64 {
	set := a.Arch.Set(a.start.Mode)
	unit, code := set.Alignment, a.From(in.Address)
	switch {
	case in.Address%unit != 0:
		return 1
	case !decoded, a.has(in.End()-1, covered):
		return unit
	case in.Padding:
		return uint64(in.Size)
	case len(code) >= 2 && code[0] == 0 && code[1] == 0 && (unit < 4 || code[2] == 0 && code[3] == 0):
		return max(unit, 2)
	case unit == 1 && code[0] == 0:
		return 1
	case set.SkipsPadding != nil && set.SkipsPadding(code, *in):
		return uint64(in.Size)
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
	if a.fullestCall != nil && !a.Arch.PushesArguments() {
		states = append(states, a.fullestCall)
	}
	for _, u := range sorted[:min(len(sorted), maxTrialStates)] {
		states = append(states, a.blocks[u.head])
	}
	if a.Arch.PushesArguments() {
		states = append(states, a.statesAroundCalls()...)
	}
	return states
}

// statesAroundCalls returns the states of a function's first instructions,
// among which is the one between its prologue and its first pushes of arguments.
func (a *analysis) statesAroundCalls() []*state {
	var states []*state
	for i, m := range a.marks[:min(len(a.marks), 64)] {
		if m&first == 0 {
			continue
		}
		s, _ := a.stateAt(a.start.Address + uint64(i))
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
		try(e.state, misalignedLocally)
	}
	ownCode := a.bounded || a.isLandingPad(at)
	for _, s := range bodies {
		// A landing pad is entered as if from a call.
		pad := *s
		a.afterCall(&pad, &cpu.Instruction{}, 0)
		if ownCode {
			try(&pad, misalignedLocally)
		} else {
			try(&pad, proven)
		}
	}
	if best != nil && bestFit != proven && !a.bounded && (a.isCalledFunction(at) || a.try(at, a.entryState(), false) > bestFit) {
		return nil
	}
	return best
}

// isCalledFunction knows a function that shows no sign of being one: it does not return, or even save the link register.
func (a *analysis) isCalledFunction(at uint64) bool {
	// Further than a jump reaches, a call may stand for one.
	reach := a.Arch.Set(a.start.Mode).JumpReach
	return (reach == 0 || at-a.start.Address < reach) && a.branchIndex().isCalled(a.start.At(at))
}

// isLandingPad reports whether code can only be a part of the function before it.
func (a *analysis) isLandingPad(at uint64) bool {
	const reach = 6
	if !a.Arch.CallPushes() {
		return a.try(at, a.entryState(), false) == contradicts
	}
	// It keeps the exception in a preserved register, and jumps back to the cold part.
	p := path{at: cpu.Place{Address: at}}
	var in cpu.Instruction
	keeps := false
	for i := 0; i < reach && a.fetch(&p, &in) && in.Flow == cpu.Next && !in.Writes(a.Arch.SP); i++ {
		keeps = keeps || a.Arch.Preserved.Has(in.First().Register) && in.First().Base == a.Arch.Result
	}
	return keeps && in.Ends() && in.Direct && in.Target.Address < a.start.Address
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
