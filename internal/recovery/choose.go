package recovery

import (
	"slices"

	"github.com/backtrail/backtrail/internal/unwind"
)

// credibility is how much a candidate is believed on its own.
type credibility int

const (
	// unfounded is a bare word that leads into code which cannot be read.
	unfounded credibility = iota
	// bareRoot is a return address into a thread's root, of which a stack may hold copies.
	bareRoot
	// unfinished is a short chain that ends in code which cannot be read.
	unfinished
	// verified is a chain that reaches the root, or is proved over several steps.
	verified
)

// enoughProofs is how many certain steps set a chain apart from chance. A
// function that has returned leaves one behind it, if its callee's slot is untouched.
const enoughProofs = 2

func (c *candidate) credibility() credibility {
	switch {
	case c.paths.fit == exact, c.chain.proofs >= enoughProofs, c.chain.steps > 0 && c.chain.end == unwind.Complete:
		return verified
	case c.chain.steps > 0:
		return unfinished
	case c.chain.end == unwind.Complete:
		return bareRoot
	}
	return unfounded
}

// bestCandidate returns the innermost frame between two slots that the evidence supports, or nil.
func (r *recovery) bestCandidate(from, to uint64, g *gap) *candidate {
	c := r.lowestGoodCandidate(from, to, g)
	if c == nil || c.paths.fit == exact {
		return c
	}
	// Where each function has only one caller, the frames above the gap are known without the stack.
	// A candidate inside one of those frames is stale, if they end exactly where a higher candidate begins.
	callers, rest := g.soleCallers(to)
	if !r.isStaleAmong(c, callers) {
		return c
	}
	for higher := range r.candidates(c.slot, min(to, rest.cfa), g) {
		if higher.credibility() == verified && !r.isStaleAmong(higher, callers) {
			if _, lost := g.fill(higher); lost == 0 {
				return higher
			}
		}
	}
	return c
}

// isStaleAmong reports whether a candidate lies among some frames without being one of them.
func (r *recovery) isStaleAmong(c *candidate, frames []unwind.Frame) bool {
	return slices.ContainsFunc(frames, func(f unwind.Frame) bool {
		same := c.sp == f.SP && (c.point == f.Point || f.Entry && r.FunctionOf(c.point) == r.FunctionOf(f.Point))
		return f.SP <= c.sp && c.sp < f.State.CFA && !same
	})
}

// lowestGoodCandidate judges candidates by their chains.
//
// Stale return addresses lie in the uninitialized variables of live frames, so a
// chain that starts with one soon joins the true chain. All chains thus form a
// tree, and the search ends once the lowest good one has been proved for a way up.
func (r *recovery) lowestGoodCandidate(from, to uint64, g *gap) *candidate {
	var best *candidate
	for c := range r.candidates(from, to, g) {
		switch {
		case c.credibility() == unfounded:
		case best == nil:
			best = c
		case best.credibility() != unfinished && c.slot > r.unchallengedAbove(best):
			return best
		case r.passesThrough(best, c.frameID):
			// A frame that only a pointer can have called may be an earlier callee's.
			if best.chain.next == c.frameID && best.chain.first != unwind.Certain && best.paths.fit != exact && c.paths.isProof() {
				best = c
			}
		case c.credibility() < best.credibility(), !g.damaged && r.isEarlierCall(c, best):
		case best.credibility() < verified && !haveSameCaller(best, c):
			best = c
		default:
			best = r.weigh(best, c, g)
		}
	}
	return best
}

// isEarlierCall reports whether a candidate is a frame on another's chain, but at a different call. Where a callee fills
// the top of its frame, with the return address or what lies above that, only the copy on the chain can be the latest.
func (r *recovery) isEarlierCall(c, lower *candidate) bool {
	if !r.Arch.ReturnsByLink || r.Arch.RecordAtBottom || lower.chain.first != unwind.Certain {
		return false
	}
	sp, found := r.placeOnChain(c.point, lower)
	return found && sp > c.slot && sp > lower.sp
}

// haveSameCaller reports whether two candidates claim the same caller, so that one must be stale.
func haveSameCaller(a, b *candidate) bool {
	return a.chain.steps > 0 && b.chain.steps > 0 && a.chain.next == b.chain.next
}

// weigh settles between two good candidates, by what each explains that the other
// does not. If that is about even, only the frames that they share are believed.
func (r *recovery) weigh(low, high *candidate, g *gap) *candidate {
	// A step counts one, and one more if it is certain: so a clear lead is one certain step.
	const clearLead = 2
	shared, meet := r.meeting(low.frameID, high.frameID)
	if !meet {
		// Only one of them can end at the top of the stack.
		lowEnds := low.chain.end == unwind.Complete
		if lowEnds && high.chain.end != unwind.Complete || !lowEnds && high.slot > r.lastOf(low).sp {
			return low
		}
		return high
	}
	evidence := func(c *candidate) int32 {
		sum := c.chain.steps - r.chains.of(shared).steps + c.chain.proofs - r.chains.of(shared).proofs
		if c.paths.isProof() {
			sum += clearLead
		}
		return sum
	}
	switch lead := evidence(low) - evidence(high); {
	case lead <= -clearLead || shared == low.frameID:
		return high
	case lead >= clearLead || g.damaged && !r.calleeMayCover(high, low.slot):
		return low
	}
	return &candidate{frameID: shared, slot: high.slot, chain: r.chains.of(shared), paths: unknownPaths(), disputed: true}
}

// calleeMayCover reports whether the frame of a candidate's callee can reach down past an
// intact slot. If it cannot, the callee's own return address would have survived too.
func (r *recovery) calleeMayCover(c *candidate, slot uint64) bool {
	for _, to := range r.TargetsOf(c.point) {
		if r.Graph.MayLeadAnywhere(to) {
			return true
		}
		for inner := range r.callsIn(r.Graph.TailGroup(to.Function).Members...) {
			size, sized := r.FrameSize(inner)
			lowest := c.sp - size - r.word
			if !r.Arch.CallPushes() {
				offsets, all := r.returnOffsets(inner)
				sized = sized && all
				lowest = c.sp - size + uint64(slices.Min(append(offsets, 0)))
			}
			if !sized || lowest < slot {
				return true
			}
		}
	}
	return false
}

// unchallengedAbove returns the address above which no other candidate can displace one.
func (r *recovery) unchallengedAbove(c *candidate) uint64 {
	const (
		// mostSteps ends the wait for proofs in code that makes all its calls through pointers.
		mostSteps = 8
		// rootReach is how far above a copy of the root's return address the real one may be.
		rootReach = 8 << 10
	)
	at, rest := c.frameID, c.chain
	for steps := 0; rest.steps > 0 && c.chain.proofs-rest.proofs < enoughProofs && steps < mostSteps; steps++ {
		at, rest = rest.next, r.chains.of(rest.next)
	}
	switch {
	case rest.steps > 0:
		return at.sp
	case rest.end == unwind.Complete:
		// Further up may be another stack, as it is where coroutines get theirs from malloc.
		return at.sp + rootReach
	}
	return r.StackTop(at.sp)
}
