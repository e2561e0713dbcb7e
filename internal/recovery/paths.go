package recovery

import (
	"slices"

	"github.com/backtrail/backtrail/internal/callgraph"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/unwind"
)

// mostExpanded bounds the functions whose calls are followed for one gap. Past it, the fit is undecided.
const mostExpanded = 100

// gap is the unexplained stack above the last frame that is known.
type gap struct {
	*recovery
	// below is where that frame stands, and cfa is its CFA, or zero if that is not known.
	below *unwind.Point
	cfa   uint64
	// floor is where the unexplained stack starts.
	floor uint64
	// damaged is set if the gap was overwritten, and not merely unreadable.
	damaged bool
	// registers are those of the frame below, if it is in unknown code, and otherwise nil.
	registers *cpu.Registers

	known           map[activation]*paths
	expanded, depth int
}

// activation is a function that is running with some CFA.
type activation struct {
	function *callgraph.Function
	cfa      uint64
}

func (r *recovery) newGap(below *unwind.Point, floor uint64) *gap {
	return &gap{recovery: r, below: below, floor: floor, known: map[activation]*paths{}}
}

// newDamagedGap returns the gap above a frame whose CFA is known.
func (r *recovery) newDamagedGap(below *unwind.Point, cfa uint64) *gap {
	g := r.newGap(below, cfa)
	g.cfa, g.damaged = cfa, true
	return g
}

// fit is how well the calls below a frame can fill a gap.
type fit int

const (
	// impossible means that every path was tried, and none arrives.
	impossible fit = iota
	// undecided means that a path may lead through a pointer, or was not followed to its end.
	undecided
	// exact means that the frames of some path add up to the very gap.
	exact
)

// paths sums up the sequences of calls that lead from one call down to the frame below a gap.
type paths struct {
	fit fit
	// count is that of the exact paths that differ in a function or a frame's size, up to two.
	count int
	// unseen is set if there may be more paths, through pointers.
	unseen bool
	// nearMiss is set if some path arrives at the right function at the wrong depth, or may.
	nearMiss bool

	// The first exact path runs in function, with frame as its frame, and goes on by rest. function
	// is nil once it has arrived. onlyCall is set if no other call in the function would serve as well.
	function *callgraph.Function
	frame    frameID
	onlyCall bool
	rest     *paths
}

func unknownPaths() *paths { return &paths{fit: undecided, unseen: true} }

func arrived() *paths { return &paths{fit: exact, count: 1} }

// isProof reports whether a path fits too well for chance. In a large program some long path adds
// up to almost any gap, so one counts only if there can be no other, or it is short.
func (p *paths) isProof() bool {
	const short = 4
	length := 0
	for step := p; step.function != nil; step = step.rest {
		length++
	}
	return p.count == 1 && (!p.unseen || length <= 1 || length <= short && !p.nearMiss)
}

// admits rules out, cheaply, calls that cannot be the last one before code that nothing describes.
func (g *gap) admits(at *unwind.Point) bool {
	// A function that we can read would have left a return address of its own, lower down.
	return g.damaged || slices.ContainsFunc(g.TargetsOf(at), func(to callgraph.Target) bool {
		return g.Graph.MayLeadAnywhere(to) || g.LeadsTo(to, g.below) == unwind.Certain
	})
}

// pathsFrom returns the paths from a frame's call down through the gap.
func (g *gap) pathsFrom(from frameID) *paths {
	if g.cfa == 0 || from.point.Trampoline {
		if to := g.TargetsOf(from.point)[0]; !g.damaged && to.Function != nil && g.LeadsTo(to, g.below) == unwind.Certain {
			return arrived()
		}
		return unknownPaths()
	}
	sum := &paths{}
	for _, to := range g.TargetsOf(from.point) {
		if from.sp == g.cfa {
			if !g.below.Code || g.LeadsTo(to, g.below) != unwind.Broken {
				sum.add(arrived())
			}
			continue
		}
		if g.Graph.MayLeadAnywhere(to) {
			sum.add(unknownPaths())
		}
		if to.Function == nil {
			continue
		}
		if g.below.Code && g.LeadsTo(to, g.below) == unwind.Certain {
			sum.nearMiss = true
		}
		for _, member := range g.Graph.TailGroup(to.Function).Members {
			sum.add(g.pathsWithin(activation{member, from.sp}))
		}
	}
	return sum
}

// pathsWithin returns the paths from any call of a running function down through the gap.
func (g *gap) pathsWithin(a activation) *paths {
	if known, ok := g.known[a]; ok {
		return known
	}
	if g.expanded++; g.expanded > mostExpanded && g.depth > 0 {
		return &paths{fit: undecided, unseen: true, nearMiss: true}
	}
	sum := &paths{}
	g.known[a] = sum
	g.depth++
	defer func() { g.depth-- }()
	for at := range g.callsIn(a.function) {
		size, sized := g.FrameSize(at)
		if !sized {
			sum.add(unknownPaths())
		} else if size > 0 && a.cfa-g.cfa >= size {
			here := frameID{at, a.cfa - size}
			rest := g.pathsFrom(here)
			longer := *rest
			longer.function, longer.frame, longer.onlyCall, longer.rest = a.function, here, true, rest
			sum.add(&longer)
		}
	}
	return sum
}

// add counts in more paths.
func (p *paths) add(more *paths) {
	p.fit, p.unseen, p.nearMiss = max(p.fit, more.fit), p.unseen || more.unseen, p.nearMiss || more.nearMiss
	switch {
	case more.count == 0:
	case p.count == 0:
		p.count, p.function, p.frame, p.onlyCall, p.rest = more.count, more.function, more.frame, more.onlyCall, more.rest
	case p.count == 1 && more.count == 1 && sameFrames(p, more):
		p.onlyCall = p.onlyCall && p.frame.point == more.frame.point
	default:
		p.count = 2
	}
}

// sameFrames reports whether two paths differ at most in which call each function made.
func sameFrames(a, b *paths) bool {
	for ; a != b; a, b = a.rest, b.rest {
		if a == nil || b == nil || a.function != b.function || a.frame.sp != b.frame.sp {
			return false
		}
	}
	return true
}
