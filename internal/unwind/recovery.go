package unwind

import (
	"github.com/backtrail/backtrail/internal/snapshot"
)

// recovery is the careful walk of one thread. Where a step fails, it searches
// further up for a chain of return addresses in which every call leads to the
// frame below, and which reaches the thread's root.
type recovery struct {
	*Walker
	thread *snapshot.Thread
	chains map[position]chain
	// past is set once the walk has crossed a gap, and pastUnknown if it has met code that nothing describes.
	past, pastUnknown bool
	// guesses and nesting count the work of guessFramePointer.
	guesses, nesting int
}

func newRecovery(w *Walker, thread *snapshot.Thread) *recovery {
	return &recovery{Walker: w, thread: thread, chains: map[position]chain{}}
}

// step is a stepper.
func (r *recovery) step(frame *Frame) (caller Frame, between []Frame, end End) {
	if frame.site.root {
		return Frame{}, nil, Complete
	}
	r.doubtGeneratedCode(frame)
	r.takeSecondOpinion(frame)
	switch {
	case frame.site.method == "":
		r.pastUnknown = true
		caller, between, end = r.pastUnknownCode(frame)
	case !frame.site.code && r.returnedThere(frame):
		caller, between, end = r.pastWildReturn(frame)
	default:
		caller, between, end = r.pastAnyDamage(frame)
	}
	if end == "" && r.past && caller.FoundBy != Signal && caller.FoundBy != Inferred {
		caller.FoundBy = Recovered
	}
	return caller, between, end
}

// pastAnyDamage steps from a frame that has a rule.
func (r *recovery) pastAnyDamage(frame *Frame) (Frame, []Frame, End) {
	if r.isReturning(frame) && len(r.snapshot.Memory.View(frame.SP)) == 0 && r.whyUnreadable(frame, frame.SP) == Damaged {
		// Its epilogue took the stack pointer from a slot that was overwritten, so there is nowhere to search from.
		frame.Damage = &Damage{Returned: true}
		return Frame{}, nil, Damaged
	}
	if frame.FoundBy == Context && !r.fitFramePointer(frame) {
		frame.Damage, r.past = r.damageByLastCallee(frame), true
	}
	caller, _, end := r.checkedCaller(frame)
	if unloaded, ok := r.unloadedCaller(frame, &caller); ok {
		return unloaded, nil, ""
	}
	if end == Damaged && caller.site != nil && r.isReturnSite(caller.site) {
		if above := r.verify(caller); r.isSound(&caller, possible) && !r.isRefuted(caller.site, frame.site, above.first) {
			end = ""
		}
	}
	word := uint64(r.arch.PointerSize)
	if end == "" {
		if register := caller.site.rule.CFA.Register; !r.fitFramePointer(&caller) {
			for _, slot := range frame.State.Saved {
				if slot.Register == register {
					frame.Damage, r.past = &Damage{Start: slot.Address, End: slot.Address + word, Limit: frame.State.ReturnSlot}, true
				}
			}
		}
		return caller, nil, ""
	}
	if end == Unreadable || end == Complete {
		return caller, nil, end
	}
	g := r.newGoal(frame, frame.SP)
	// A rule that was read from the instructions may itself be what is wrong.
	g.damaged = frame.site.method == CFI || frame.site.method == Prologue && frame.site.checkable && end == Damaged
	if _, sized := r.frameSize(frame.site); sized && g.damaged {
		g.cfa, g.floor = frame.State.CFA, frame.State.CFA
	} else if _, known := frame.State.Registers.Get(r.framePointer(frame)); !sized && !known && r.pastUnknown {
		// Its frame pointer was lost in the unknown code, and not to damage.
		g.damaged = false
	}
	if slot := frame.State.ReturnSlot; g.cfa != 0 && slot != 0 {
		frame.Damage = &Damage{Start: slot, End: slot + word, Body: r.bodyOf(frame)}
	} else if g.damaged {
		frame.Damage = &Damage{Start: frame.SP, End: frame.SP}
		frame.State.CFA, frame.State.ReturnSlot, frame.State.Saved = 0, 0, nil
	}
	h := r.headAbove(frame.Damage, g)
	if h == nil && r.mayStartCoroutine(frame) {
		frame.Damage = nil
		return Frame{}, nil, NoUnwindInfo
	}
	return r.cross(g, frame.Damage, h)
}

// headAbove returns the best head above a goal, or nil. The damage may be nil.
func (r *recovery) headAbove(damage *Damage, g *goal) *head {
	from := g.floor
	if damage != nil && r.mend(damage) {
		from = damage.Start
	}
	return r.bestHead(from, r.stackTop(g.floor), g)
}

