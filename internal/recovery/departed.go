package recovery

import (
	"slices"

	"github.com/backtrail/backtrail/internal/callgraph"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/unwind"
)

// This file rebuilds frames that have been taken down, from what they left below the stack pointer.

// lastCalls returns the calls, the likeliest first, of frames that had a CFA, as a frame's stack and registers still show them.
func (r *recovery) lastCalls(frame *unwind.Frame, cfa uint64) []frameID {
	const largestFrame = 128 << 10
	floor := cfa - min(cfa, largestFrame)
	if region := r.Snapshot.RegionAt(cfa); region != nil {
		floor = max(floor, region.Start)
	}
	for !r.isReadable(floor) && floor < cfa {
		floor = floor&^0xfff + 0x1000
	}
	var calls []frameID
	for slot, at := range r.ReturnAddresses(floor, cfa) {
		if size, sized := r.FrameSize(at); sized && slices.Contains(r.stackPointers(slot, at), cfa-size) {
			calls = append(calls, frameID{at, cfa - size})
		}
	}
	// A function that pops straight into the pc leaves its last call's address in the link register.
	if stored, ok := frame.State.Registers.Get(r.Arch.LR); ok {
		at := r.ReturnPoint(stored)
		if size, sized := r.FrameSize(at); sized && at.MayBeReturnedTo() {
			calls = append(calls, frameID{at, cfa - size})
		}
	}
	slices.Reverse(calls)
	return calls
}

// laidOut returns an inferred frame that knows its CFA and its slots.
func (r *recovery) laidOut(at frameID) unwind.Frame {
	frame := r.bareFrame(at, unwind.Inferred)
	r.fitFramePointer(&frame)
	r.Apply(&frame, &at.point.Rule, unwind.Inferred)
	return frame
}

func (r *recovery) isReturning(frame *unwind.Frame) bool {
	return !frame.PC.IsReturn() && r.Snapshot.InstructionAt(frame.PC.Place()).Flow == cpu.Returns
}

// damageByLastCallee explains a wrong frame pointer in the innermost frame: the
// function that it called last restored that from a slot that was overwritten.
func (r *recovery) damageByLastCallee(frame *unwind.Frame) *unwind.Damage {
	size, _ := r.FrameSize(frame.Point)
	for _, at := range r.lastCalls(frame, frame.SP+size) {
		callee, _ := r.soleCallee(at.point)
		if callee == nil || r.FunctionOf(at.point) != r.FunctionOf(frame.Point) {
			continue
		}
		body := r.frameWithin(callee, at.sp)
		if body == nil {
			break
		}
		for _, slot := range body.State.Saved {
			if slot.Register == frame.Point.Rule.CFA.Register {
				end := slot.Address + r.word
				return &unwind.Damage{Start: slot.Address, End: end, Limit: max(end, body.State.ReturnSlot), Returned: true, Callee: body}
			}
		}
	}
	return nil
}

// bodyOf returns a frame as it was before its epilogue, or nil if it is not about to return.
func (r *recovery) bodyOf(frame *unwind.Frame) *unwind.Frame {
	f := r.FunctionOf(frame.Point)
	if f == nil || !r.isReturning(frame) {
		return nil
	}
	for _, at := range r.lastCalls(frame, frame.State.CFA) {
		if r.FunctionOf(at.point) == f {
			return new(r.laidOut(at))
		}
	}
	return r.frameWithin(f, frame.State.CFA)
}

// frameWithin returns a function's frame at some point in its body, or nil.
func (r *recovery) frameWithin(f *callgraph.Function, cfa uint64) *unwind.Frame {
	at := r.PointAt(f.Place(f.Bounds.Start + (f.Bounds.End-f.Bounds.Start)/2&^3).Exact())
	for at = range r.callsIn(f) {
		break
	}
	size, sized := r.FrameSize(at)
	if !sized {
		return nil
	}
	return new(r.laidOut(frameID{at, cfa - size}))
}
