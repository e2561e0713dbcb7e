package recovery

import (
	"slices"

	"github.com/backtrail/backtrail/internal/callgraph"
	"github.com/backtrail/backtrail/internal/unwind"
)

// repairFromTrace puts back the return addresses, from some damage upwards, that the tracing
// runtime kept a copy of, and widens the damage over them. It reports whether there were any.
func (r *recovery) repairFromTrace(damage *unwind.Damage) bool {
	recorded := r.recorded()
	if last := recorded.Returned; last != nil && last.Slot == damage.Start {
		recorded.Open = append(slices.Clip(recorded.Open), *last)
	}
	r.Repaired = map[uint64]uint64{}
	for _, call := range recorded.Open {
		stored, ok := r.Snapshot.Pointer(call.Slot)
		if ok && call.Slot >= damage.Start && r.ReturnPoint(stored) != r.ReturnPoint(call.Return) {
			r.Repaired[call.Slot] = call.Return
			damage.End = max(damage.End, call.Slot+r.word)
		}
	}
	if len(r.Repaired) > 0 {
		clear(r.chains)
	}
	return len(r.Repaired) > 0
}

// recordedVictim returns the function that the tracing runtime saw leave with its return address in a slot, or nil.
func (r *recovery) recordedVictim(slot uint64) *callgraph.Function {
	if last := r.recorded().Returned; last != nil && last.Slot == slot {
		return r.FunctionOf(r.ReturnPoint(last.Inside))
	}
	return nil
}
