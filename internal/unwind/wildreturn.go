package unwind

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// returnedThere reports whether a frame whose pc is not in code got there by a
// return, or was running there when the code went, and not by a call through a bad pointer.
func (r *recovery) returnedThere(frame *Frame) bool {
	trial := *frame
	trial.State = new(*frame.State)
	if caller, _, end := r.checkedCaller(&trial); end == "" && r.verify(caller).end != Damaged {
		return false
	}
	if r.snapshot.Vacated(frame.PC.Address()) {
		return true
	}
	// ARM drops the low bits of an address that it returns to.
	const lowBits = 3
	stored, ok := r.snapshot.Pointer(frame.SP - uint64(r.arch.PointerSize))
	if r.arch.ReturnsByLink {
		stored, ok = frame.State.Registers.Get(r.arch.LR)
		// A failed authentication changes the top bits.
		return ok && uint32(stored) == uint32(frame.PC.Address())
	}
	return ok && stored|lowBits == frame.PC.Address()|lowBits || !r.arch.CallPushes()
}

// pastWildReturn steps from a return to an overwritten address. The function that
// returned is gone from the stack, but the stack pointer is still its CFA.
func (r *recovery) pastWildReturn(frame *Frame) (Frame, []Frame, End) {
	word := uint64(r.arch.PointerSize)
	if r.wasUnloaded(frame.PC.Address(), frame.SP-word) {
		frame.site, r.pastUnknown = frame.site.withRule(rule.Rule{}, ""), true
		return r.pastUnknownCode(frame)
	}
	damage := &Damage{Start: frame.SP - word, End: frame.SP, Returned: true}
	g := r.newGoal(frame, frame.SP)
	g.cfa, g.damaged = frame.SP, true
	h := r.headAbove(damage, g)
	victim, ok := r.findVictim(frame, h)
	if ok {
		// A leaf that pops into the pc leaves its own return address in the link register, so
		// a victim that is called from its own last call is really that leaf's caller.
		caller, between, end := r.pastVictim(&victim, frame.SP)
		if r.arch.CallPushes() || append(between, caller)[0].site != victim.site {
			return caller, slices.Insert(between, 0, victim), end
		}
	}
	frame.Damage = damage
	return r.cross(g, damage, h)
}

// pastVictim steps from the function that returned, and records its damage.
func (r *recovery) pastVictim(victim *Frame, cfa uint64) (Frame, []Frame, End) {
	word := uint64(r.arch.PointerSize)
	damage := &Damage{Start: cfa - word, End: cfa, Returned: true}
	if slot := victim.State.ReturnSlot; slot != 0 {
		damage = &Damage{Start: slot, End: slot + word, Returned: true}
	}
	victim.Damage = damage
	if callee, _ := r.soleCallee(victim.site); callee != nil {
		damage.Callee = r.frameWithin(callee, victim.SP)
	} else if r.arch.RecordAtBottom && !victim.Entry {
		damage.Callee = r.calleeLeftBelow(victim)
	}
	g := r.newGoal(victim, cfa)
	g.cfa, g.damaged = cfa, true
	return r.cross(g, damage, r.headAbove(damage, g))
}

// calleeLeftBelow returns the frame that a call through a pointer made, if the
// return addresses below the caller's stack pointer show just one function, or else nil.
func (r *recovery) calleeLeftBelow(caller *Frame) *Frame {
	calls := slices.DeleteFunc(r.lastCalls(caller, caller.SP), func(at position) bool {
		return r.linkOf(caller.site, at.site) == broken
	})
	differs := func(at position) bool { return r.functionOf(at.site) != r.functionOf(calls[0].site) }
	if len(calls) == 0 || slices.ContainsFunc(calls, differs) {
		return nil
	}
	return new(r.laidOut(calls[0]))
}

// findVictim works out which function returned. Its last call left a return
// address below the stack pointer, at exactly its frame's size; but so did those of
// the functions that ran there before it. The head, which may be nil, tells them apart.
func (r *recovery) findVictim(frame *Frame, h *head) (Frame, bool) {
	var best position
	bestScore, tied := 0, false
	for _, at := range r.lastCalls(frame, frame.SP) {
		if score := r.scoreVictim(frame, at, h); score > bestScore {
			best, bestScore, tied = at, score, false
		} else if score > 0 && score == bestScore && r.functionOf(at.site) != r.functionOf(best.site) {
			tied = true
		}
	}
	if best.site != nil && !tied {
		return r.laidOut(best), true
	}
	if h == nil || h.sp != frame.SP {
		return Frame{}, false
	}
	callee, _ := r.soleCallee(h.site)
	if callee == nil {
		return Frame{}, false
	}
	victim := r.entryFrame(callee, Inferred)
	victim.State = &State{CFA: frame.SP}
	return victim, true
}

