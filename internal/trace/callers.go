package trace

import (
	"cmp"
	"maps"
	"slices"
)

// maxChains bounds the steps from a chain of callers to a function that Callers remembers.
const maxChains = 1 << 20

// Callers is how some functions came to be called.
type Callers struct {
	Usage
	// Paths has each chain of callers, and Direct each caller whatever lay above it. The longest time comes first.
	Paths, Direct []*Path
}

// Usage is what some calls add up to. Time counts once, however they were nested in each other.
type Usage struct {
	Calls, Time int64

	open int64
}

// count adds the beginning or the end of a call.
func (u *Usage) count(e Event) {
	if e.Kind == Enter {
		if u.Calls, u.open = u.Calls+1, u.open+1; u.open == 1 {
			u.Time -= e.Time
		}
	} else if u.open--; u.open == 0 {
		u.Time += e.Time
	}
}

// Path is one way to a function.
type Path struct {
	Usage
	Function *Function
	// Above is nil if the function had no recorded caller.
	Above *Chain
	// Sites are the lines that called it.
	Sites []*Site
	// Recursive means that some of its calls had more callers, which led back to one in the chain.
	Recursive bool

	direct *Path
	number int
}

// Chain is a function and its callers. One with no Function stands for all that are past maxChains or MaxTreeDepth.
type Chain struct {
	Function *Function
	Above    *Chain

	length int
}

// Callers finds each path to some functions. With foldRecursion, a function that comes twice
// among the callers counts once, so that paths do not multiply with the depth of a recursion.
func (t *Trace) Callers(filter Filter, functions []*Function, foldRecursion bool) (*Callers, error) {
	f := pathFinder{
		trace: t, foldRecursion: foldRecursion, sought: make([]bool, len(t.Functions)),
		chains: []*Chain{noChain: nil, pastLimit: {}}, numbers: map[*Chain]int32{}, steps: map[[2]int32]int32{},
		paths: map[[2]int32]*Path{}, direct: map[[2]*Function]*Path{},
	}
	for _, function := range functions {
		f.sought[function.Index] = true
	}
	filter.sought = slices.Clone(t.matching(filter.Function))
	for i, sought := range f.sought {
		filter.sought[i] = filter.sought[i] || sought
	}
	for _, thread := range t.Select(filter) {
		for events, err := range t.Events(thread, t.accounted(thread, filter)) {
			if err != nil {
				return nil, err
			}
			f.add(events)
		}
	}
	longestFirst := func(a, b *Path) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.number, b.number))
	}
	slices.SortFunc(f.Paths, longestFirst)
	f.Direct = slices.SortedFunc(maps.Values(f.direct), longestFirst)
	return &f.Callers, nil
}

// The numbers of the first chains.
const (
	noChain = iota
	pastLimit
)

type pathFinder struct {
	Callers
	trace         *Trace
	sought        []bool
	foldRecursion bool

	chains  []*Chain
	numbers map[*Chain]int32
	// steps and paths are keyed by a chain's number and the index of a function that it calls.
	steps  map[[2]int32]int32
	paths  map[[2]int32]*Path
	direct map[[2]*Function]*Path

	// placed holds the outer open calls, each with its chain, and pending the inner ones, which have none yet.
	// Most calls end while pending, so that no chain is ever made for them.
	placed  stack[placedCall]
	pending []int32
}

type placedCall struct{ function, chain, path int32 }

func (f *pathFinder) add(events []Event) {
	if len(f.pending) > batchSize {
		f.place()
	}
	f.placed.settle()
	for _, e := range events {
		function := f.trace.callees[e.site]
		switch {
		case e.Kind == Enter && f.sought[function]:
			f.place()
			path := f.pathTo(f.trace.Site(e))
			f.count(path, e)
			f.pending = append(f.pending, function)
			f.place()
			f.placed.peek().path = int32(path.number)
		case e.Kind == Enter:
			f.pending = append(f.pending, function)
		case len(f.pending) > 0:
			f.pending = f.pending[:len(f.pending)-1]
		case f.sought[function]:
			f.count(f.Paths[f.placed.pop().path], e)
		default:
			f.placed.pop()
		}
	}
}

func (f *pathFinder) count(path *Path, e Event) {
	f.Usage.count(e)
	path.count(e)
	path.direct.count(e)
}

// innermost returns the number of the chain of the calls that are placed.
func (f *pathFinder) innermost() int32 {
	if f.placed.depth() == 0 {
		return noChain
	}
	return f.placed.peek().chain
}

func (f *pathFinder) place() {
	for _, function := range f.pending {
		f.placed.push(placedCall{function: function, chain: f.step(f.innermost(), function)})
	}
	f.pending = f.pending[:0]
}

// step returns the chain that a call makes of another.
func (f *pathFinder) step(from, function int32) int32 {
	to, known := f.steps[[2]int32{from, function}]
	if known {
		return to
	}
	chain := &Chain{Function: f.trace.Functions[function], Above: f.chains[from], length: f.chains[from].Len() + 1}
	if from == pastLimit || len(f.steps) >= maxChains || chain.length > MaxTreeDepth {
		return pastLimit
	}
	for above := chain.Above; f.foldRecursion && above != nil && !known; above = above.Above {
		to, known = f.numbers[above], above.Function == chain.Function
	}
	if !known {
		to = int32(len(f.chains))
		f.chains, f.numbers[chain] = append(f.chains, chain), to
	}
	f.steps[[2]int32{from, function}] = to
	return to
}

// Len returns how many functions a chain has. A nil one has none.
func (c *Chain) Len() int {
	if c == nil {
		return 0
	}
	return c.length
}

// pathTo returns the path of a call that is about to be placed.
func (f *pathFinder) pathTo(site *Site) *Path {
	var caller *Function
	if f.placed.depth() > 0 {
		caller = f.trace.Functions[f.placed.peek().function]
	}
	key := [2]int32{f.innermost(), int32(site.Function.Index)}
	if key[0] == pastLimit {
		key[0] = -1 - int32(caller.Index) // Its caller is still known.
	}
	path := f.paths[key]
	if path == nil {
		path = &Path{Function: site.Function, Above: f.chains[f.innermost()], direct: f.directPath(caller, site.Function), number: len(f.Paths)}
		if key[0] < 0 {
			path.Above = &Chain{Function: caller, Above: path.Above}
		}
		f.paths[key], f.Paths = path, append(f.Paths, path)
	}
	path.Recursive = path.Recursive || key[0] >= 0 && path.Above.Len() < f.placed.depth()
	if path.addSite(site) {
		path.direct.addSite(site)
	}
	return path
}

func (f *pathFinder) directPath(caller, callee *Function) *Path {
	path := f.direct[[2]*Function{caller, callee}]
	if path == nil {
		if path = (&Path{Function: callee, number: len(f.direct)}); caller != nil {
			path.Above = &Chain{Function: caller, length: 1}
		}
		f.direct[[2]*Function{caller, callee}] = path
	}
	return path
}

// addSite reports whether a site is new.
func (p *Path) addSite(site *Site) bool {
	isNew := !slices.ContainsFunc(p.Sites, site.SameLine)
	if isNew {
		p.Sites = append(p.Sites, site)
	}
	return isNew
}
