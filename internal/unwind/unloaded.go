package unwind

import (
	"bytes"

	"github.com/backtrail/backtrail/internal/snapshot"
)

// wasUnloaded reports whether an address that came from a slot is that of code which has
// gone, and not what a write left that ran up to the slot and stopped inside it.
func (w *Walker) wasUnloaded(address, slot uint64) bool {
	if !w.snapshot.Vacated(address) {
		return false
	}
	word := w.arch.PointerSize
	below, _ := w.snapshot.Pointer(slot - uint64(word))
	// A saved register may hold an address that happens to read as text.
	if below != address && (w.snapshot.RegionAt(below) != nil || w.snapshot.Vacated(below)) {
		return true
	}
	return bytes.ContainsFunc(snapshot.Read(w.snapshot, slot-uint64(word), word), func(r rune) bool { return r < ' ' || r > '~' })
}

// unloadedCaller turns a caller whose return address is in no code into a frame of
// unknown code, if that code was unloaded while the call was in progress.
func (w *Walker) unloadedCaller(callee, caller *Frame) (Frame, bool) {
	slot := callee.State.ReturnSlot
	stored, ok := w.snapshot.Pointer(slot)
	place := w.placeOf(stored)
	address := place.Address
	if !ok || caller.site != nowhere || !w.wasUnloaded(address, slot) {
		return Frame{}, false
	}
	return w.newFrame(&site{pc: place.Return()}, caller.State, caller.FoundBy), true
}
