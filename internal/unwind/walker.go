package unwind

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// Limits on one walk.
const (
	// maxWalked counts every frame, folded or not.
	maxWalked = 1 << 24
	// maxListed counts the frames that are left after folding.
	maxListed = 1 << 18
	// maxSwitches counts the steps that do not move up the stack.
	maxSwitches = 256
)

// Walker walks the threads of one snapshot. It is not safe for concurrent use.
type Walker struct {
	snapshot   *snapshot.Snapshot
	arch       *cpu.Arch
	convention *cpu.Convention
	sites      map[cpu.PC]*site
	functions  map[uint64]*function
	links      map[linkKey]link
	tails      map[linkKey][]Frame
	// lookingAhead is set while a search tries out a candidate.
	lookingAhead bool
	// hasGeneratedCode is set once a frame has been seen in code that belongs to no file.
	hasGeneratedCode bool
	// scratch is where frames are listed, so that each stack is allocated once.
	scratch []Frame
	// mended holds the true values of the current thread's overwritten return addresses, by slot.
	mended map[uint64]uint64
}

// New returns a walker for a snapshot.
func New(s *snapshot.Snapshot) *Walker {
	return &Walker{
		snapshot: s, arch: s.Arch, convention: s.Convention(), sites: map[cpu.PC]*site{}, functions: map[uint64]*function{},
		links: map[linkKey]link{}, tails: map[linkKey][]Frame{},
	}
}

// Walk returns a thread's stack. It first trusts what it reads, which is quick.
// If that does not end well, it walks again, checking each step and recovering.
func (w *Walker) Walk(thread *snapshot.Thread) Stack {
	stack := Stack{Thread: thread}
	doubtful := false
	w.follow(&stack, func(frame *Frame) (Frame, []Frame, End) {
		w.noteGeneratedCode(frame)
		caller, end := w.callerOf(frame)
		doubtful = doubtful || end == "" && (frame.site.method == "" && !w.isStartUp(frame) || w.isSuspect(caller.site, frame.site))
		return caller, nil, end
	})
	if doubtful || stack.End != Complete && stack.End != Limit {
		w.follow(&stack, newRecovery(w, thread).step)
		w.mended = nil
	}
	return stack
}

func (w *Walker) noteGeneratedCode(frame *Frame) {
	if at := frame.site; at.module == nil && at.checkable && !w.hasGeneratedCode && w.snapshot.RegionAt(at.pc.Address()) != w.snapshot.RegionAt(frame.SP) {
		w.hasGeneratedCode = true
		clear(w.links)
	}
}

// stepper finds a frame's caller and any frames between the two, or says why there is no caller.
type stepper func(frame *Frame) (caller Frame, between []Frame, end End)

// follow lists a thread's frames.
func (w *Walker) follow(stack *Stack, step stepper) {
	list := frameList{frames: w.scratch[:0]}
	frame := w.frameFrom(&State{Registers: stack.Thread.Registers}, Context)
	stack.End = Limit
	for walked, switches := 0, 0; walked < maxWalked && len(list.frames) < maxListed; walked++ {
		caller, between, end := step(&frame)
		if end == "" && caller.SP <= frame.SP {
			if switches++; switches > maxSwitches || caller.SP == frame.SP && caller.PC == frame.PC {
				end = Damaged
			}
		}
		list.add(frame)
		if end == "" && between == nil && caller.LostBytes == 0 {
			between = w.tailCalls(caller.site, frame.site)
		}
		for _, frame := range between {
			list.add(frame)
		}
		if end != "" {
			stack.End = end
			break
		}
		frame = caller
	}
	w.scratch = list.finish()
	stack.Frames = slices.Clone(w.scratch)
}

// frameFrom makes a frame from a whole register context, whose pc is exact.
func (w *Walker) frameFrom(state *State, method Method) Frame {
	at := w.siteAt(w.arch.Executing(&state.Registers))
	if result, known := state.Registers.Get(w.arch.Linux.CallResult); at.inNewThread != nil && known && result == 0 {
		at = at.inNewThread
	}
	return w.newFrame(at, state, method)
}

// returnSite returns the site that a return address, as it was stored, leads back to.
func (w *Walker) returnSite(stored uint64) *site {
	return w.siteAt(w.placeOf(stored).Return())
}

func (w *Walker) newFrame(at *site, state *State, method Method) Frame {
	state.Registers.Put(w.arch.PC, at.pc.Address())
	return Frame{
		PC: at.pc, SP: state.Registers.Value(w.arch.SP), Module: at.module,
		FoundBy: method, Trampoline: at.trampoline, State: state, site: at,
	}
}

// placeOf returns where a stored pointer to code leads, without any signature.
func (w *Walker) placeOf(stored uint64) cpu.Place {
	for _, bits := range w.arch.SignedWidths {
		if address := stored & (1<<bits - 1); w.isCode(address) {
			return w.arch.PlaceOf(address)
		}
	}
	return w.arch.PlaceOf(stored)
}

// callerOf steps to a frame's caller, by the first means that applies, and
// records in the frame's state what the step learned of it. If there is no
// caller, it says why.
func (w *Walker) callerOf(frame *Frame) (Frame, End) {
	at := frame.site
	switch {
	case at.root:
		return Frame{}, Complete
	case at.method == "" && w.snapshot.Windows:
		return w.pastWindowsCode(frame)
	case at.method == "":
		return w.byFramePointer(frame)
	case at.rule.Search:
		return w.bySearch(frame)
	}
	caller, end := w.apply(frame, &at.rule, at.method)
	if end == "" && !w.isReturnSite(caller.site) {
		if end = Damaged; w.snapshot.Windows && w.startsThread(frame, frame.State.ReturnSlot) || w.startsProcess(frame) {
			end = Complete
		}
	}
	return caller, end
}
