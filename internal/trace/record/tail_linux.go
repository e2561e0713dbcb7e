package record

import (
	"iter"
	"math"
	"slices"

	"github.com/backtrail/backtrail/internal/format/tracefile"
)

// tailBytes is enough events to follow a crash report, if the trace's file cannot be read back.
const tailBytes = 4096

// tail holds the end of a thread's events.
type tail struct {
	pieces []piece
	// weight is that of all the pieces.
	weight uint64
	// dropped is what the events before the first piece left open, if calls are counted.
	dropped callers
	spare   []byte
	stretch stretch
}

type piece struct {
	events []byte
	weight uint64
	// stretches sum up its events, if calls are counted.
	stretches []stretch
}

// add adds events, and drops those that are not needed for some number of calls.
// Counting them is the larger part of a recorder's work, so for 0 it goes by size.
func (t *tail) add(events []byte, calls uint32) {
	if n := len(t.pieces); n == 0 || len(t.pieces[n-1].events)+len(events) > chunkSize {
		t.pieces, t.spare = append(t.pieces, piece{events: t.spare[:0]}), nil
	}
	last := &t.pieces[len(t.pieces)-1]
	last.events = append(last.events, events...)
	weight, need := uint64(len(events)), uint64(tailBytes)
	if calls > 0 {
		t.stretch.sum(last.events[len(last.events)-len(events):], math.MaxUint64)
		s := t.stretch
		s.open = slices.Clone(s.open)
		last.stretches, weight, need = append(last.stretches, s), s.calls, uint64(max(calls, shortTail))+1
	}
	last.weight += weight
	for t.weight += weight; t.weight-t.pieces[0].weight >= need; t.pieces = t.pieces[1:] {
		for _, s := range t.pieces[0].stretches {
			t.dropped.follow(&s)
		}
		t.weight, t.spare = t.weight-t.pieces[0].weight, t.pieces[0].events
	}
}

// last yields the events from the start of the nth call from the end, after the beginnings of its callers.
func (t *tail) last(n uint64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var total uint64
		for _, p := range t.pieces {
			calls, _ := tracefile.Tally(p.events)
			total += calls
		}
		skip, begun := total-min(total, n), false
		open := callers{slices.Clone(t.dropped.events), slices.Clone(t.dropped.starts), t.dropped.idle}
		for _, p := range t.pieces {
			events := p.events
			if !begun {
				var s stretch
				events = s.sum(events, skip)
				if open.follow(&s); len(events) == 0 {
					skip -= s.calls
					continue
				}
				for part := range open.parts() {
					if !yield(part) {
						return
					}
				}
				events, begun = tracefile.Delay(events, open.idle), true
			}
			if !yield(events) {
				return
			}
		}
	}
}

// stretch is what some events do to a thread's stack.
type stretch struct {
	calls, ticks uint64
	// closed counts the earlier calls that they end, and open holds their own that they do not.
	closed int
	open   []openCall
}

type openCall struct {
	// ticks counts from the start of the stretch.
	ticks     uint64
	site      uint32
	arguments []byte
}

// sum sums up events as far as the beginning of the call after the first n, and returns the rest.
func (s *stretch) sum(data []byte, n uint64) []byte {
	*s = stretch{open: s.open[:0]}
	var buffer [512]tracefile.Event
	for {
		// Near the nth call, events are taken one by one, so as to stop just before it.
		events, rest := tracefile.DecodeEvents(buffer[:min(max(n-s.calls, 1), uint64(len(buffer)))], data)
		if len(events) == 0 {
			return nil
		}
		if s.calls == n && events[0].Op == tracefile.Enter {
			return data
		}
		for _, e := range events {
			switch s.ticks += e.Ticks; e.Op {
			case tracefile.Enter:
				s.calls, s.open = s.calls+1, append(s.open, openCall{ticks: s.ticks, site: e.Operand})
			case tracefile.Return:
				s.close(1)
			case tracefile.Unwind:
				s.close(int(min(e.Operand, math.MaxInt32)))
			case tracefile.Arguments:
				if len(s.open) > 0 {
					s.open[len(s.open)-1].arguments = e.Record(data)
				}
			}
		}
		data = rest
	}
}

func (s *stretch) close(calls int) {
	own := min(calls, len(s.open))
	s.open, s.closed = s.open[:len(s.open)-own], s.closed+min(calls-own, math.MaxInt32-s.closed)
}

// callers holds the calls that are open, as the events that began them.
type callers struct {
	events []byte
	// starts says where each call's events are.
	starts []uint32
	// idle is how many ticks have passed since the last of them began.
	idle uint64
}

func (c *callers) follow(s *stretch) {
	if depth := max(len(c.starts)-s.closed, 0); depth < len(c.starts) {
		_, ticks := tracefile.Tally(c.events[c.starts[depth]:])
		c.events, c.starts, c.idle = c.events[:c.starts[depth]], c.starts[:depth], c.idle+ticks
	}
	var before uint64
	for _, call := range s.open {
		c.starts = append(c.starts, uint32(len(c.events)))
		c.events = tracefile.AppendEvent(c.events, tracefile.Event{Ticks: c.idle + call.ticks - before, Op: tracefile.Enter, Operand: call.site})
		if c.idle, before = 0, call.ticks; call.arguments != nil {
			c.events = tracefile.AppendRecord(c.events, tracefile.Arguments, call.arguments)
		}
	}
	c.idle += s.ticks - before
}

// parts yields the events in pieces that each fit a chunk.
func (c *callers) parts() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var from uint32
		for _, start := range c.starts {
			if start-from >= tracefile.MaxEvents/2 {
				if !yield(c.events[from:start]) {
					return
				}
				from = start
			}
		}
		if len(c.events) > 0 {
			yield(c.events[from:])
		}
	}
}
