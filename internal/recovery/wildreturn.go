package recovery

import (
	"slices"

	"github.com/backtrail/backtrail/internal/unwind"
)

// returnedThere reports whether a frame whose pc is not in code got there by a
// return, or was running there when the code went, and not by a call through a bad pointer.
func (r *recovery) returnedThere(frame *unwind.Frame) bool {
	trial := *frame
	trial.State = new(*frame.State)
	if caller, _, end := r.checkedCaller(&trial); end == "" && r.verify(caller).end != unwind.Damaged {
		return false
	}
	if r.Snapshot.Vacated(frame.PC.Address()) {
		return true
	}
	// A CPU may drop the low bits of an address that it returns to.
	const lowBits = 3
	stored, ok := r.Snapshot.Pointer(frame.SP - r.word)
	if r.Arch.ReturnsByLink {
		stored, ok = frame.State.Registers.Get(r.Arch.LR)
		// A failed authentication changes the top bits.
		return ok && uint32(stored)|lowBits == uint32(frame.PC.Address())|lowBits
	}
	return ok && stored|lowBits == frame.PC.Address()|lowBits || !r.Arch.CallPushes()
}

// pastWildReturn steps from a return to an overwritten address. The victim, which is the
// function that returned, is gone from the stack, but the stack pointer is still its CFA.
func (r *recovery) pastWildReturn(frame *unwind.Frame) unwind.Step {
	if r.wasUnloaded(frame.PC.Address(), frame.SP-r.word) {
		frame.Point = frame.Point.WithoutRule()
		return r.pastUnknownCode(frame)
	}
	damage := &unwind.Damage{Start: frame.SP - r.word, End: frame.SP, Returned: true}
	g := r.newDamagedGap(frame.Point, frame.SP)
	c := r.candidateAbove(damage, g)
	victim, ok := r.findVictim(frame, c)
	if ok {
		// A leaf that pops into the pc leaves its own return address in the link register, so
		// a victim that is called from its own last call is really that leaf's caller.
		step := r.pastVictim(&victim, frame.SP)
		if r.Arch.CallPushes() || append(step.Between, step.Caller)[0].Point != victim.Point {
			step.Between = slices.Insert(step.Between, 0, victim)
			return step
		}
	}
	frame.Damage = damage
	return r.cross(g, damage, c)
}

// pastVictim steps from the function that returned, and records its damage.
func (r *recovery) pastVictim(victim *unwind.Frame, cfa uint64) unwind.Step {
	damage := &unwind.Damage{Start: cfa - r.word, End: cfa, Returned: true}
	if slot := victim.State.ReturnSlot; slot != 0 {
		damage = &unwind.Damage{Start: slot, End: slot + r.word, Returned: true}
	}
	victim.Damage = damage
	if callee, _ := r.soleCallee(victim.Point); callee != nil {
		damage.Callee = r.frameWithin(callee, victim.SP)
	} else if r.Arch.RecordAtBottom && !victim.Entry {
		damage.Callee = r.calleeLeftBelow(victim)
	}
	g := r.newDamagedGap(victim.Point, cfa)
	return r.cross(g, damage, r.candidateAbove(damage, g))
}

// calleeLeftBelow returns the frame that a call through a pointer made, if the
// return addresses below the caller's stack pointer show just one function, or else nil.
func (r *recovery) calleeLeftBelow(caller *unwind.Frame) *unwind.Frame {
	calls := slices.DeleteFunc(r.lastCalls(caller, caller.SP), func(at frameID) bool {
		return r.LinkOf(caller.Point, at.point) == unwind.Broken
	})
	differs := func(at frameID) bool { return r.FunctionOf(at.point) != r.FunctionOf(calls[0].point) }
	if len(calls) == 0 || slices.ContainsFunc(calls, differs) {
		return nil
	}
	return new(r.laidOut(calls[0]))
}

// findVictim works out which function returned. Its last call left a return
// address below the stack pointer, at exactly its frame's size; but so did those of
// the functions that ran there before it. The candidate, which may be nil, tells them apart.
func (r *recovery) findVictim(frame *unwind.Frame, c *candidate) (unwind.Frame, bool) {
	var best frameID
	bestScore, tied := 0, false
	callee := r.recordedVictim(frame.SP - r.word)
	for _, at := range r.lastCalls(frame, frame.SP) {
		if callee != nil && r.FunctionOf(at.point) != callee {
			continue
		}
		if score := r.scoreVictim(frame, at, c); score > bestScore {
			best, bestScore, tied = at, score, false
		} else if score > 0 && score == bestScore && r.FunctionOf(at.point) != r.FunctionOf(best.point) {
			tied = true
		}
	}
	if best.point != nil && !tied {
		return r.laidOut(best), true
	}
	if callee == nil && c != nil && c.sp == frame.SP {
		callee, _ = r.soleCallee(c.point)
	}
	if callee == nil {
		return unwind.Frame{}, false
	}
	victim := r.EntryFrame(callee, unwind.Inferred)
	victim.State = &unwind.State{CFA: frame.SP}
	return victim, true
}

// scoreVictim grades a last call as that of the function that returned. Zero rules it out.
func (r *recovery) scoreVictim(frame *unwind.Frame, at frameID, c *candidate) int {
	fit := undecided
	if c != nil {
		fit = r.newDamagedGap(at.point, frame.SP).pathsFrom(c.frameID).fit
	}
	if fit == impossible || !r.restoredFrom(frame, at) {
		return 0
	}
	// Most overflows are the work of a library's routine, and little comes after one.
	call := at.point.Calls
	if len(call) > 0 && at.point.Module != nil {
		image := at.point.Module.Image()
		_, imported := image.Import(call[0].Target.Address)
		if callee, _ := image.Symbols().At(call[0].Target.Address); imported || image.InPLT(call[0].Target.Address) || slices.Contains(bufferWriters, callee.Name) {
			return 2*int(fit) + 1
		}
	}
	return 2 * int(fit)
}

// bufferWriters are the C library's routines that most often overrun, which a static program does not import.
var bufferWriters = []string{
	"memcpy", "memmove", "memset", "strcpy", "stpcpy", "strncpy", "strcat", "strncat",
	"sprintf", "vsprintf", "gets", "fgets", "fread", "read", "recv",
}

// restoredFrom reports whether a frame's registers are what the epilogue of another would have left.
func (r *recovery) restoredFrom(frame *unwind.Frame, at frameID) bool {
	body := r.laidOut(at)
	return !slices.ContainsFunc(body.State.Saved, func(slot unwind.Slot) bool {
		saved, _ := r.Snapshot.Pointer(slot.Address)
		if !r.Convention.Preserved.Has(slot.Register) || saved == frame.State.Registers.Value(slot.Register) {
			return false
		}
		m := body.Module
		return !r.Arch.PushesForRoom || m == nil || m.Image().Code().MayRestore(slot.Register, body.PC.Less(m.Bias).Place())
	})
}
