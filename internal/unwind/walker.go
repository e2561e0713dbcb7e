package unwind

import (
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
	snapshot *snapshot.Snapshot
	arch     *cpu.Arch
	sites    map[siteKey]*site
}

// New returns a walker for a snapshot.
func New(s *snapshot.Snapshot) *Walker {
	return &Walker{snapshot: s, arch: s.Arch, sites: map[siteKey]*site{}}
}

// Walk returns a thread's stack.
func (w *Walker) Walk(thread *snapshot.Thread) Stack {
	var list frameList
	end := w.follow(w.frameFrom(&State{Registers: thread.Registers}, Context), &list)
	return Stack{Thread: thread, Frames: list.finish(), End: end}
}

// follow lists a frame and its callers, and says why there are no more.
func (w *Walker) follow(frame Frame, list *frameList) End {
	switches := 0
	for range maxWalked {
		caller, end := w.callerOf(&frame)
		list.add(frame)
		if end != "" {
			return end
		}
		if caller.SP <= frame.SP {
			if switches++; switches > maxSwitches || caller.SP == frame.SP && caller.PC == frame.PC {
				return Damaged
			}
		}
		if len(list.frames) >= maxListed {
			break
		}
		frame = caller
	}
	return Limit
}

// frameFrom makes a frame from a whole register context, whose pc is exact.
func (w *Walker) frameFrom(state *State, method Method) Frame {
	const thumbFlag = 1 << 5
	thumb := w.arch == cpu.ARM && state.Registers.Value(w.arch.Flags)&thumbFlag != 0
	return w.newFrame(cpu.Exact(state.Registers.Value(w.arch.PC)), thumb, state, method)
}

// frameAt makes the frame that a return address, as it was stored, leads back to.
func (w *Walker) frameAt(stored uint64, state *State, method Method) Frame {
	address, thumb := w.codeAddress(stored)
	return w.newFrame(cpu.Return(address), thumb, state, method)
}

func (w *Walker) newFrame(pc cpu.PC, thumb bool, state *State, method Method) Frame {
	at := w.siteAt(pc, thumb)
	state.Registers.Put(w.arch.PC, pc.Address())
	return Frame{
		PC: at.pc, Thumb: thumb, SP: state.Registers.Value(w.arch.SP), Module: at.module,
		FoundBy: method, Trampoline: at.trampoline, State: state, site: at,
	}
}

// codeAddress takes the Thumb bit, or the pointer-authentication code, out of a stored address.
func (w *Walker) codeAddress(stored uint64) (address uint64, thumb bool) {
	switch w.arch {
	case cpu.ARM:
		return stored &^ 1, stored&1 != 0
	case cpu.ARM64:
		// The signature fills the bits above the address space, whose size depends on the kernel.
		for _, bits := range []uint{48, 47, 42, 39} {
			if address := stored & (1<<bits - 1); w.isCode(address) {
				return address, false
			}
		}
	}
	return stored, false
}

// callerOf steps to a frame's caller, by the first means that applies, and
// records in the frame's state what the step learned of it. If there is no
// caller, it says why.
func (w *Walker) callerOf(frame *Frame) (Frame, End) {
	at := frame.site
	switch {
	case at.root:
		return Frame{}, Complete
	case at.method != "":
		caller, end := w.apply(frame, &at.rule, at.method)
		if end == "" && !w.isPlausible(&caller, frame) {
			end = Damaged
		}
		return caller, end
	}
	return w.byFramePointer(frame)
}

// isPlausible reports whether a frame can be the caller of another.
func (w *Walker) isPlausible(caller, _ *Frame) bool {
	return !caller.PC.IsReturn() || caller.site.code
}