// scoreVictim grades a last call as that of the function that returned. Zero rules it out.
func (r *recovery) scoreVictim(frame *Frame, at position, h *head) int {
	fit := open
	if h != nil {
		g := r.newGoal(&Frame{site: at.site}, frame.SP)
		g.cfa, g.damaged = frame.SP, true
		fit = g.routeFrom(h.position).fit
	}
	if fit == impossible || !r.restoredFrom(frame, at) {
		return 0
	}
	// Most overflows are the work of a library's routine, and little comes after one.
	call := at.site.calls
	if len(call) > 0 && at.site.module != nil {
		image := at.site.module.Image()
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
func (r *recovery) restoredFrom(frame *Frame, at position) bool {
	body := r.laidOut(at)
	return !slices.ContainsFunc(body.State.Saved, func(slot Slot) bool {
		saved, _ := r.snapshot.Pointer(slot.Address)
		if !r.convention.Preserved.Has(slot.Register) || saved == frame.State.Registers.Value(slot.Register) {
			return false
		}
		m := body.Module
		return !r.arch.PushesForRoom || m == nil || m.Image().Code().MayRestore(slot.Register, body.PC.Less(m.Bias).Place())
	})
}

// lastCalls returns the calls, the likeliest first, of frames that had a CFA, as a frame's stack and registers still show them.
func (r *recovery) lastCalls(frame *Frame, cfa uint64) []position {
	const largestFrame = 128 << 10
	floor := cfa - min(cfa, largestFrame)
	if region := r.snapshot.RegionAt(cfa); region != nil {
		floor = max(floor, region.Start)
	}
	for len(r.snapshot.Memory.View(floor)) == 0 && floor < cfa {
		floor = floor&^0xfff + 0x1000
	}
	var calls []position
	for slot, at := range r.returnAddresses(floor, cfa) {
		if size, sized := r.frameSize(at); sized && slices.Contains(r.stackPointers(slot, at), cfa-size) {
			calls = append(calls, position{at, cfa - size})
		}
	}
	// A function that pops straight into the pc leaves its last call's address in the link register.
	if stored, ok := frame.State.Registers.Get(r.arch.LR); ok {
		at := r.returnSite(stored)
		if size, sized := r.frameSize(at); sized && r.isReturnSite(at) {
			calls = append(calls, position{at, cfa - size})
		}
	}
	slices.Reverse(calls)
	return calls
}

// laidOut returns an inferred frame that knows its CFA and its slots.
func (r *recovery) laidOut(at position) Frame {
	frame := r.bareFrame(at, Inferred)
	r.fitFramePointer(&frame)
	r.apply(&frame, &at.site.rule, Inferred)
	return frame
}

func (w *Walker) isReturning(frame *Frame) bool {
	in, _ := w.arch.Decode(snapshot.Read(w.snapshot, frame.PC.Address(), cpu.MaxInstructionSize), frame.PC.Place())
	return !frame.PC.IsReturn() && in.Flow == cpu.Returns
}

// damageByLastCallee explains a wrong frame pointer in the innermost frame: the
// function that it called last restored that from a slot that was overwritten.
func (r *recovery) damageByLastCallee(frame *Frame) *Damage {
	size, _ := r.frameSize(frame.site)
	for _, at := range r.lastCalls(frame, frame.SP+size) {
		callee, _ := r.soleCallee(at.site)
		if callee == nil || r.functionOf(at.site) != r.functionOf(frame.site) {
			continue
		}
		body := r.frameWithin(callee, at.sp)
		if body == nil {
			break
		}
		for _, slot := range body.State.Saved {
			if slot.Register == frame.site.rule.CFA.Register {
				end := slot.Address + uint64(r.arch.PointerSize)
				return &Damage{Start: slot.Address, End: end, Limit: max(end, body.State.ReturnSlot), Returned: true, Callee: body}
			}
		}
	}
	return nil
}

// bodyOf returns a frame as it was before its epilogue, or nil if it is not about to return.
func (r *recovery) bodyOf(frame *Frame) *Frame {
	f := r.functionOf(frame.site)
	if f == nil || !r.isReturning(frame) {
		return nil
	}
	for _, at := range r.lastCalls(frame, frame.State.CFA) {
		if r.functionOf(at.site) == f {
			return new(r.laidOut(at))
		}
	}
	return r.frameWithin(f, frame.State.CFA)
}

// frameWithin returns a function's frame at some point in its body, or nil.
func (r *recovery) frameWithin(f *function, cfa uint64) *Frame {
	at := r.siteAt(f.at(f.entry() + (f.End-f.Start)/2&^3).Exact())
	for at = range r.callSites(f) {
		break
	}
	size, sized := r.frameSize(at)
	if !sized {
		return nil
	}
	return new(r.laidOut(position{at, cfa - size}))
}
