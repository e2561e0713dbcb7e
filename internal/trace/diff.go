package trace

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/names"
)

// Diff is how two runs differ. Each pair in it has the first run's part, and then the second's.
type Diff struct {
	// Parting is nil if the runs made the same calls in the same order.
	Parting *Parting
	// Changes has each function that either run called. Calls is 0 for a run that did not.
	Changes []Change
}

// Change is one function's totals in two runs.
type Change [2]Total

// Function returns the function, as the second run knows it if it does.
func (c Change) Function() *Function { return cmp.Or(c[1].Function, c[0].Function) }

// Parting is the first place where two threads do different things.
type Parting struct {
	// Alike counts the calls that both began before it.
	Alike int64
	// Depth is how many calls were open in both.
	Depth int
	Sides [2]Side
}

// Side is what one run does at a Parting.
type Side struct {
	// Thread is nil if the run has none to match the other's.
	Thread *Thread
	// Stack holds the nearest open calls, the innermost first.
	Stack []*Site
	// Site is that of the call that begins or ends, as Event says. It is nil if the thread makes no more calls.
	Site *Site
	Event
}

// DiffPasses is how many times Compare reads each thread, at most.
const DiffPasses = 2

// Compare compares two runs, which may be of different builds.
func Compare(traces [2]*Trace, filter Filter) (*Diff, error) {
	c := comparison{traces: traces, filter: filter, byLine: sameBuild(traces[0].modules, traces[1].modules)}
	diff := Diff{Changes: make([]Change, c.identify())}
	for side, t := range traces {
		totals, err := t.Totals(filter)
		if err != nil {
			return nil, err
		}
		for _, total := range totals {
			sum := &diff.Changes[c.identities[side][total.Index]][side]
			*sum = Total{total.Function, sum.Calls + total.Calls, sum.Time + total.Time, sum.Self + total.Self}
		}
	}
	diff.Changes = slices.DeleteFunc(diff.Changes, func(c Change) bool { return c.Function() == nil })
	c.filter.Tally = nil
	for _, threads := range c.pairThreads() {
		parting, err := c.follow(threads)
		if err != nil {
			return nil, err
		}
		if parting != nil && (diff.Parting == nil || parting.time() < diff.Parting.time()) {
			diff.Parting = parting
		}
	}
	return &diff, nil
}

// time goes by the first run, unless that has nothing more to do.
func (p *Parting) time() int64 {
	if p.Sides[0].Site == nil {
		return p.Sides[1].Time
	}
	return p.Sides[0].Time
}

type comparison struct {
	traces [2]*Trace
	filter Filter
	// identities numbers each run's functions alike.
	identities [2][]int32
	// byLine means that a line is the same in both, so calls from different ones differ.
	byLine bool
}

// sameBuild reports whether two runs are of one program, with the same libraries where they share any.
func sameBuild(first, second []tracefile.Module) bool {
	key := func(m tracefile.Module) string { return names.Base(m.Path) }
	builds, sharesProgram := map[string][]byte{}, false
	for _, m := range first {
		builds[key(m)] = m.BuildID
	}
	for _, m := range second {
		id, shared := builds[key(m)]
		if shared && (len(id) == 0 || !bytes.Equal(id, m.BuildID)) {
			return false
		}
		sharesProgram = sharesProgram || shared && m.Main
	}
	return sharesProgram
}

// identify knows a function by its name, and by its file's where statics share one. It returns how many there are.
func (c *comparison) identify() int {
	ambiguous := map[string]bool{}
	for _, t := range c.traces {
		seen := map[string]bool{}
		for _, f := range t.Functions {
			ambiguous[f.Name], seen[f.Name] = ambiguous[f.Name] || seen[f.Name], true
		}
	}
	numbers := numbering[Place]{}
	for side, t := range c.traces {
		for _, f := range t.Functions {
			key := Place{Function: f.Name}
			if ambiguous[f.Name] {
				key.File = names.Base(f.File)
			}
			c.identities[side] = append(c.identities[side], numbers.of(key))
		}
	}
	return len(numbers)
}

