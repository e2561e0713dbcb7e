package unwind

import (
	"iter"
	"slices"

	"github.com/backtrail/backtrail/internal/format/rule"
)

// head is a word on the stack that may be the innermost return address to have survived.
type head struct {
	position
	slot  uint64
	chain chain
	route *route
	// disputed marks the frame at which two chains that are as good as each other meet.
	disputed bool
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
	if w.arch.CallPushes() {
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
	if !w.arch.RecordAtBottom {
		// Only a variadic function, or an APCS frame, pushes anything above it: the argument registers at most.
		for above := range uint64(len(w.convention.Arguments)) + 1 {
			pointers = append(pointers, slot+word+above*word)
		}
		return pointers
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
			if !call.Jump && !yield(w.siteAt(f.at(f.module.Bias+call.Return).Return())) {
				return
			}
		}
	}
}

// restsOnGuess reports whether nothing ties a head to its chain. A frame of no fixed
// size can be stretched to end at any call through a pointer, however stale it is.
func (w *Walker) restsOnGuess(h *head) bool {
	_, sized := w.frameSize(h.site)
	return !sized && h.site.checkable && !h.site.trampoline && h.chain.first == possible && h.route.fit != exact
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
				if h.route = goal.routeFrom(h.position); h.route.fit == impossible || r.restsOnGuess(h) {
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
