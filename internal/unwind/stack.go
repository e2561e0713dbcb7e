package unwind

import "iter"

// StackTop returns the end of the memory that a stack pointer is in.
func (w *Walker) StackTop(sp uint64) uint64 {
	if region := w.Snapshot.RegionAt(sp); region != nil {
		return region.End
	}
	return sp + uint64(len(w.Snapshot.Memory.View(sp)))
}

// stackWord reads a word of the stack, as it was before any damage that has been repaired.
func (w *Walker) stackWord(address uint64) (uint64, bool) {
	if word, ok := w.Repaired[address]; ok {
		return word, true
	}
	return w.Snapshot.Pointer(address)
}

// ReturnAddresses yields, from one slot up to another, each that holds what could be a return address.
func (w *Walker) ReturnAddresses(from, to uint64) iter.Seq2[uint64, *Point] {
	word := uint64(w.Arch.PointerSize)
	return func(yield func(uint64, *Point) bool) {
		for slot := (from + word - 1) &^ (word - 1); slot < to; slot += word {
			stored, ok := w.stackWord(slot)
			if !ok {
				return
			}
			if at := w.ReturnPoint(stored); (at.Method != "" || at.Root) && at.MayBeReturnedTo() && !yield(slot, at) {
				return
			}
		}
	}
}