// pairThreads pairs those that start in the same function, in the order that they were made, and then the rest.
func (c *comparison) pairThreads() (pairs [][2]*Thread) {
	var threads [2][]*Thread
	for side, t := range c.traces {
		threads[side] = t.Select(c.filter)
		slices.SortStableFunc(threads[side], func(a, b *Thread) int { return cmp.Compare(a.ID, b.ID) })
	}
	start := func(side int, thread *Thread) int32 {
		if site := c.traces[side].site(thread.first.site); site != nil {
			return c.identities[side][site.Function.Index]
		}
		return -1
	}
	waiting, paired := map[int32][]*Thread{}, map[*Thread]bool{}
	for _, thread := range threads[1] {
		waiting[start(1, thread)] = append(waiting[start(1, thread)], thread)
	}
	for _, thread := range threads[0] {
		if alike := waiting[start(0, thread)]; len(alike) > 0 {
			pairs, waiting[start(0, thread)] = append(pairs, [2]*Thread{thread, alike[0]}), alike[1:]
			paired[thread], paired[alike[0]] = true, true
		}
	}
	first := len(pairs)
	for side := range threads {
		for i, thread := range slices.DeleteFunc(threads[side], func(t *Thread) bool { return paired[t] }) {
			if first+i == len(pairs) {
				pairs = append(pairs, [2]*Thread{})
			}
			pairs[first+i][side] = thread
		}
	}
	return pairs
}

// follow reads two threads in step until they part.
func (c *comparison) follow(threads [2]*Thread) (*Parting, error) {
	var walkers [2]walker
	for side, thread := range threads {
		if walkers[side].tracker = (&tracker{}); thread != nil {
			walkers[side].tracker = c.traces[side].track(thread)
			next, stop := iter.Pull2(c.traces[side].Events(thread, c.filter))
			defer stop()
			walkers[side].next = next
		}
	}
	a, b := &walkers[0], &walkers[1]
	for {
		if err := cmp.Or(a.fill(), b.fill()); err != nil || len(a.batch)+len(b.batch) == 0 {
			return nil, err
		}
		if len(a.batch) == 0 || len(b.batch) == 0 || !c.alike(a.batch[0], b.batch[0]) {
			return &Parting{a.entered, a.open.depth(), [2]Side{a.side(threads[0]), b.side(threads[1])}}, nil
		}
		a.advance()
		b.advance()
	}
}

func (c *comparison) alike(a, b Event) bool {
	if a.Kind != Enter || b.Kind != Enter {
		// An inexact end may have been a return, or not.
		ended := func(e Event) bool { return e.Kind != Enter && e.Kind != StillOpen }
		return a.Kind == b.Kind || ended(a) && ended(b) && (a.Kind == Inexact || b.Kind == Inexact)
	}
	first, second := c.traces[0].Site(a), c.traces[1].Site(b)
	return c.identities[0][first.Function.Index] == c.identities[1][second.Function.Index] &&
		(!c.byLine || first.Caller.Line == second.Caller.Line || first.Caller.Line == 0 || second.Caller.Line == 0)
}

// walker takes a thread's events one at a time.
type walker struct {
	*tracker
	next  func() ([]Event, error, bool)
	batch []Event
}

// fill leaves the batch empty only at the end.
func (w *walker) fill() (err error) {
	if len(w.batch) == 0 && w.next != nil {
		w.batch, err, _ = w.next()
		w.open.settle()
	}
	return err
}

func (w *walker) advance() {
	if e := &w.batch[0]; e.Kind == Enter {
		w.enter(e)
	} else {
		w.open.pop()
	}
	w.batch = w.batch[1:]
}

func (w *walker) side(thread *Thread) Side {
	side := Side{Thread: thread, Stack: w.callers(nil)}
	if len(w.batch) > 0 {
		side.Site, side.Event = w.trace.Site(w.batch[0]), w.batch[0]
	}
	return side
}
