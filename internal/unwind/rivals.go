package unwind

import (
	"slices"
)

// standing is how much a head is believed on its own.
type standing int

const (
	// unfounded is a bare word that leads into code which cannot be read.
	unfounded standing = iota
	// bareRoot is a return address into a thread's root, of which a stack may hold copies.
	bareRoot
	// unfinished is a short chain that ends in code which cannot be read.
	unfinished
	// verified is a chain that reaches the root, or is proved over several steps.
	verified
)

func (h *head) standing() standing {
	switch {
	case h.route.fit == exact, h.chain.proofs >= 2, h.chain.steps > 0 && h.chain.end == Complete:
		return verified
	case h.chain.steps > 0:
		return unfinished
	case h.chain.end == Complete:
		return bareRoot
	}
	return unfounded
}

// bestHead returns the innermost frame between two slots that the evidence supports, or nil.
func (r *recovery) bestHead(from, to uint64, goal *goal) *head {
	h := r.lowestGoodHead(from, to, goal)
	if h == nil || h.route.fit == exact {
		return h
	}
	// A head inside the frames of the goal's only callers is stale, if those lead exactly to another.
	callers, last := goal.climb(to)
	if !r.isStaleAmong(h, callers) {
		return h
	}
	for higher := range r.heads(h.slot, min(to, last.cfa), goal) {
		if higher.standing() == verified && !r.isStaleAmong(higher, callers) {
			if _, lost := goal.fillGap(higher); lost == 0 {
				return higher
			}
		}
	}
	return h
}

// isStaleAmong reports whether a head lies among some frames without being one of them.
func (w *Walker) isStaleAmong(h *head, frames []Frame) bool {
	return slices.ContainsFunc(frames, func(f Frame) bool {
		same := h.sp == f.SP && (h.site == f.site || f.Entry && w.functionOf(h.site) == w.functionOf(f.site))
		return f.SP <= h.sp && h.sp < f.State.CFA && !same
	})
}

// lowestGoodHead judges heads by their chains.
//
// Stale return addresses lie in the uninitialized variables of live frames, so a
// chain that starts with one soon joins the true chain. All chains thus form a
// tree, and the search ends once the lowest good one has been proved for a way up.
func (r *recovery) lowestGoodHead(from, to uint64, goal *goal) *head {
	var best *head
	for h := range r.heads(from, to, goal) {
		switch {
		case h.standing() == unfounded:
		case best == nil:
			best = h
		case best.standing() != unfinished && h.slot > r.settledAt(best):
			return best
		case r.passesThrough(best, h.position):
			// A frame that only a pointer can have called may be an earlier callee's.
			if best.chain.next == h.position && best.chain.first != certain && best.route.fit != exact && h.route.isProof() {
				best = h
			}
		case h.standing() < best.standing():
		case best.standing() < verified && !r.areSiblings(best, h):
			best = h
		default:
			best = r.weigh(best, h, goal)
		}
	}
	return best
}

// areSiblings reports whether two heads claim the same caller, so that one must be stale.
func (r *recovery) areSiblings(a, b *head) bool {
	return a.chain.steps > 0 && b.chain.steps > 0 && a.chain.next == b.chain.next
}

// weigh settles between two good heads, by what each explains that the other
// does not. If that is about even, only the frames that they share are believed.
func (r *recovery) weigh(low, high *head, goal *goal) *head {
	const clearLead = 2
	shared, meet := r.meeting(low.position, high.position)
	if !meet {
		// Only one of them can end at the top of the stack.
		if low.chain.end == Complete && high.chain.end != Complete || low.chain.end != Complete && high.slot > r.endOf(low) {
			return low
		}
		return high
	}
	evidence := func(h *head) int32 {
		sum := h.chain.steps - r.chains[shared].steps + h.chain.proofs - r.chains[shared].proofs
		if h.route.isProof() {
			sum += clearLead
		}
		return sum
	}
	switch lead := evidence(low) - evidence(high); {
	case lead <= -clearLead || shared == low.position:
		return high
	case lead >= clearLead || goal.damaged && !r.mayReach(high, low.slot):
		return low
	}
	return &head{position: shared, slot: high.slot, chain: r.chains[shared], route: &route{fit: open, others: true}, disputed: true}
}

// meeting returns the innermost frame that two chains have in common.
func (r *recovery) meeting(a, b position) (position, bool) {
	for a != b {
		if a.sp > b.sp {
			a, b = b, a
		}
		if r.chains[a].steps == 0 {
			return position{}, false
		}
		a = r.chains[a].next
	}
	return a, true
}

// endOf returns the stack pointer of the last frame of a head's chain.
func (r *recovery) endOf(h *head) uint64 {
	at := h.position
	for r.chains[at].steps > 0 {
		at = r.chains[at].next
	}
	return at.sp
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
				if !w.arch.CallPushes() {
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
		rootReach    = 8 << 10
	)
	at, c := h.position, h.chain
	for steps := 0; c.steps > 0 && h.chain.proofs-c.proofs < proofsNeeded && steps < mostSteps; steps++ {
		at, c = c.next, r.chains[c.next]
	}
	switch {
	case c.steps > 0:
		return at.sp
	case c.end == Complete:
		// Further up may be another stack, as it is where coroutines get theirs from malloc.
		return at.sp + rootReach
	}
	return r.stackTop(at.sp)
}

func (r *recovery) passesThrough(h *head, through position) bool {
	at := h.position
	for r.chains[at].steps > 0 && at.sp < through.sp {
		at = r.chains[at].next
	}
	return at == through
}
