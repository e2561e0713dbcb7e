package recovery

import (
	"github.com/backtrail/backtrail/internal/callgraph"
	"github.com/backtrail/backtrail/internal/unwind"
)

// This file holds the reasons, other than damage, for which a step can fail.

// preferSoundRule gives a frame another rule if that leads to the root, and its own
// does not. So a wrong rule is not taken for damage, which no rule gets past.
func (r *recovery) preferSoundRule(frame *unwind.Frame) {
	if _, link := r.tryRule(frame, frame.Point); link == unwind.Certain && frame.Point.Method != "" {
		return
	}
	others := r.Alternatives(frame.Point)
	if len(others) == 0 {
		return
	}
	best := unwind.Broken
	if frame.Point.Method != "" {
		best = r.soundLinkBy(frame, frame.Point)
	}
	for _, other := range others {
		if link := r.soundLinkBy(frame, other); link > best {
			frame.Point, best = other, link
		}
	}
}

// doubtGeneratedCode takes a frame's rule away if it was read from a JIT compiler's output,
// which keeps no convention, and leads nowhere. What is left is the frame pointer.
func (r *recovery) doubtGeneratedCode(frame *unwind.Frame) {
	at := frame.Point
	if at.Module != nil || !at.Code || at.Method != unwind.Prologue {
		return
	}
	if _, link := r.tryRule(frame, at); link == unwind.Broken {
		frame.Point = at.WithoutRule()
	}
}

// tryRule returns the caller that a point's rule would give a frame, and how well it fits.
func (r *recovery) tryRule(frame *unwind.Frame, at *unwind.Point) (unwind.Frame, unwind.Link) {
	trial := *frame
	trial.Point, trial.State = at, new(*frame.State)
	caller, end := r.CallerOf(&trial)
	if end != "" || caller.SP < frame.SP {
		return caller, unwind.Broken
	}
	return caller, r.LinkOf(caller.Point, at)
}

// soundLinkBy is tryRule's link, or Broken unless the chain above it is sound.
func (r *recovery) soundLinkBy(frame *unwind.Frame, at *unwind.Point) unwind.Link {
	if caller, link := r.tryRule(frame, at); link != unwind.Broken && r.fitFramePointer(&caller) && r.isSound(&caller, link) {
		return link
	}
	return unwind.Broken
}

// excusesLink reports whether a caller is genuine although its call leads elsewhere. Hand-written
// code falls through into the next function, and changes return addresses to jump.
func (r *recovery) excusesLink(frame, caller *unwind.Frame) bool {
	if caller.Point == nil || !caller.Point.MayBeReturnedTo() || r.IsStale(caller.Point, frame.Point) || !r.isSound(caller, unwind.Possible) {
		return false
	}
	f := r.FunctionOf(frame.Point)
	if f == nil {
		return false
	}
	if r.fallsInto(caller.Point, f) {
		return true
	}
	// A caller that does call the function, but elsewhere, has had its return address changed in part.
	// That proves nothing without symbols or tables, since such code may have been taken for a part of its neighbour.
	vouchedFor := r.verify(*caller).first == unwind.Certain || r.Graph.IsReachedIndirectly(f)
	return vouchedFor && (frame.Point.Start == 0 || !r.Graph.CallsDirectly(r.FunctionOf(caller.Point), f))
}

// fallsInto reports whether a call leads to code that runs off its end into a function.
func (r *recovery) fallsInto(caller *unwind.Point, f *callgraph.Function) bool {
	const padding = 64
	for _, to := range r.TargetsOf(caller) {
		if to.Function == nil {
			continue
		}
		for _, member := range r.Graph.TailGroup(to.Function).Members {
			justBefore := member.Module == f.Module && member.Bounds.Start < f.Bounds.Start && f.Bounds.Start <= member.Bounds.End+padding
			if justBefore && member.FallsThrough() {
				return true
			}
		}
	}
	return false
}
