package unwind

import (
	"slices"

	"github.com/backtrail/backtrail/internal/callgraph"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/symbol"
)

// mostTailSteps bounds the search for the paths from one function to another.
const mostTailSteps = 256

// tailCalls returns the frames, innermost first, of the functions that a call
// must have passed through to reach a point, though they left nothing on the stack.
func (w *Walker) tailCalls(caller, callee *Point) []Frame {
	if len(caller.Calls) == 0 || caller.Module == nil || caller.Calls[0].Kind == cpu.Indirect || !mayHaveJumped(caller, callee) {
		return nil
	}
	key := linkKey{caller, callee}
	frames, ok := w.tails[key]
	if !ok {
		frames = w.proveTailCalls(w.TargetsOf(caller)[0], callee)
		slices.Reverse(frames)
		w.tails[key] = frames
	}
	return frames
}

// tailSearch finds every path that debug info allows from one function to another.
type tailSearch struct {
	*Walker
	callee uint64
	steps  int
	path   []*Point
	// first and last are how all the paths found so far begin and end.
	first, last []*Point
	found       int
	// open is set if there may be paths that were not seen.
	open bool
}

// proveTailCalls returns the frames, outermost first, that all paths have in common.
func (w *Walker) proveTailCalls(from callgraph.Target, callee *Point) []Frame {
	if from.Function == nil || from.Function == w.FunctionOf(callee) {
		return nil
	}
	entry, ok := callee.Module.Image().Symbols().Entry(callee.PC.Lookup() - callee.Module.Bias)
	search := tailSearch{Walker: w, callee: entry + callee.Module.Bias}
	if f := w.FunctionOf(callee); !ok && f != nil && !f.Bounds.Part {
		search.callee = f.Entry().Address
	} else if !ok {
		return nil
	}
	if search.callee == from.Address {
		return nil
	}
	search.from(from.Function.Entry().At(from.Address))
	var frames []Frame
	proved := search.first
	if search.open {
		proved = nil
	} else if search.found > 1 {
		proved = slices.Concat(search.first, search.last)
	}
	if (search.open || len(search.first) == 0) && w.hasTailCalls(from) {
		// The first function is proved by the call itself, though not which of its jumps it took.
		frames = append(frames, w.EntryFrame(from.Function, TailCall))
	}
	for _, at := range proved {
		frames = append(frames, Frame{PC: at.PC, Module: at.Module, FoundBy: TailCall, Point: at})
	}
	return frames
}

func (w *Walker) hasTailCalls(to callgraph.Target) bool {
	m := to.Function.Module
	calls, _ := m.Image().Symbols().TailCalls(to.Address - m.Bias)
	return len(calls) > 0
}

// EntryFrame returns a frame of which only the function is known.
func (w *Walker) EntryFrame(f *callgraph.Function, method Method) Frame {
	at := w.PointAt(f.Entry().Exact())
	return Frame{PC: at.PC, Entry: true, Module: f.Module, FoundBy: method, Point: at}
}

func (s *tailSearch) from(start cpu.Place) {
	entry := start.Address
	if entry == s.callee {
		s.record()
		return
	}
	m := s.Snapshot.ModuleAt(entry)
	if s.steps++; m == nil || s.steps > mostTailSteps {
		s.open = true
		return
	}
	calls, complete := m.Image().Symbols().TailCalls(entry - m.Bias)
	if f := s.Graph.FunctionAt(start); !complete {
		// Without debug info, only the instructions can rule a path out.
		s.open = s.open || f == nil || s.Graph.TailGroup(f).Open || slices.Contains(s.Graph.TailGroup(f).Members, s.Graph.FunctionAt(start.At(s.callee)))
		return
	}
	for _, call := range calls {
		at := &Point{PC: start.At(m.Bias + call.Return).Return(), Module: m}
		if slices.ContainsFunc(s.path, func(earlier *Point) bool { return earlier.PC == at.PC }) {
			continue
		}
		to := s.jumpTarget(at, call)
		if to.Address == 0 {
			s.open = s.open || s.mayBeJumpedTo()
			continue
		}
		s.path = append(s.path, at)
		next := cpu.Place{Address: to.Address}
		if to.Function != nil {
			next.Mode = to.Function.Entry().Mode
		}
		s.from(next)
		s.path = s.path[:len(s.path)-1]
	}
}

// mayBeJumpedTo reports whether a jump through a pointer could lead to the callee.
func (s *tailSearch) mayBeJumpedTo() bool {
	callee := s.Graph.FunctionAt(cpu.Place{Address: s.callee})
	return callee == nil || s.Graph.IsReachedIndirectly(callee)
}

// jumpTarget goes by the instruction where it can, since only the process knows how an import was bound.
func (s *tailSearch) jumpTarget(at *Point, call symbol.CallSite) callgraph.Target {
	if f := s.FunctionOf(at); f != nil {
		for _, jump := range f.Branches() {
			if jump.Jump && jump.Address < call.Return && call.Return <= jump.Return {
				return s.Graph.TargetOf(at.Module, jump)
			}
		}
	}
	if call.HasTarget {
		return callgraph.Target{Address: at.Module.Bias + call.Target}
	}
	return callgraph.Target{}
}

func (s *tailSearch) record() {
	if s.found++; s.found == 1 {
		s.first, s.last = slices.Clone(s.path), slices.Clone(s.path)
		return
	}
	shared := 0
	for shared < min(len(s.first), len(s.path)) && s.first[shared].PC == s.path[shared].PC {
		shared++
	}
	s.first = s.first[:shared]
	for shared = 0; shared < min(len(s.last), len(s.path)-len(s.first)) && s.last[len(s.last)-1-shared].PC == s.path[len(s.path)-1-shared].PC; {
		shared++
	}
	s.last = s.last[len(s.last)-shared:]
}
