package export

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/backtrail/backtrail/internal/trace"
)

const (
	// keptOfEach is how many of each function's slowest calls are remembered.
	keptOfEach = 5
	// keptUnwound is how many of the calls that an exception or a longjmp left are remembered.
	keptUnwound = 2000
	// A call is unusual if it took unusualFactor times as long as the usual one of its function, of which there are leastUsual.
	unusualFactor, leastUsual = 5, 5
)

// survey is what one pass over the calls finds, by which the page chooses those to show singly.
type survey struct {
	// functions is indexed as Trace.Functions is.
	functions []functionSurvey
	siteCalls map[*trace.Site]*int64
	// threadCalls counts each thread's calls, and tooDeep those that a timeline has no row for.
	threadCalls map[*trace.Thread]int64
	tooDeep     int64
	durations   histogram
	// lives adds up each thread's time from its first call to the end of its last.
	lives   int64
	unwound []trace.Slow
	unusual []unusualCall
}

type functionSurvey struct {
	// calls and time count only the outermost calls of a recursion, since the inner ones are no measure of them.
	calls, time   int64
	unwound, open int64
	// nesting is how many of its calls are open.
	nesting int
	// slowest has the longest first.
	slowest []trace.Slow
	// site and siteCalls save a look-up when a function is called from the same place again.
	site      *trace.Site
	siteCalls *int64
}

// usual returns the mean duration of a function's calls other than the slowest, or zero if those are few.
func (f *functionSurvey) usual() int64 {
	calls, time := f.calls-int64(len(f.slowest)), f.time
	if calls < leastUsual {
		return 0
	}
	for _, call := range f.slowest {
		time -= call.Duration
	}
	return max(time/calls, 1)
}

// unusualCall is one that took far longer than others of its function.
type unusualCall struct {
	trace.Slow
	excess int64
	// explained means that most of the excess is that of another in the list.
	explained bool
}

func (p *tracePage) takeSurvey() (*survey, error) {
	s := &survey{functions: make([]functionSurvey, len(p.Functions)), siteCalls: map[*trace.Site]*int64{}, threadCalls: map[*trace.Thread]int64{}}
	for _, thread := range p.threads {
		var open []trace.Event
		var calls, first, last int64
		for events, err := range p.Events(thread, p.Filter) {
			if err != nil {
				return nil, err
			}
			for _, e := range events {
				if e.Kind == trace.Enter {
					if calls == 0 {
						first = e.Time
					}
					open, calls = append(open, e), calls+1
					s.functions[p.Site(e).Function.Index].nesting++
					continue
				}
				depth := len(open) - 1
				s.add(thread, p.Site(e), depth, &open[depth], &e)
				open, last = open[:depth], e.Time
			}
		}
		s.threadCalls[thread], s.lives = calls, s.lives+last-first
	}
	s.findUnusual()
	return s, nil
}

func (s *survey) add(thread *trace.Thread, site *trace.Site, depth int, began, ended *trace.Event) {
	f, duration := &s.functions[site.Function.Index], ended.Time-began.Time
	if f.site != site {
		if s.siteCalls[site] == nil {
			s.siteCalls[site] = new(int64)
		}
		f.site, f.siteCalls = site, s.siteCalls[site]
	}
	*f.siteCalls++
	if f.nesting--; f.nesting == 0 {
		f.calls, f.time = f.calls+1, f.time+duration
	}
	switch ended.Kind {
	case trace.Unwound:
		f.unwound++
	case trace.StillOpen:
		f.open++
	}
	if depth >= maxTimelineDepth {
		s.tooDeep++
	} else {
		s.durations.add(duration)
	}
	isSlow := f.nesting == 0 && (len(f.slowest) < keptOfEach || duration > f.slowest[keptOfEach-1].Duration)
	isUnwound := ended.Kind == trace.Unwound && len(s.unwound) < keptUnwound
	if !isSlow && !isUnwound {
		return
	}
	outcome := trace.Outcome{Duration: duration, Result: ended.Record, Ended: ended.Kind}
	call := trace.Slow{Call: trace.Call{Site: site, Depth: depth, Start: began.Time, Arguments: began.Record, Outcome: outcome}, Thread: thread}
	if isUnwound {
		s.unwound = append(s.unwound, call)
	}
	if isSlow {
		place, _ := slices.BinarySearchFunc(f.slowest, duration-1, func(other trace.Slow, duration int64) int { return cmp.Compare(duration, other.Duration) })
		f.slowest = slices.Insert(f.slowest[:min(len(f.slowest), keptOfEach-1)], min(place, len(f.slowest), keptOfEach-1), call)
	}
}

// findUnusual lists the calls that overran by the most. One delay makes a whole chain of calls late, and is listed once.
func (s *survey) findUnusual() {
	var all []unusualCall
	for i := range s.functions {
		f := &s.functions[i]
		for _, call := range f.slowest {
			if usual := f.usual(); usual > 0 && call.Duration/unusualFactor >= usual && call.Ended != trace.StillOpen {
				all = append(all, unusualCall{Slow: call, excess: call.Duration - usual})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b unusualCall) int {
		return cmp.Or(cmp.Compare(b.Duration, a.Duration), cmp.Compare(a.Depth, b.Depth))
	})
	const considered = 40 * listedCalls
	for _, call := range all[:min(len(all), considered)] {
		isCovered := false
		for i := range s.unusual {
			outer := &s.unusual[i]
			if outer.Thread != call.Thread || call.Start < outer.Start || call.Start+call.Duration > outer.Start+outer.Duration {
				continue
			}
			if s.standsFor(outer.Function, call.Function) {
				isCovered = true
			} else if call.excess > outer.excess/2 {
				outer.explained = true
			}
		}
		if !isCovered {
			s.unusual = append(s.unusual, call)
		}
	}
	s.unusual = slices.DeleteFunc(s.unusual, func(call unusualCall) bool { return call.explained })
	slices.SortStableFunc(s.unusual, func(a, b unusualCall) int { return cmp.Compare(b.excess, a.excess) })
	s.unusual = s.unusual[:min(len(s.unusual), listedCalls)]
}

// standsFor reports whether a delay is better known by an outer function than by one below it. A request's handler
// is what a reader looks for: not the thread's loop around it, nor the library's code that started the thread.
func (s *survey) standsFor(outer, inner *trace.Function) bool {
	const fewCalls, turns = 100, 10
	calls := s.functions[outer.Index].calls
	isLoop := calls < fewCalls && s.functions[inner.Index].calls >= turns*calls
	return inner.Library && !outer.Library || !isLoop && outer.Library == inner.Library
}

// histogram counts durations by their top four bits.
type histogram [64 * 8]int64

func (h *histogram) add(duration int64) {
	shift := max(bits.Len64(uint64(max(duration, 0)))-4, 0)
	h[8*shift+int(max(duration, 0)>>shift)]++
}

// leastOfTop returns a duration that no more than n reach.
func (h *histogram) leastOfTop(n int64) int64 {
	for i := len(h) - 1; i >= 0; i-- {
		if n -= h[i]; n < 0 {
			shift := max(i/8-1, 0)
			return int64(i-8*shift+1) << shift
		}
	}
	return 0
}
