package recovery

import (
	"slices"

	"github.com/backtrail/backtrail/internal/callgraph"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/unwind"
)

// mostSoleCallers bounds the callers that are inferred from below.
const mostSoleCallers = 64

// fill returns the frames, innermost first, that must lie in the gap below a candidate, which
// may be nil, and how much stack is left unexplained just below that.
func (g *gap) fill(c *candidate) (frames []unwind.Frame, lost uint64) {
	if c == nil {
		frames, _ = g.soleCallers(g.StackTop(g.floor))
		return frames, 0
	}
	if c.paths.isProof() {
		return g.framesAlong(c.sp, c.paths), 0
	}
	frames, rest := g.soleCallers(c.sp)
	if down := rest.pathsFrom(c.frameID); down.fit == impossible {
		frames, rest = nil, g
	} else if len(frames) > 0 && down.isProof() && !c.disputed {
		return append(frames, g.framesAlong(c.sp, down)...), 0
	}
	lost = c.sp - min(c.sp, rest.floor)
	callee, size := g.soleCallee(c.point)
	// With the record at the bottom, each callee keeps the return address in a different place, so those of earlier calls survive.
	if callee == nil || c.disputed || g.Arch.RecordAtBottom || !g.damaged || g.cfa == 0 || size >= lost {
		return frames, lost
	}
	frame := g.EntryFrame(callee, unwind.Inferred)
	frame.State, frame.LostBytes = &unwind.State{CFA: c.sp}, lost-size
	return append(frames, frame), 0
}

// framesAlong returns the frames, innermost first, of the one path down from a CFA.
func (r *recovery) framesAlong(cfa uint64, path *paths) []unwind.Frame {
	var frames []unwind.Frame
	for ; path.function != nil; cfa, path = path.frame.sp, path.rest {
		frames = append(frames, r.inferredFrame(path.frame, cfa, path.onlyCall))
	}
	slices.Reverse(frames)
	return frames
}

// inferredFrame claims only the function, unless its call is known too.
func (r *recovery) inferredFrame(id frameID, cfa uint64, knownCall bool) unwind.Frame {
	frame := r.bareFrame(id, unwind.Inferred)
	if f := r.FunctionOf(id.point); !knownCall && f != nil {
		frame = r.EntryFrame(f, unwind.Inferred)
		frame.SP, frame.State = id.sp, &unwind.State{}
	}
	frame.State.CFA = cfa
	return frame
}

// soleCallers returns the callers of the frame below the gap, for as long as each function
// has only one, up to a limit on the stack. It also returns what is then left of the gap.
func (g *gap) soleCallers(limit uint64) ([]unwind.Frame, *gap) {
	var frames []unwind.Frame
	for g.damaged && g.cfa != 0 && len(frames) < mostSoleCallers {
		calls := g.onlyCallsOf(g.FunctionOf(g.below))
		if len(calls) == 0 {
			break
		}
		size, sized := g.FrameSize(calls[0])
		differs := func(at *unwind.Point) bool {
			own, _ := g.FrameSize(at)
			return own != size || g.FunctionOf(at) != g.FunctionOf(calls[0])
		}
		if !sized || size == 0 || size > limit-min(limit, g.cfa) || slices.ContainsFunc(calls, differs) {
			break
		}
		frames = append(frames, g.inferredFrame(frameID{calls[0], g.cfa}, g.cfa+size, len(calls) == 1))
		g = g.newDamagedGap(calls[0], g.cfa+size)
	}
	return frames, g
}

// onlyCallsOf returns the points that a function returns to, if they are few and there is no other way into it.
func (r *recovery) onlyCallsOf(f *callgraph.Function) []*unwind.Point {
	const few = 8
	if f == nil || f.Bounds.Part || r.Graph.IsReachedIndirectly(f) {
		return nil
	}
	image, start := f.Module.Image(), f.Bounds.Start
	calls := image.Code().CallsTo(start)
	if _, _, bounded := image.Extent(start); !bounded || len(calls) > few || len(image.Code().JumpsInto(start, start+1)) > 0 {
		return nil
	}
	var points []*unwind.Point
	for _, address := range calls {
		caller, _ := image.Symbols().At(address)
		call, _ := r.Arch.Decode(image.Bytes(address), caller.Place().At(address))
		if call.Flow != cpu.Calls {
			return nil
		}
		points = append(points, r.PointAt(caller.Place().At(f.Module.Bias+call.End()).Return()))
	}
	return points
}

// soleCallee returns the function that a call must still be in, if it can be in
// no other, and the least that its frame can be when it makes a call itself.
func (r *recovery) soleCallee(at *unwind.Point) (callee *callgraph.Function, size uint64) {
	targets := r.TargetsOf(at)
	if callee = targets[0].Function; callee == nil || len(targets) > 1 {
		return nil, 0
	}
	group := r.Graph.TailGroup(callee)
	if group.Open || slices.ContainsFunc(group.Members, func(f *callgraph.Function) bool { return f != callee && !f.Bounds.Part }) {
		return nil, 0
	}
	for inner := range r.callsIn(callee) {
		if own, ok := r.FrameSize(inner); ok && (size == 0 || own < size) {
			size = own
		}
	}
	return callee, size
}
