package unwind

import (
	"slices"

	"github.com/backtrail/backtrail/internal/callgraph"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/system"
)

// Limits on one walk.
const (
	// maxWalked counts every frame, folded or not.
	maxWalked = 1 << 24
	// maxListed counts the frames that are left after folding.
	maxListed = 1 << 18
	// MaxSwitches counts the steps that do not move up the stack.
	MaxSwitches = 256
)

// Walker walks the threads of one snapshot. It is not safe for concurrent use.
type Walker struct {
	Snapshot   *snapshot.Snapshot
	Arch       *cpu.Arch
	Convention *cpu.Convention
	Graph      *callgraph.Graph
	// Repaired holds the true values of the current thread's overwritten return addresses, by slot.
	Repaired map[uint64]uint64

	points map[cpu.PC]*Point
	links  map[linkKey]Link
	tails  map[linkKey]tail
	stale  map[linkKey]bool
	// lookingAhead is set while a search tries out a frame's size.
	lookingAhead bool
	// hasGeneratedCode is set once a frame has been seen in code that belongs to no file.
	hasGeneratedCode bool
	// scratch is where frames are listed, so that each stack is allocated once.
	scratch []Frame
	tracer  tracerStubs
}

// New returns a walker for a snapshot.
func New(s *snapshot.Snapshot) *Walker {
	w := &Walker{
		Snapshot: s, Arch: s.Arch, Convention: s.Convention(), Graph: callgraph.New(s),
		points: map[cpu.PC]*Point{}, links: map[linkKey]Link{}, tails: map[linkKey]tail{}, stale: map[linkKey]bool{},
	}
	w.leaveTracer()
	return w
}

// Walk returns a thread's stack, making only cheap checks. It is doubtful if it does
// not reach the root, or has a step that those checks cannot vouch for.
func (w *Walker) Walk(thread *snapshot.Thread) (stack Stack, doubtful bool) {
	stack = w.Follow(thread, func(frame *Frame) Step {
		w.noteGeneratedCode(frame)
		caller, end := w.CallerOf(frame)
		doubtful = doubtful || end == "" && (frame.Point.Method == "" && !w.isStartUp(frame) || w.isSuspect(caller.Point, frame.Point))
		return Step{Caller: caller, End: end}
	})
	return stack, doubtful || stack.End != Complete && stack.End != Limit
}

func (w *Walker) noteGeneratedCode(frame *Frame) {
	if at := frame.Point; at.Module == nil && at.Checkable && !w.hasGeneratedCode && w.Snapshot.RegionAt(at.PC.Address()) != w.Snapshot.RegionAt(frame.SP) {
		w.hasGeneratedCode = true
		clear(w.links)
	}
}

// Step is a frame's caller and any frames between the two, or why there is no caller.
type Step struct {
	Caller  Frame
	Between []Frame
	End     End
}

// Stepper takes the step from a frame.
type Stepper func(*Frame) Step

// Follow lists a thread's frames.
func (w *Walker) Follow(thread *snapshot.Thread, stepFrom Stepper) Stack {
	list := frameList{frames: w.scratch[:0]}
	frame := w.frameFrom(&State{Registers: thread.Registers}, Context)
	end := Limit
	for walked, switches := 0, 0; walked < maxWalked && len(list.frames) < maxListed; walked++ {
		step := stepFrom(&frame)
		caller := &step.Caller
		if step.End == "" && caller.SP <= frame.SP {
			if switches++; switches > MaxSwitches || caller.SP == frame.SP && caller.PC == frame.PC {
				step.End = Damaged
			}
		}
		list.add(frame)
		if step.End == "" && step.Between == nil && caller.LostBytes == 0 {
			between := w.tailCalls(caller.Point, frame.Point)
			step.Between, caller.AfterTailCalls = between.frames, between.unknownFirst
		}
		for _, frame := range step.Between {
			list.add(frame)
		}
		if step.End != "" {
			end = step.End
			break
		}
		frame = *caller
	}
	w.scratch = list.finish()
	return Stack{thread, slices.Clone(w.scratch), end}
}

// frameFrom makes a frame from a whole register context, whose pc is exact.
func (w *Walker) frameFrom(state *State, method Method) Frame {
	at := w.executing(&state.Registers)
	if result, known := state.Registers.Get(w.Arch.Linux.CallResult); at.inNewThread != nil && known && result == 0 {
		at = at.inNewThread
	}
	return w.NewFrame(at, state, method)
}

// ReturnPoint returns the point that a return address, as it was stored, leads back to.
func (w *Walker) ReturnPoint(stored uint64) *Point {
	if at := w.firmwareReturn(stored); at != nil {
		return at
	}
	return w.PointAt(w.Snapshot.PlaceOf(stored).Return())
}

// NewFrame returns a frame that stands at a point.
func (w *Walker) NewFrame(at *Point, state *State, method Method) Frame {
	state.Registers.Put(w.Arch.PC, at.PC.Address())
	return Frame{
		PC: at.PC, SP: state.Registers.Value(w.Arch.SP), Module: at.Module,
		FoundBy: method, Trampoline: at.Trampoline, State: state, Point: at,
	}
}

// CallerOf steps to a frame's caller, by the first means that applies, and
// records in the frame's state what the step learned of it. If there is no
// caller, it says why.
func (w *Walker) CallerOf(frame *Frame) (Frame, End) {
	at := frame.Point
	switch {
	case at.Root:
		return Frame{}, Complete
	case w.Arch.Firmware != nil:
		return w.callerInFirmware(frame)
	case at.Method == "" && w.Snapshot.System == system.Windows:
		return w.pastWindowsCode(frame)
	case at.Method == "":
		return w.byFramePointer(frame)
	case at.Rule.Search:
		return w.bySearch(frame)
	}
	caller, end := w.Apply(frame, &at.Rule, at.Method)
	if end == "" && !caller.Point.MayBeReturnedTo() {
		if end = Damaged; w.Snapshot.System == system.Windows && w.startsThread(frame, frame.State.ReturnSlot) || w.startsProcess(frame) {
			end = Complete
		}
	}
	return caller, end
}
