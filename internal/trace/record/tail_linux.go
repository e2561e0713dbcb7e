package record

import (
	"iter"

	"github.com/backtrail/backtrail/internal/format/tracefile"
)

// tailBytes is enough events to hold the calls that follow a crash report.
const tailBytes = 4096

// tail holds the end of a thread's events.
type tail struct {
	pieces []piece
	// weight is that of all the pieces, and ticks the time before the first, if calls are counted.
	weight, ticks uint64
	spare         []byte
}

type piece struct {
	events        []byte
	weight, ticks uint64
}

// add adds events, and drops those that are not needed for some number of calls.
// Counting them is the larger part of a recorder's work, so for 0 it goes by size.
func (t *tail) add(events []byte, calls uint32) {
	added, need := piece{weight: uint64(len(events))}, uint64(tailBytes)
	if calls > 0 {
		added.weight, added.ticks = tracefile.Tally(events)
		need = max(uint64(calls), crashCalls)
	}
	if n := len(t.pieces); n == 0 || len(t.pieces[n-1].events)+len(events) > chunkSize {
		t.pieces, t.spare = append(t.pieces, piece{events: t.spare[:0]}), nil
	}
	last := &t.pieces[len(t.pieces)-1]
	last.events, last.weight, last.ticks = append(last.events, events...), last.weight+added.weight, last.ticks+added.ticks
	for t.weight += added.weight; t.weight-t.pieces[0].weight >= need; t.pieces = t.pieces[1:] {
		t.weight, t.ticks, t.spare = t.weight-t.pieces[0].weight, t.ticks+t.pieces[0].ticks, t.pieces[0].events
	}
}

// last yields the events from the start of the nth call from the end.
func (t *tail) last(n uint64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var total uint64
		for _, p := range t.pieces {
			calls, _ := tracefile.Tally(p.events)
			total += calls
		}
		skip, earlier, begun := total-min(total, n), t.ticks, false
		for _, p := range t.pieces {
			events := p.events
			if !begun {
				calls, ticks := tracefile.Tally(events)
				if calls <= skip {
					skip, earlier = skip-calls, earlier+ticks
					continue
				}
				events, begun = tracefile.SkipCalls(events, skip, earlier), true
			}
			if !yield(events) {
				return
			}
		}
	}
}
