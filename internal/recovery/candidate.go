package recovery

import (
	"iter"
	"slices"

	"github.com/backtrail/backtrail/internal/callgraph"
	"github.com/backtrail/backtrail/internal/unwind"
)

// candidate is a word on the stack that may be the innermost return address to have survived.
type candidate struct {
	frameID
	slot  uint64
	chain chain
	paths *paths
	// disputed marks the frame at which two chains that are as good as each other meet.
	disputed bool
	// unplaced marks a frame that would fit as well with a higher stack pointer.
	unplaced bool
}

// candidates yields, going up the stack between two slots, each return address whose
// chain holds and whose call could have led to the frame below a gap.
func (r *recovery) candidates(from, to uint64, g *gap) iter.Seq[*candidate] {
	return func(yield func(*candidate) bool) {
		for slot, at := range r.ReturnAddresses(from, to) {
			if c := r.candidateAt(slot, at, g); c != nil && !yield(c) {
				return
			}
		}
	}
}

// candidateAt returns the candidate that a return address makes with the likeliest stack pointer, or nil.
func (r *recovery) candidateAt(slot uint64, at *unwind.Point, g *gap) (best *candidate) {
	for _, sp := range r.stackPointers(slot, at) {
		c := &candidate{frameID: frameID{at, sp}, slot: slot}
		if sp < g.cfa || !g.admits(at) || r.hasLostGlobalPointer(c) {
			continue
		}
		if c.chain = r.verify(r.bareFrame(c.frameID, unwind.Recovered)); c.chain.end == unwind.Damaged {
			continue
		}
		if c.paths = g.pathsFrom(c.frameID); c.paths.fit == impossible || r.restsOnGuess(c) || r.mayBeFunctionPointer(c) {
			continue
		}
		if g.hasLostFramePointer(c) {
			continue
		}
		if g.mayHaveReturnedToLoader(c) || g.mayHaveReturned(c) {
			return nil
		}
		// Any pointer into a library that is missing passes for a return address, so one step into that settles nothing.
		if g.damaged || c.chain.steps == 0 || c.chain.next.point.Checkable {
			return c
		}
		if best == nil {
			best = c
		} else {
			best.unplaced = true
		}
	}
	return best
}

// restsOnGuess reports whether nothing ties a candidate to its chain. A frame of no fixed
// size can be stretched to end at any call through a pointer, however stale it is.
func (r *recovery) restsOnGuess(c *candidate) bool {
	_, sized := r.FrameSize(c.point)
	return !sized && c.point.Checkable && !c.point.Trampoline && c.chain.first == unwind.Possible && c.paths.fit != exact
}

// mayBeFunctionPointer reports whether a candidate is also the start of a function. It follows
// a call all the same, if the function before that one ends in a call that never returns.
// Where calls push, the one slot that such a function's frame leaves for it is test enough.
func (r *recovery) mayBeFunctionPointer(c *candidate) bool {
	m := c.point.Module
	if m == nil || r.Arch.CallPushes() || !c.point.PC.IsReturn() || c.paths.fit == exact {
		return false
	}
	address := c.point.PC.Address() - m.Bias
	start, _, ok := m.Image().Extent(address)
	return ok && start == address && m.Image().Code().AddressTaken(address)
}

// stackPointers returns what a frame's stack pointer may be, given the slot that holds the address
// at which it resumes. Unless the call pushed that, the callee put it wherever it liked.
func (r *recovery) stackPointers(slot uint64, at *unwind.Point) []uint64 {
	if r.Arch.CallPushes() {
		return []uint64{slot + r.word}
	}
	var pointers []uint64
	offsets, all := r.returnOffsets(at)
	for _, offset := range offsets {
		pointers = append(pointers, slot-uint64(offset))
	}
	if all {
		return pointers
	}
	if !r.Arch.RecordAtBottom {
		for above := range r.Arch.WordsAboveReturn + 1 {
			if sp := slot + r.word + above*r.word; !r.Arch.AlwaysAligns || sp%uint64(r.Arch.StackAlignment) == 0 {
				pointers = append(pointers, sp)
			}
		}
		return pointers
	}
	record, hasRecord := at.Rule.Find(r.Arch.FP)
	if size, sized := r.FrameSize(at); hasRecord && sized {
		fp, _ := r.Snapshot.Pointer(slot - r.word)
		if sp := fp - uint64(record.Offset) - size; sp > slot {
			pointers = append(pointers, sp)
		}
		return pointers
	}
	// This is the largest frame that AArch64 can open with the one instruction that saves its record.
	const likelyFrame = 512
	alignment := uint64(r.Arch.StackAlignment)
	for sp := slot&^(alignment-1) + alignment; sp < slot+likelyFrame; sp += alignment {
		pointers = append(pointers, sp)
	}
	return pointers
}

// returnOffsets returns where, from their CFA, the functions that a point calls keep
// their return address, and whether those are all the functions that it may call.
func (r *recovery) returnOffsets(at *unwind.Point) (offsets []int64, all bool) {
	callee := r.TargetsOf(at)[0].Function
	if callee == nil {
		return nil, false
	}
	group := r.Graph.TailGroup(callee)
	for inner := range r.callsIn(group.Members...) {
		if offset, ok := inner.Rule.ReturnOffset(); ok && !slices.Contains(offsets, offset) {
			offsets = append(offsets, offset)
		}
	}
	return offsets, !group.Open
}

// callsIn yields the point that each call in some functions returns to.
func (r *recovery) callsIn(functions ...*callgraph.Function) iter.Seq[*unwind.Point] {
	return func(yield func(*unwind.Point) bool) {
		for _, f := range functions {
			for _, call := range f.Branches() {
				if !call.Jump && !yield(r.PointAt(f.Place(call.Return).Return())) {
					return
				}
			}
		}
	}
}
