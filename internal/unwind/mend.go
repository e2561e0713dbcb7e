package unwind

import "github.com/backtrail/backtrail/internal/snapshot/opencalls"

// mend puts back the return addresses, from some damage upwards, that the tracing
// runtime kept a copy of, and widens the damage over them. It reports whether there were any.
func (r *recovery) mend(damage *Damage) bool {
	recorded := opencalls.Of(r.snapshot, r.thread)
	if last := recorded.Returned; last != nil && last.Slot == damage.Start {
		recorded.Open = append(recorded.Open, *last)
	}
	r.mended = map[uint64]uint64{}
	for _, call := range recorded.Open {
		want := call.Return
		stored, ok := r.snapshot.Pointer(call.Slot)
		if ok && call.Slot >= damage.Start && r.returnSite(stored) != r.returnSite(want) {
			r.mended[call.Slot] = want
			damage.End = max(damage.End, call.Slot+uint64(r.arch.PointerSize))
		}
	}
	if len(r.mended) > 0 {
		clear(r.chains)
	}
	return len(r.mended) > 0
}

// stackWord reads a word of the stack, as it was before any damage that has been mended.
func (w *Walker) stackWord(address uint64) (uint64, bool) {
	if word, ok := w.mended[address]; ok {
		return word, true
	}
	return w.snapshot.Pointer(address)
}
