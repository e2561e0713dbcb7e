package recovery

import (
	"github.com/backtrail/backtrail/internal/callgraph"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// This file is the walk of a microcontroller's dump, in which every step is checked and nothing is searched for.

// Check returns the frames that follow from a thread's registers, up to the first step that
// fails. Unlike Walk, it searches for nothing, so it suits words that may not be the stack at all.
func (w *Walker) Check(thread *snapshot.Thread) unwind.Stack {
	r := w.newRecovery(thread)
	var context cpu.Registers
	return r.Follow(thread, func(frame *unwind.Frame) unwind.Step {
		if frame.FoundBy == unwind.Context || frame.FoundBy == unwind.Signal {
			context = frame.State.Registers
		}
		step := r.checkedStep(frame)
		if step.End == "" && step.Caller.Trampoline && w.HandlerLink(frame, &context) == unwind.Broken {
			step.End = unwind.Damaged
		}
		return step
	})
}

// HandlerLink grades the claim that a frame is the first of the exception that some registers are handling.
func (w *Walker) HandlerLink(frame *unwind.Frame, context *cpu.Registers) unwind.Link {
	const searched = 64
	firmware := w.walker.Arch.Firmware
	number, known := firmware.Exception(context)
	if !known || frame.Module == nil {
		return unwind.Possible
	}
	image := frame.Module.Image()
	handler := image.Vector(firmware, number)
	// One that serves many exceptions may stand in for those of a table in RAM.
	uses := 0
	for other := range searched {
		if image.Vector(firmware, other) == handler {
			uses++
		}
	}
	entry := w.walker.Arch.PlaceOf(handler)
	switch link := w.walker.LeadsTo(callgraph.Target{Address: entry.Address, Function: w.walker.Graph.FunctionAt(entry)}, frame.Point); {
	case number == 0:
		return unwind.Broken
	case link == unwind.Broken && uses > 1:
		return w.walker.LeadsTo(callgraph.Target{}, frame.Point)
	default:
		return link
	}
}

// LinkOf grades the step between two frames of a walk.
func (w *Walker) LinkOf(caller, callee *unwind.Frame) unwind.Link {
	return w.newRecovery(nil).linkInFirmware(caller.Point, callee.Point)
}

// LinkOfStored grades a return address as that of a frame's own call.
func (w *Walker) LinkOfStored(stored uint64, callee *unwind.Frame) unwind.Link {
	return w.newRecovery(nil).linkInFirmware(w.walker.ReturnPoint(stored), callee.Point)
}

// Reaches reports whether a function's calls may lead, in a few steps, to the one that a return address is in.
func (w *Walker) Reaches(from *unwind.Frame, stored uint64) (same, reaches bool) {
	const mostFunctions = 256
	at, first := w.walker.ReturnPoint(stored), w.walker.FunctionOf(from.Point)
	if first == nil || len(at.Calls) == 0 {
		return false, false
	}
	goal, graph := w.walker.FunctionOf(at), w.walker.Graph
	seen, queue := map[*callgraph.Function]bool{first: true}, []*callgraph.Function{first}
	for ; len(queue) > 0 && len(seen) < mostFunctions && !seen[goal]; queue = queue[1:] {
		for _, call := range queue[0].Branches() {
			if to := graph.TargetOf(queue[0].Module, call).Function; to != nil && !seen[to] {
				seen[to], queue = true, append(queue, to)
			} else if to == nil && goal != nil && graph.IsReachedIndirectly(goal) {
				seen[goal] = true
			}
		}
	}
	return goal == first, seen[goal]
}

// checkedStep is an unwind.Stepper.
func (r *recovery) checkedStep(frame *unwind.Frame) unwind.Step {
	r.preferSoundRule(frame)
	r.fitFramePointer(frame)
	caller, end := r.CallerOf(frame)
	if _, hasBase := frame.State.Registers.Get(frame.Point.Rule.CFA.Register); end == unwind.NoUnwindInfo && frame.Point.Method != "" && !hasBase {
		if caller, end = r.byOnlyFramePointer(frame); end != "" && !r.isReadable(frame.SP) {
			end = unwind.Unreadable
		}
	}
	if end == "" && r.linkInFirmware(caller.Point, frame.Point) == unwind.Broken {
		end = unwind.Damaged
	}
	return unwind.Step{Caller: caller, End: end}
}

// byOnlyFramePointer steps from a frame of no fixed size whose frame pointer is not known.
// Its variable part may hold stale chains that lead to the root too, so the best place must have no equal.
func (r *recovery) byOnlyFramePointer(frame *unwind.Frame) (unwind.Frame, unwind.End) {
	var best unwind.Frame
	var bestState unwind.State
	bestLink, equals := unwind.Broken, 0
	for fp, top := frame.SP, r.StackTop(frame.SP); fp < top && r.guesses < mostGuesses; fp += r.word {
		r.guesses++
		trial := *frame
		trial.State = &unwind.State{Registers: frame.State.Registers}
		trial.State.Registers.Put(frame.Point.Rule.CFA.Register, fp)
		caller, end := r.CallerOf(&trial)
		if end != "" || caller.SP <= frame.SP {
			continue
		}
		switch link := r.linkInFirmware(caller.Point, frame.Point); {
		case link == unwind.Broken || link < bestLink || !r.fitFramePointer(&caller) || r.verify(caller).end != unwind.Complete:
		case link == bestLink:
			equals++
		default:
			best, bestState, bestLink, equals = caller, *trial.State, link, 0
		}
	}
	if bestLink == unwind.Broken || equals > 0 {
		return unwind.Frame{}, unwind.NoUnwindInfo
	}
	*frame.State, best.FoundBy = bestState, unwind.Recovered
	return best, ""
}

// linkInFirmware is LinkOf, which also knows that only a pointer leads to a handler, and that assembly may run on into the next function.
func (r *recovery) linkInFirmware(caller, callee *unwind.Point) unwind.Link {
	link, f := r.LinkOf(caller, callee), r.FunctionOf(callee)
	switch {
	case f == nil:
	case link == unwind.Broken && caller.MayBeReturnedTo() && r.fallsInto(caller, f):
		return unwind.Possible
	case caller.Trampoline && !r.Graph.IsReachedIndirectly(f):
		return unwind.Broken
	}
	return link
}
