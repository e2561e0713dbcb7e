package unwind

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/symbol"
)

// mostTailSteps bounds the search for the ways from one function to another.
const mostTailSteps = 256

// tailCalls returns the frames, innermost first, of the functions that a call
// must have passed through to reach a site, though they left nothing on the stack.
func (w *Walker) tailCalls(caller, callee *site) []Frame {
	if len(caller.calls) == 0 || caller.module == nil || caller.calls[0].Kind == cpu.Indirect || !mayHaveJumped(caller, callee) {
		return nil
	}
	key := linkKey{caller, callee}
	frames, ok := w.tails[key]
	if !ok {
		frames = w.proveTailCalls(w.targetsOf(caller)[0], callee)
		slices.Reverse(frames)
		w.tails[key] = frames
	}
	return frames
}

// tailSearch finds every way that debug info allows from one function to another.
type tailSearch struct {
	*Walker
	goal  uint64
	steps int
	path  []*site
	// first and last are how all the ways found so far begin and end.
	first, last []*site
	ways        int
	// open is set if there may be ways that were not seen.
	open bool
}

// proveTailCalls returns the frames, outermost first, that all ways have in common.
func (w *Walker) proveTailCalls(from target, callee *site) []Frame {
	if from.function == nil || from.function == w.functionOf(callee) {
		return nil
	}
	goal, ok := callee.module.Image().Symbols().Entry(callee.pc.Lookup() - callee.module.Bias)
	search := tailSearch{Walker: w, goal: goal + callee.module.Bias}
	if f := w.functionOf(callee); !ok && f != nil && !f.Part {
		search.goal = f.entry()
	} else if !ok {
		return nil
	}
	if search.goal == from.address {
		return nil
	}
	search.from(from.function.at(from.address))
	var frames []Frame
	proved := search.first
	if search.open {
		proved = nil
	} else if search.ways > 1 {
		proved = slices.Concat(search.first, search.last)
	}
	if (search.open || len(search.first) == 0) && w.hasTailCalls(from) {
		// The first function is proved by the call itself, though not which of its jumps it took.
		frames = append(frames, w.entryFrame(from.function, TailCall))
	}
	for _, at := range proved {
		frames = append(frames, Frame{PC: at.pc, Module: at.module, FoundBy: TailCall, site: at})
	}
	return frames
}

func (w *Walker) hasTailCalls(to target) bool {
	m := to.function.module
	calls, _ := m.Image().Symbols().TailCalls(to.address - m.Bias)
	return len(calls) > 0
}

// entryFrame returns a frame of which only the function is known.
func (w *Walker) entryFrame(f *function, method Method) Frame {
	at := w.siteAt(f.at(f.entry()).Exact())
	return Frame{PC: at.pc, Entry: true, Module: f.module, FoundBy: method, site: at}
}

func (s *tailSearch) from(start cpu.Place) {
	entry := start.Address
	if entry == s.goal {
		s.found()
		return
	}
	m := s.snapshot.ModuleAt(entry)
	if s.steps++; m == nil || s.steps > mostTailSteps {
		s.open = true
		return
	}
	calls, complete := m.Image().Symbols().TailCalls(entry - m.Bias)
	if f := s.functionAt(start); !complete {
		// Without debug info, only the instructions can rule a way out.
		s.open = s.open || f == nil || s.familyOf(f).open || slices.Contains(s.familyOf(f).members, s.functionAt(start.At(s.goal)))
		return
	}
	for _, call := range calls {
		at := &site{pc: start.At(m.Bias + call.Return).Return(), module: m}
		if slices.ContainsFunc(s.path, func(earlier *site) bool { return earlier.pc == at.pc }) {
			continue
		}
		to := s.jumpTarget(at, call)
		if to.address == 0 {
			s.open = s.open || s.mayBeJumpedTo()
			continue
		}
		s.path = append(s.path, at)
		next := cpu.Place{Address: to.address}
		if to.function != nil {
			next.Mode = to.function.mode
		}
		s.from(next)
		s.path = s.path[:len(s.path)-1]
	}
}

// mayBeJumpedTo reports whether a jump through a pointer could lead to the goal.
func (s *tailSearch) mayBeJumpedTo() bool {
	goal := s.functionAt(cpu.Place{Address: s.goal})
	return goal == nil || s.isReachedIndirectly(goal)
}

// jumpTarget goes by the instruction where it can, since only the process knows how an import was bound.
func (s *tailSearch) jumpTarget(at *site, call symbol.CallSite) target {
	if f := s.functionOf(at); f != nil {
		for _, jump := range f.calls() {
			if jump.Jump && jump.Address < call.Return && call.Return <= jump.Return {
				return s.targetOf(at.module, jump)
			}
		}
	}
	if call.HasTarget {
		return target{address: at.module.Bias + call.Target}
	}
	return target{}
}

func (s *tailSearch) found() {
	if s.ways++; s.ways == 1 {
		s.first, s.last = slices.Clone(s.path), slices.Clone(s.path)
		return
	}
	shared := 0
	for shared < min(len(s.first), len(s.path)) && s.first[shared].pc == s.path[shared].pc {
		shared++
	}
	s.first = s.first[:shared]
	for shared = 0; shared < min(len(s.last), len(s.path)-len(s.first)) && s.last[len(s.last)-1-shared].pc == s.path[len(s.path)-1-shared].pc; {
		shared++
	}
	s.last = s.last[len(s.last)-shared:]
}
