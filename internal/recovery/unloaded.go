package recovery

import (
	"bytes"

	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// wasUnloaded reports whether an address that came from a slot is that of code which has
// gone, and not what a write left that ran up to the slot and stopped inside it.
func (r *recovery) wasUnloaded(address, slot uint64) bool {
	if !r.Snapshot.Vacated(address) {
		return false
	}
	below, _ := r.Snapshot.Pointer(slot - r.word)
	// A saved register may hold an address that happens to read as text.
	if below != address && (r.Snapshot.RegionAt(below) != nil || r.Snapshot.Vacated(below)) {
		return true
	}
	return bytes.ContainsFunc(snapshot.Read(r.Snapshot, slot-r.word, int(r.word)), func(c rune) bool { return c < ' ' || c > '~' })
}

// unloadedCaller turns a caller whose return address is in no code into a frame of
// unknown code, if that code was unloaded while the call was in progress.
func (r *recovery) unloadedCaller(callee, caller *unwind.Frame) (unwind.Frame, bool) {
	slot := callee.State.ReturnSlot
	stored, ok := r.Snapshot.Pointer(slot)
	place := r.Snapshot.PlaceOf(stored)
	if !ok || !caller.Point.IsNowhere() || !r.wasUnloaded(place.Address, slot) {
		return unwind.Frame{}, false
	}
	return r.NewFrame(&unwind.Point{PC: place.Return()}, caller.State, caller.FoundBy), true
}
