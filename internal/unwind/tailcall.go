package unwind

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/callgraph"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/symbol"
)

// mostTailSteps bounds the search for the paths from one function to another.
const mostTailSteps = 256

// tail is what is known of the functions that a call passed through, though they left nothing on the stack.
type tail struct {
	// frames are those that it must have, innermost first.
	frames []Frame
	// unknownFirst means that the call itself went to one that is not among them.
	unknownFirst bool
}

// tailCalls finds how a call reached a point.
func (w *Walker) tailCalls(caller, callee *Point) tail {
	if len(caller.Calls) == 0 || caller.Module == nil || caller.Calls[0].Kind == cpu.Indirect || !mayHaveJumped(caller, callee) {
		return tail{}
	}
	key := linkKey{caller, callee}
	found, ok := w.tails[key]
	if !ok {
		found = w.proveTailCalls(w.TargetsOf(caller)[0], callee)
		slices.Reverse(found.frames)
		w.tails[key] = found
	}
	return found
}

// tailSearch finds every path that debug info allows from one function to another.
type tailSearch struct {
	*Walker
	callee uint64
	steps  int
	path   []*Point
	// first and last are how all the paths found so far begin and end.
	first, last []*Point
	// found counts them, and longest is the most jumps in one.
	found, longest int
	// open is set if there may be paths that were not seen.
	open bool
}

// proveTailCalls returns the frames, outermost first, that all paths have in common.
func (w *Walker) proveTailCalls(from callgraph.Target, callee *Point) tail {
	if from.Function == nil || from.Function == w.FunctionOf(callee) {
		return tail{}
	}
	entry, ok := callee.Module.Image().Symbols().Entry(callee.PC.Lookup() - callee.Module.Bias)
	search := tailSearch{Walker: w, callee: entry + callee.Module.Bias}
	if f := w.FunctionOf(callee); !ok && f != nil && !f.Bounds.Part {
		search.callee = f.Entry().Address
	} else if !ok {
		return tail{}
	}
	if search.callee == from.Address {
		return tail{}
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
	// After this many frames the paths differ, so there may be tail calls that are not listed.
	parting := len(frames)
	if !search.open {
		parting += len(search.first)
	}
	for _, at := range proved {
		frames = append(frames, Frame{PC: at.PC, Module: at.Module, FoundBy: TailCall, Point: at})
	}
	if !search.open && search.longest <= len(frames) {
		return tail{frames: frames}
	}
	if parting > 0 {
		frames[parting-1].AfterTailCalls = true
		return tail{frames: frames}
	}
	return tail{frames, namesDiffer(from, callee)}
}

// namesDiffer reports whether a call names another function than the one that runs. With no names, that may be its cold part.
func namesDiffer(from callgraph.Target, callee *Point) bool {
	outermost := func(m *module.Module, address uint64) string {
		chain := m.Image().Symbols().Lookup(address-m.Bias, nil)
		if len(chain) == 0 {
			return ""
		}
		return chain[len(chain)-1].Function
	}
	called, running := outermost(from.Function.Module, from.Address), outermost(callee.Module, callee.PC.Lookup())
	return called != "" && running != "" && called != running && !strings.HasSuffix(called, symbol.PLTSuffix)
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
		// GCC gives a jump's delay slot as its end, and clang what follows that.
		if slot := s.Arch.DelaySlot; slot != 0 && s.Snapshot.InstructionAt(start.At(at.PC.Address()-slot)).Flow != cpu.Jumps {
			at.toOwnLine = -slot
		}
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
	s.longest = max(s.longest, len(s.path))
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
