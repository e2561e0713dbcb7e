package recovery

import (
	"github.com/backtrail/backtrail/internal/system"
	"github.com/backtrail/backtrail/internal/unwind"
)

// pastUnknownCode steps from code that nothing describes. Its frame pointer may
// really be an outer frame's, so a chain that starts below that record comes first.
func (r *recovery) pastUnknownCode(frame *unwind.Frame) unwind.Step {
	r.metUnknownCode = true
	linked := r.linkedCaller(frame)
	var ofLeaf unwind.Frame
	mayBeLeaf := linked != nil
	if mayBeLeaf {
		ofLeaf = r.bareFrame(frameID{linked, frame.SP}, unwind.Recovered)
		mayBeLeaf = r.isSound(&ofLeaf, unwind.Possible)
	}
	if mayBeLeaf && r.LinkOf(linked, frame.Point) == unwind.Certain {
		return unwind.Step{Caller: ofLeaf}
	}
	g, top := r.newGap(frame.Point, frame.SP), r.StackTop(frame.SP)
	g.registers = new(frame.State.Registers)
	caller, link, end := r.checkedCaller(frame)
	if end == unwind.Complete {
		return unwind.Step{End: end}
	}
	if end == "" && (frame.FoundBy == unwind.FramePointer || r.isSound(&caller, link) || r.isChainOfRecords(&caller)) {
		c := r.bestCandidate(g.floor, frame.State.ReturnSlot, g)
		if c == nil || !r.passesThrough(c, idOf(&caller)) || !r.mayOwnRecord(c, idOf(&caller)) {
			return unwind.Step{Caller: caller}
		}
		top = frame.State.ReturnSlot
	}
	*frame.State = unwind.State{Registers: frame.State.Registers}
	if mayBeLeaf {
		return unwind.Step{Caller: ofLeaf}
	}
	c := r.bestCandidate(g.floor, top, g)
	if linked != nil && r.Arch.ReturnsByLink {
		return r.toLinkedCaller(linked, c, g)
	}
	if c != nil && c.unplaced {
		return r.pastUnplaced(c.point, c, g)
	}
	step := r.cross(g, nil, c)
	if step.End == "" && linked != nil && r.FunctionOf(linked) == r.FunctionOf(step.Caller.Point) {
		// The stack may show an earlier call of that function, but the register has its last.
		lost := step.Caller.LostBytes
		step.Caller = r.bareFrame(frameID{linked, step.Caller.SP}, unwind.Recovered)
		step.Caller.LostBytes = lost
	}
	return step
}

// isChainOfRecords reports whether frame pointers lead on from a frame too far for chance.
// Code that keeps none may use the register for a table that holds a pointer or two to code.
func (r *recovery) isChainOfRecords(frame *unwind.Frame) bool {
	c := r.verify(*frame)
	return c.end != unwind.Damaged && c.steps > 0 && (c.steps > 1 || r.Snapshot.System == system.Windows || frame.Point.Checkable || c.next.point.Checkable)
}

// mayOwnRecord reports whether the frame of a candidate's chain that returns to a caller
// can have made the frame record that led there. Stale return addresses that happen
// to lie a frame's size below the record do not.
func (r *recovery) mayOwnRecord(c *candidate, caller frameID) bool {
	owner := c.frameID
	for owner != caller && r.chains.of(owner).next != caller {
		owner = r.chains.of(owner).next
	}
	if owner == caller || !owner.point.Checkable || owner.point.Method == unwind.FramePointer || caller.point.Checkable {
		return true
	}
	_, savesFramePointer := owner.point.Rule.Find(r.Arch.FP)
	return savesFramePointer || !r.Arch.CallPushes()
}
