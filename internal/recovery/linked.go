package recovery

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/unwind"
)

// This file is for unknown code on a CPU with a link register. A return address there does not
// show where its frame is: the callee may not have saved it yet, and may save it anywhere.

// linkedCaller returns the point in the link register, if its call leads into a frame's unknown code, or else nil.
func (r *recovery) linkedCaller(frame *unwind.Frame) *unwind.Point {
	if frame.PC.IsReturn() || r.Arch.CallPushes() {
		return nil
	}
	pointIn := func(register cpu.Register) *unwind.Point { return r.ReturnPoint(frame.State.Registers.Value(register)) }
	holders := cpu.Set(1) << r.Arch.LR
	if at := pointIn(r.Arch.LR); at.Module != nil && at.Module.Image().InPLT(at.PC.Lookup()-at.Module.Bias) {
		// A stub that calls the loader hands on its own return address.
		holders = r.Arch.LinkerScratch
	}
	for register := range cpu.None {
		if !holders.Has(register) {
			continue
		}
		if at := pointIn(register); at.Method != "" && r.LinkOf(at, frame.Point) != unwind.Broken {
			return at
		}
	}
	return nil
}

// toLinkedCaller steps to the caller that the link register proves. The stack may still hold what
// earlier calls left, so the candidate, which may be nil, can do no more than tell where that caller's frame is.
func (r *recovery) toLinkedCaller(linked *unwind.Point, c *candidate, g *gap) unwind.Step {
	sp, found := r.placeOnChain(linked, c)
	if found && c.unplaced {
		return r.pastUnplaced(linked, c, g)
	}
	if !found {
		sp, found = r.placeByOwnChain(linked, g.floor)
	}
	if !found {
		return unwind.Step{Between: unplacedFrame(linked), End: unwind.NoUnwindInfo}
	}
	r.crossedGap = true
	return unwind.Step{Caller: r.bareFrame(frameID{linked, sp}, unwind.Recovered)}
}

// placeOnChain returns the stack pointer of the first frame on a candidate's chain that is in a point's function.
func (r *recovery) placeOnChain(at *unwind.Point, c *candidate) (sp uint64, found bool) {
	if c == nil {
		return 0, false
	}
	for id := c.frameID; ; id = r.chains.of(id).next {
		if id.point == at || r.FunctionOf(at) != nil && r.FunctionOf(id.point) == r.FunctionOf(at) {
			return id.sp, true
		}
		if r.chains.of(id).steps == 0 {
			return 0, false
		}
	}
}

// placeByOwnChain returns the lowest stack pointer from which a point's first caller is certain, and the rest hold.
func (r *recovery) placeByOwnChain(at *unwind.Point, floor uint64) (sp uint64, found bool) {
	const largestFrame = 8 << 10
	alignment := uint64(r.Arch.StackAlignment)
	for sp = (floor + alignment - 1) &^ (alignment - 1); sp < floor+largestFrame; sp += alignment {
		if c := r.verify(r.bareFrame(frameID{at, sp}, unwind.Recovered)); c.end != unwind.Damaged && c.first == unwind.Certain {
			return sp, true
		}
	}
	return 0, false
}

// pastUnplaced lists a frame that lies about where a candidate does, and goes on with the next that can be proved.
func (r *recovery) pastUnplaced(at *unwind.Point, c *candidate, g *gap) unwind.Step {
	size, _ := r.FrameSize(at)
	between, top := unplacedFrame(at), r.StackTop(c.sp)
	above := r.newGap(g.below, c.sp+size)
	next := r.bestCandidate(above.floor, top, above)
	if next == nil || next.unplaced && next.credibility() != bareRoot {
		return unwind.Step{Between: between, End: unwind.NoUnwindInfo}
	}
	step := r.cross(above, nil, next)
	step.Between = append(between, step.Between...)
	return step
}

// unplacedFrame returns a frame of which only the pc is known.
func unplacedFrame(at *unwind.Point) []unwind.Frame {
	return []unwind.Frame{{PC: at.PC, Module: at.Module, FoundBy: unwind.Recovered, Point: at, State: &unwind.State{}}}
}
