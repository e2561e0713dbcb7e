package unwind

import (
	"iter"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// head is a word on the stack that may be the innermost return address to have survived.
type head struct {
	position
	slot  uint64
	chain chain
	route *route
}

// returnAddresses yields, from one slot up to another, each that holds what could be a return address.
func (w *Walker) returnAddresses(from, to uint64) iter.Seq2[uint64, *site] {
	word := uint64(w.arch.PointerSize)
	return func(yield func(uint64, *site) bool) {
		for slot := (from + word - 1) &^ (word - 1); slot < to; slot += word {
			stored, ok := w.stackWord(slot)
			if !ok {
				return
			}
			if at := w.returnSite(stored); at.method != "" || at.root {
				if w.isReturnSite(at) && !yield(slot, at) {
					return
				}
			}
		}
	}
}

// stackPointers returns what a frame's stack pointer may be, given the slot in
// which its callee kept the return address. On x86 the call put it there; on ARM
// the callee did, wherever it liked.
func (w *Walker) stackPointers(slot uint64, at *site) []uint64 {
	word := uint64(w.arch.PointerSize)
	if w.arch.LR == cpu.None {
		return []uint64{slot + word}
	}
	var pointers []uint64
	offsets, all := w.returnOffsets(at)
	for _, offset := range offsets {
		pointers = append(pointers, slot-uint64(offset))
	}
	if all {
		return pointers
	}
	if w.arch == cpu.ARM {
		// Only a variadic function, or an APCS frame, pushes anything above it.
		return append(pointers, slot+word, slot+2*word, slot+3*word, slot+4*word, slot+5*word)
	}
	record, hasRecord := at.rule.Find(w.arch.FP)
	if size, sized := w.frameSize(at); hasRecord && sized {
		fp, _ := w.snapshot.Pointer(slot - word)
		if sp := fp - uint64(record.Offset) - size; sp > slot {
			pointers = append(pointers, sp)
		}
		return pointers
	}
	const likelyFrame = 512
	for sp := slot&^15 + 16; sp < slot+likelyFrame; sp += 16 {
		pointers = append(pointers, sp)
	}
	return pointers
}

// returnOffsets returns where, from their CFA, the functions that a site calls keep
// their return address, and whether those are all the functions that it may call.
func (w *Walker) returnOffsets(at *site) (offsets []int64, all bool) {
	callee := w.targetsOf(at)[0].function
	if callee == nil {
		return nil, false
	}
	kin := w.familyOf(callee)
	for _, member := range kin.members {
		for inner := range w.callSites(member) {
			saved, ok := inner.rule.Find(inner.rule.ReturnAddress)
			if ok && saved.How == rule.AtOffset && !slices.Contains(offsets, saved.Offset) {
				offsets = append(offsets, saved.Offset)
			}
		}
	}
	return offsets, !kin.open
}

// callSites yields the return site of each call in a function.
func (w *Walker) callSites(f *function) iter.Seq[*site] {
	return func(yield func(*site) bool) {
		for _, call := range f.calls() {
			if !call.Jump && !yield(w.siteAt(cpu.Return(f.module.Bias+call.Return), f.thumb)) {
				return
			}
		}
	}
}

// heads yields, going up the stack between two slots, each return address whose
// chain holds and whose call could have led to the goal.
func (r *recovery) heads(from, to uint64, goal *goal) iter.Seq[*head] {
	return func(yield func(*head) bool) {
		for slot, at := range r.returnAddresses(from, to) {
			for _, sp := range r.stackPointers(slot, at) {
				h := &head{position: position{at, sp}, slot: slot}
				if sp < goal.cfa || !goal.admits(at) {
					continue
				}
				if h.chain = r.verify(r.bareFrame(h.position, Recovered)); h.chain.end == Damaged {
					continue
				}
				if h.route = goal.routeFrom(h.position); h.route.fit == impossible {
					continue
				}
				if !yield(h) {
					return
				}
				break
			}
		}
	}
}

// standing says how much a head is believed. Any standing beats all lower ones.
func (h *head) standing() int {
	switch {
	case h.chain.steps == 0 && h.route.fit != exact:
		// A bare word has passed no test but one, and the stack is full of stale copies.
		if h.chain.end == Complete {
			return 1
		}
		return 0
	case h.chain.end != Complete && h.chain.proofs < 2 && h.route.fit != exact:
		return 2
	case h.route.fit != exact:
		return 3
	}
	return 4
}

// bestHead returns the innermost frame between two slots that the evidence supports, or nil.
//
// Stale return addresses lie in the uninitialized variables of live frames, so a
// chain that starts with one soon joins the true chain. All chains thus form a
// tree, and the search ends once the lowest good one has been proved for a way up.
func (r *recovery) bestHead(from, to uint64, goal *goal) *head {
	var best *head
	for h := range r.heads(from, to, goal) {
		switch {
		case h.standing() == 0:
		case best == nil:
			best = h
		case best.standing() > 2 && h.slot > r.settledAt(best):
			return best
		case r.passesThrough(best, h.position):
			if best.chain.next == h.position && best.chain.first != certain && h.standing() > best.standing() {
				best = h
			}
		case goal.damaged && best.standing() > 2 && !r.mayReach(h, best.slot):
		case h.standing() > best.standing(), h.standing() == 2 && best.standing() == 2:
			best = h
		case h.standing() == best.standing():
			best = r.sharedHead(best, h, goal)
		}
	}
	return best
}

// mayReach reports whether the frame of a head's callee can reach down past an
// intact slot. If it cannot, the callee's own return address would have survived too.
func (w *Walker) mayReach(h *head, slot uint64) bool {
	for _, to := range w.targetsOf(h.site) {
		if to.function == nil || w.familyOf(to.function).open {
			return true
		}
		for _, member := range w.familyOf(to.function).members {
			for inner := range w.callSites(member) {
				size, sized := w.frameSize(inner)
				lowest := h.sp - size - uint64(w.arch.PointerSize)
				if w.arch.LR != cpu.None {
					offsets, all := w.returnOffsets(inner)
					sized = sized && all
					lowest = h.sp - size + uint64(slices.Min(append(offsets, 0)))
				}
				if !sized || lowest < slot {
					return true
				}
			}
		}
	}
	return false
}

// settledAt returns the address above which no rival can challenge a head.
func (r *recovery) settledAt(h *head) uint64 {
	const (
		proofsNeeded = 2
		mostSteps    = 8
	)
	at, c := h.position, h.chain
	for steps := 0; c.steps > 0 && h.chain.proofs-c.proofs < proofsNeeded && steps < mostSteps; steps++ {
		at, c = c.next, r.chains[c.next]
	}
	if c.steps == 0 {
		return r.stackTop(at.sp)
	}
	return at.sp
}

func (r *recovery) passesThrough(h *head, through position) bool {
	at := h.position
	for r.chains[at].steps > 0 && at.sp < through.sp {
		at = r.chains[at].next
	}
	return at == through
}

// sharedHead returns the innermost frame that two chains have in common. Chains
// that never meet cannot both be at the top of the stack, so it takes the higher.
func (r *recovery) sharedHead(low, high *head, goal *goal) *head {
	a, b := low.position, high.position
	for a != b {
		if a.sp > b.sp {
			a, b = b, a
		}
		if r.chains[a].steps == 0 {
			return high
		}
		a = r.chains[a].next
	}
	return &head{position: a, slot: low.slot, chain: r.chains[a], route: goal.routeFrom(a).vague()}
}