// pastUnknownCode steps from code that nothing describes. Its frame pointer may
// really be an outer frame's, so a chain that starts below that record comes first.
func (r *recovery) pastUnknownCode(frame *Frame) (Frame, []Frame, End) {
	if caller, ok := r.leafCaller(frame); ok && r.linkOf(caller.site, frame.site) == certain {
		return caller, nil, ""
	}
	g, top := r.newGoal(frame, frame.SP), r.stackTop(frame.SP)
	caller, strength, end := r.checkedCaller(frame)
	if end == Complete {
		return caller, nil, end
	}
	if end == "" && (frame.FoundBy == FramePointer || r.isSound(&caller, strength) || r.isChainOfRecords(&caller)) {
		h := r.bestHead(g.floor, frame.State.ReturnSlot, g)
		if h == nil || !r.passesThrough(h, positionOf(&caller)) || !r.mayOwnRecord(h, positionOf(&caller)) {
			return caller, nil, ""
		}
		top = frame.State.ReturnSlot
	}
	*frame.State = State{Registers: frame.State.Registers}
	if caller, ok := r.leafCaller(frame); ok {
		return caller, nil, ""
	}
	caller, between, end := r.cross(g, nil, r.bestHead(g.floor, top, g))
	if linked := r.linkedCaller(frame); end == "" && linked != nil && r.functionOf(linked) == r.functionOf(caller.site) {
		// The stack may show an earlier call of that function, but the register has its last.
		lost := caller.LostBytes
		caller = r.bareFrame(position{linked, caller.SP}, Recovered)
		caller.LostBytes = lost
	}
	return caller, between, end
}

// linkedCaller returns the site in the link register, if its call leads into a frame's unknown code, or else nil.
func (r *recovery) linkedCaller(frame *Frame) *site {
	stored, ok := frame.State.Registers.Get(r.arch.LR)
	if at := r.returnSite(stored); ok && !frame.PC.IsReturn() && at.method != "" && r.linkOf(at, frame.site) != broken {
		return at
	}
	return nil
}

// isChainOfRecords reports whether frame pointers lead on from a frame too far for chance.
// Code that keeps none may use the register for a table that holds a pointer or two to code.
func (r *recovery) isChainOfRecords(frame *Frame) bool {
	c := r.verify(*frame)
	return c.end != Damaged && c.steps > 0 && (c.steps > 1 || r.snapshot.Windows || frame.site.checkable || c.next.site.checkable)
}

// mayOwnRecord reports whether the frame of a head's chain that returns to a caller
// can have made the frame record that led there. Stale return addresses that happen
// to lie a frame's size below the record do not.
func (r *recovery) mayOwnRecord(h *head, caller position) bool {
	owner := h.position
	for owner != caller && r.chains[owner].next != caller {
		owner = r.chains[owner].next
	}
	if owner == caller || !owner.site.checkable || owner.site.method == FramePointer || caller.site.checkable {
		return true
	}
	_, savesFramePointer := owner.site.rule.Find(r.arch.FP)
	return savesFramePointer || !r.arch.CallPushes()
}

// leafCaller returns the caller in the link register, if its chain holds from where the stack pointer is.
func (r *recovery) leafCaller(frame *Frame) (Frame, bool) {
	at := r.linkedCaller(frame)
	if at == nil {
		return Frame{}, false
	}
	caller := r.bareFrame(position{at, frame.SP}, Recovered)
	return caller, r.isSound(&caller, possible)
}

func (r *recovery) newGoal(frame *Frame, floor uint64) *goal {
	return &goal{Walker: r.Walker, site: frame.site, floor: floor, routes: map[routeKey]*route{}}
}

// cross returns the frames on the far side of a gap. The head, and the damage, may be nil.
func (r *recovery) cross(g *goal, damage *Damage, h *head) (Frame, []Frame, End) {
	between, lost := g.fillGap(h)
	if damage != nil {
		r.bound(damage, h, between)
	}
	switch {
	case h != nil:
	case g.damaged:
		return Frame{}, between, Damaged
	case len(r.snapshot.Memory.View(g.floor)) == 0:
		return Frame{}, nil, Unreadable
	default:
		return Frame{}, nil, NoUnwindInfo
	}
	r.past = true
	caller := r.bareFrame(h.position, Recovered)
	if _, mended := r.mended[h.slot]; mended {
		caller.FoundBy = Inferred
	}
	caller.LostBytes = lost
	return caller, between, ""
}

// bound sets how far the damage surely reaches, and how far it may.
func (r *recovery) bound(damage *Damage, h *head, inferred []Frame) {
	for _, frame := range inferred {
		// Its return address, which on x86 is just below its CFA, would otherwise have been the head.
		if r.arch.CallPushes() && h != nil && frame.State.CFA < h.sp {
			damage.End = max(damage.End, frame.State.CFA)
		}
	}
	if damage.Limit = r.stackTop(damage.Start); h != nil && h.slot >= damage.End {
		damage.Limit = h.slot
	}
}
