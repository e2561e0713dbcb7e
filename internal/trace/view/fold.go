package view

import (
	"slices"

	"github.com/backtrail/backtrail/internal/trace"
)

const (
	// maxPeriod is the most calls in a loop's body that are seen to repeat.
	maxPeriod = 64
	// lookahead is how many calls a body of several may have, with all those below them.
	lookahead = 4096
	// keptLevels is how far up a deep stack the calls that were shown are remembered.
	keptLevels = 4096
)

// run is a stretch of calls that repeats the last few that were shown.
type run struct {
	period          int
	times, duration int64
}

// folder passes on calls, except those that only repeat their elder siblings.
// Two calls are alike if they come from one line and made alike calls themselves.
type folder struct {
	show   func(call *trace.Call)
	repeat func(depth int, r run)

	queue []trace.Call
	// skip counts the calls to come that are part of a run.
	skip int64
	// levels holds, for each depth from base on, the calls of the function that is open above it.
	levels []level
	base   int
}

type level struct {
	// past holds its last calls, the latest last.
	past []pastCall
	run  run
}

type pastCall struct {
	shape uint64
	// shown is false for one in a run. A loop's body may hold a run, but does not start in one.
	shown bool
}

func (l *level) remember(call pastCall) {
	if len(l.past) == 2*maxPeriod {
		l.past = slices.Delete(l.past, 0, maxPeriod)
	}
	l.past = append(l.past, call)
}

func (f *folder) add(call *trace.Call) {
	if f.queue = append(f.queue, *call); len(f.queue) >= 2*lookahead {
		f.advance(lookahead)
	}
}

func (f *folder) finish() {
	f.advance(len(f.queue))
	f.closeLevels(0)
}

// advance deals with the first n calls of the queue.
func (f *folder) advance(n int) {
	for i := range n {
		if f.skip == 0 {
			f.consider(f.queue[i:])
		}
		f.skip = max(f.skip-1, 0)
	}
	f.queue = f.queue[:copy(f.queue, f.queue[n:])]
}

func (f *folder) closeLevels(depth int) {
	for ; len(f.levels) > max(depth-f.base, 0); f.levels = f.levels[:len(f.levels)-1] {
		f.endRun(f.base + len(f.levels) - 1)
		f.levels[len(f.levels)-1].past = f.levels[len(f.levels)-1].past[:0]
	}
}

func (f *folder) endRun(depth int) {
	if l := &f.levels[depth-f.base]; l.run.times > 0 {
		f.repeat(depth, l.run)
		for range min(l.run.times, maxPeriod) * int64(l.run.period) {
			l.remember(pastCall{shape: l.past[len(l.past)-l.run.period].shape})
		}
		l.run = run{}
	}
}

// level closes those below a depth, and returns the one at it.
func (f *folder) level(depth int) *level {
	f.closeLevels(depth + 1)
	if f.base = min(f.base, depth); len(f.levels) == 2*keptLevels {
		f.levels, f.base = slices.Delete(f.levels, 0, keptLevels), f.base+keptLevels
	}
	f.levels = slices.Grow(f.levels, 1)[:depth-f.base+1]
	return &f.levels[depth-f.base]
}

// consider shows the first of some calls, unless it starts a repeat.
func (f *folder) consider(calls []trace.Call) {
	depth := calls[0].Depth
	l := f.level(depth)
	if l.run.times > 0 && f.repeats(l, calls, l.run.period) {
		return
	}
	f.endRun(depth)
	for period := 1; period <= min(len(l.past), maxPeriod); period++ {
		if l.past[len(l.past)-period] == (pastCall{calls[0].Shape, true}) && f.repeats(l, calls, period) {
			return
		}
	}
	l.remember(pastCall{calls[0].Shape, true})
	f.show(&calls[0])
}

// repeats adds the next calls to a level's run, if they are like its last few.
func (f *folder) repeats(l *level, calls []trace.Call, period int) bool {
	var next, duration int64
	for _, past := range l.past[len(l.past)-period:] {
		if next >= int64(min(len(calls), lookahead)) || calls[next].Depth != calls[0].Depth || calls[next].Shape != past.shape {
			return false
		}
		next, duration = next+1+calls[next].Inner, duration+calls[next].Duration
	}
	f.skip, l.run = next, run{period, l.run.times + 1, l.run.duration + duration}
	return true
}
