package unwind

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// mostClimbed bounds the callers that are inferred from below.
const mostClimbed = 64

// fillGap returns the frames, innermost first, that must lie between the goal and a
// head, and how much stack is left unexplained just below the head. The head may be nil.
func (g *goal) fillGap(h *head) (frames []Frame, lost uint64) {
	if h == nil {
		frames, _ = g.climb(g.stackTop(g.floor))
		return frames, 0
	}
	if h.route.isProof() {
		return g.framesAlong(h.sp, h.route), 0
	}
	frames, top := g.climb(h.sp)
	if way := top.routeFrom(h.position); way.fit == impossible {
		frames, top = nil, g
	} else if len(frames) > 0 && way.isProof() && !h.disputed {
		return append(frames, g.framesAlong(h.sp, way)...), 0
	}
	lost = h.sp - min(h.sp, top.floor)
	callee, size := g.soleCallee(h.site)
	// On AArch64 each callee keeps the return address in a different place, so those of earlier calls survive.
	if callee == nil || h.disputed || g.arch.RecordAtBottom || !g.damaged || g.cfa == 0 || size >= lost {
		return frames, lost
	}
	frame := g.entryFrame(callee, Inferred)
	frame.State, frame.LostBytes = &State{CFA: h.sp}, lost-size
	return append(frames, frame), 0
}

// framesAlong returns the frames, innermost first, of the one way down from a CFA.
func (w *Walker) framesAlong(cfa uint64, way *route) []Frame {
	var frames []Frame
	for ; way.function != nil; cfa, way = way.sp, way.rest {
		frames = append(frames, w.inferredFrame(way.position, cfa, way.sameSite))
	}
	slices.Reverse(frames)
	return frames
}

// inferredFrame claims only the function, unless its call is known too.
func (w *Walker) inferredFrame(at position, cfa uint64, knownCall bool) Frame {
	frame := w.bareFrame(at, Inferred)
	if f := w.functionOf(at.site); !knownCall && f != nil {
		frame = w.entryFrame(f, Inferred)
		frame.SP, frame.State = at.sp, &State{}
	}
	frame.State.CFA = cfa
	return frame
}

// climb returns the goal's callers, for as long as each function has only one, up
// to a limit on the stack. It also returns the last of them as a goal.
func (g *goal) climb(limit uint64) ([]Frame, *goal) {
	var frames []Frame
	for g.damaged && g.cfa != 0 && len(frames) < mostClimbed {
		calls := g.onlyCalls(g.functionOf(g.site))
		if len(calls) == 0 {
			break
		}
		size, sized := g.frameSize(calls[0])
		differs := func(at *site) bool {
			own, _ := g.frameSize(at)
			return own != size || g.functionOf(at) != g.functionOf(calls[0])
		}
		if !sized || size == 0 || size > limit-min(limit, g.cfa) || slices.ContainsFunc(calls, differs) {
			break
		}
		frames = append(frames, g.inferredFrame(position{calls[0], g.cfa}, g.cfa+size, len(calls) == 1))
		g = &goal{Walker: g.Walker, site: calls[0], cfa: g.cfa + size, floor: g.cfa + size, damaged: true, routes: map[routeKey]*route{}}
	}
	return frames, g
}

// onlyCalls returns the calls of a function, if there is no other way into it.
func (w *Walker) onlyCalls(f *function) []*site {
	const most = 8
	if f == nil || f.Part || w.isReachedIndirectly(f) {
		return nil
	}
	image := f.module.Image()
	calls := image.Code().CallsTo(f.Start)
	if _, _, bounded := image.Extent(f.Start); !bounded || len(calls) > most || len(image.Code().JumpsInto(f.Start, f.Start+1)) > 0 {
		return nil
	}
	var sites []*site
	for _, address := range calls {
		s, _ := image.Symbols().At(address)
		call, ok := w.arch.Decode(image.Bytes(address), s.Place().At(address))
		if !ok || call.Flow != cpu.Calls {
			return nil
		}
		sites = append(sites, w.siteAt(s.Place().At(f.module.Bias+call.End()).Return()))
	}
	return sites
}

// soleCallee returns the function that a call must still be in, if it can be in
// no other, and the least that its frame can be when it makes a call itself.
func (w *Walker) soleCallee(at *site) (callee *function, size uint64) {
	targets := w.targetsOf(at)
	if callee = targets[0].function; callee == nil || len(targets) > 1 {
		return nil, 0
	}
	kin := w.familyOf(callee)
	if kin.open || slices.ContainsFunc(kin.members, func(f *function) bool { return f != callee && !f.Part }) {
		return nil, 0
	}
	for inner := range w.callSites(callee) {
		if own, ok := w.frameSize(inner); ok && (size == 0 || own < size) {
			size = own
		}
	}
	return callee, size
}
