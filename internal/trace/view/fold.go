package view

import "github.com/backtrail/backtrail/internal/trace"

const (
	// maxPeriod is the most calls in a loop's body that are seen to repeat.
	maxPeriod = 16
	// lookahead is how many calls a body of several may have, with all those below them.
	lookahead = 4096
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
	// levels holds, for each depth, the calls of the function that is open above it.
	levels []level
}

type level struct {
	// shown holds the shapes of the last calls shown, the latest last.
	shown []uint64
	run   run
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
	for ; len(f.levels) > depth; f.levels = f.levels[:len(f.levels)-1] {
		f.endRun(len(f.levels) - 1)
		f.levels[len(f.levels)-1].shown = f.levels[len(f.levels)-1].shown[:0]
	}
}

func (f *folder) endRun(depth int) {
	if l := &f.levels[depth]; l.run.times > 0 {
		f.repeat(depth, l.run)
		l.run, l.shown = run{}, l.shown[:0]
	}
}

// consider shows the first of some calls, unless it starts a repeat.
func (f *folder) consider(calls []trace.Call) {
	depth := calls[0].Depth
	if f.closeLevels(depth + 1); len(f.levels) == depth {
		if depth < cap(f.levels) {
			f.levels = f.levels[:depth+1]
		} else {
			f.levels = append(f.levels, level{})
		}
	}
	l := &f.levels[depth]
	if l.run.times > 0 && f.repeats(l, calls, l.run.period) {
		return
	}
	f.endRun(depth)
	for period := 1; period <= len(l.shown); period++ {
		if f.repeats(l, calls, period) {
			return
		}
	}
	if len(l.shown) == maxPeriod {
		l.shown = l.shown[:copy(l.shown, l.shown[1:])]
	}
	l.shown = append(l.shown, calls[0].Shape)
	f.show(&calls[0])
}

// repeats adds the next calls to a level's run, if they are like the last few shown.
func (f *folder) repeats(l *level, calls []trace.Call, period int) bool {
	var next, duration int64
	for _, shape := range l.shown[len(l.shown)-period:] {
		if next >= int64(min(len(calls), lookahead)) || calls[next].Depth != calls[0].Depth || calls[next].Shape != shape {
			return false
		}
		next, duration = next+1+calls[next].Inner, duration+calls[next].Duration
	}
	f.skip, l.run = next, run{period, l.run.times + 1, l.run.duration + duration}
	return true
}
