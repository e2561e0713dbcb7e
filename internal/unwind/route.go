package unwind

import "slices"

// mostExpanded bounds the functions whose calls are followed for one gap.
const mostExpanded = 100

// fit is how well the calls below a frame can fill a gap in the stack.
type fit int

const (
	// impossible means that every way was tried, and none arrives.
	impossible fit = iota
	// open means that a way may lead through a pointer, or was not followed to its end.
	open
	// exact means that the frames of some way add up to the very gap.
	exact
)

// route is what is known of the ways from a call down to the goal.
type route struct {
	fit fit
	// ways counts the exact ways that differ in a function or a frame's size, up to two.
	ways int
	// others is set if there may be more ways, through pointers.
	others bool
	// misses is set if some way arrives at the goal's function at the wrong depth, or may.
	misses bool
	// The first exact way runs in function, which calls at site and goes on by rest.
	// site is nil if the way has arrived; sameSite is set if no other call would serve as well.
	function *function
	position
	sameSite bool
	rest     *route
}

// isProof reports whether a route fits too well for chance. In a large program
// some long way adds up to almost any gap, so one counts only if there can be no other.
func (r *route) isProof() bool {
	const short = 4
	length := 0
	for way := r; way.function != nil; way = way.rest {
		length++
	}
	return r.ways == 1 && (!r.others || length <= 1 || length <= short && !r.misses)
}

// goal is the last frame that is known below a gap.
type goal struct {
	*Walker
	site *site
	// cfa is zero if it is not known.
	cfa uint64
	// floor is where the unexplained stack starts.
	floor uint64
	// damaged is set if the gap was overwritten, and not merely unreadable.
	damaged         bool
	routes          map[routeKey]*route
	expanded, depth int
}

type routeKey struct {
	function *function
	cfa      uint64
}

// admits rules out, cheaply, calls that cannot be the last one before code that nothing describes.
func (g *goal) admits(at *site) bool {
	if g.damaged {
		return true
	}
	// A function that we can read would have left a return address of its own, lower down.
	return slices.ContainsFunc(g.targetsOf(at), func(to target) bool {
		return to.function == nil || g.familyOf(to.function).open || g.leadsTo(to, g.site) == certain
	})
}

// routeFrom returns the ways from a frame's call down to the goal.
func (g *goal) routeFrom(from position) *route {
	if g.cfa == 0 || from.site.trampoline {
		if to := g.targetsOf(from.site)[0]; !g.damaged && to.function != nil && g.leadsTo(to, g.site) == certain {
			return &route{fit: exact, ways: 1}
		}
		return &route{fit: open, others: true}
	}
	sum := &route{}
	for _, to := range g.targetsOf(from.site) {
		if from.sp == g.cfa {
			if !g.site.code || g.leadsTo(to, g.site) != broken {
				sum.add(&route{fit: exact, ways: 1})
			}
			continue
		}
		if to.function == nil || g.familyOf(to.function).open {
			sum.add(&route{fit: open, others: true})
		}
		if to.function != nil && g.site.code && g.leadsTo(to, g.site) == certain {
			sum.misses = true
		}
		if to.function != nil {
			for _, member := range g.familyOf(to.function).members {
				sum.add(g.routeWithin(member, from.sp))
			}
		}
	}
	return sum
}

// routeWithin returns the ways down to the goal from a function whose CFA is known.
func (g *goal) routeWithin(f *function, cfa uint64) *route {
	key := routeKey{f, cfa}
	if known, ok := g.routes[key]; ok {
		return known
	}
	sum := &route{}
	g.routes[key] = sum
	if g.expanded++; g.expanded > mostExpanded && g.depth > 0 {
		delete(g.routes, key)
		return &route{fit: open, others: true, misses: true}
	}
	g.depth++
	defer func() { g.depth-- }()
	for at := range g.callSites(f) {
		size, sized := g.frameSize(at)
		if !sized {
			sum.add(&route{fit: open, others: true})
		} else if size > 0 && cfa-g.cfa >= size {
			here := position{at, cfa - size}
			rest := g.routeFrom(here)
			sum.add(&route{fit: rest.fit, ways: rest.ways, others: rest.others, misses: rest.misses, function: f, position: here, sameSite: true, rest: rest})
		}
	}
	return sum
}

// add counts in more ways.
func (r *route) add(more *route) {
	r.fit, r.others, r.misses = max(r.fit, more.fit), r.others || more.others, r.misses || more.misses
	switch {
	case more.ways == 0:
	case r.ways == 0:
		more := *more
		more.fit, more.others, more.misses = r.fit, r.others, r.misses
		*r = more
	case r.ways == 1 && more.ways == 1 && sameFrames(r, more):
		r.sameSite = r.sameSite && r.site == more.site
	default:
		r.ways = 2
	}
}

// sameFrames reports whether two ways differ at most in which call each function made.
func sameFrames(a, b *route) bool {
	for ; a != b; a, b = a.rest, b.rest {
		if a == nil || b == nil || a.function != b.function || a.sp != b.sp {
			return false
		}
	}
	return true
}
