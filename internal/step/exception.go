package step

import (
	"slices"

	"github.com/backtrail/backtrail/internal/unwind"
)

// maxOuterPads bounds the landing pads that are watched above the function that was asked for. Each costs a breakpoint at every call.
const maxOuterPads = 256

// padsOf returns where an exception or a panic can enter a frame's function.
func padsOf(frame *unwind.Frame) (pads []uint64) {
	if frame.Module == nil {
		return nil
	}
	offsets, ok := frame.Module.Image().LandingPads(frame.Offset())
	if !ok {
		return nil
	}
	for _, offset := range offsets {
		pads = append(pads, offset+frame.Module.Bias)
	}
	return pads
}

// outerPads returns the landing pads of the running function's callers, the nearest first.
func (v *view) outerPads() (pads []uint64) {
	for i := 1; i < len(v.stack.Frames) && len(pads) < maxOuterPads; i++ {
		pads = append(pads, padsOf(&v.stack.Frames[i])...)
	}
	return pads[:min(len(pads), maxOuterPads)]
}

// landingPads returns where the thread may come back if the call that it is making throws.
func (a *attempt) landingPads() []uint64 {
	if a.call.depth == 0 {
		return nil
	}
	pads := slices.Concat(a.last().pads, a.outerPads)
	for c := a.call; c.depth > 1; c = c.caller {
		pads = append(pads, a.moments[c.entered-1].pads...)
	}
	slices.Sort(pads)
	return slices.Compact(pads)
}

// land reports whether an exception has brought the thread back to a pc, and if so marks the calls that it has left.
func (a *attempt) land(pc uint64) bool {
	landed := slices.Contains(a.pads, pc)
	if a.pads = nil; !landed {
		return false
	}
	a.last().skipped.unwound = true
	for c := a.last().call; c != a.call; c = c.caller {
		c.unwound = true
	}
	return true
}

// threw reports whether the moment's call was left by an exception.
func (m *moment) threw() bool { return m.skipped != nil && m.skipped.unwound }
