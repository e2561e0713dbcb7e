package trace

import "iter"

// Call is one whole call.
type Call struct {
	*Site
	// Depth is 0 for a call with no recorded caller.
	Depth int
	// Start is in nanoseconds since the trace began.
	Start     int64
	Arguments Record
	Outcome
}

// Outcome is what is known of a call once it has ended.
type Outcome struct {
	// Self is the part of Duration in which none of its callees ran.
	Duration, Self int64
	// Inner counts the calls below it, which follow it.
	Inner int64
	// Shape is a hash of its site, its values, how it ended, and the shapes of its callees.
	Shape  uint64
	Result Record
	// Ended is any kind but Enter.
	Ended Kind
	// Cut means that it reaches past the filter's stretch of time, and only its part in that counts.
	Cut bool
}

// window is how many calls are held while we wait for one to end. The outcomes of
// calls with more than that below them come from a pass of their own.
const window = 1 << 14

// CallPasses is how many times Calls reads a thread.
const CallPasses = 2

// Calls yields a thread's calls in order of entry. Each is valid until the next.
// An error, if any, comes last.
func (t *Trace) Calls(thread *Thread, filter Filter) iter.Seq2[*Call, error] {
	return func(yield func(*Call, error) bool) {
		long := t.longCalls(thread, filter)
		// A slot's call has not ended while its Ended is Enter.
		ring := make([]Call, window>>shrink(thread))
		mask := int64(len(ring) - 1)
		tracker := t.track(thread)
		var next int64
		for events, err := range t.Events(thread, filter) {
			if err != nil {
				yield(nil, err)
				return
			}
			tracker.open.settle()
			long.settle()
			for i := range events {
				if e := &events[i]; e.Kind == Enter {
					slot := &ring[tracker.entered&mask]
					slot.Site, slot.Depth, slot.Start, slot.Arguments, slot.Ended = t.Site(*e), tracker.open.depth(), e.Time, e.Record, Enter
					tracker.enter(e)
				} else if ordinal := tracker.open.peek().ordinal; ordinal >= next {
					tracker.end(e, &ring[ordinal&mask].Outcome)
				} else {
					tracker.end(e, new(Outcome))
				}
				for ; next < tracker.entered; next++ {
					slot := &ring[next&mask]
					if slot.Ended == Enter && tracker.entered-next >= window && len(long.top) > 0 {
						slot.Outcome = long.pop().Outcome
					}
					if slot.Ended == Enter {
						break
					}
					if !yield(slot, nil) {
						return
					}
				}
			}
		}
	}
}

type longCall struct {
	ordinal int64
	Outcome
}

// longCalls returns the outcomes of the calls that outlast the window, with the first to begin on top.
func (t *Trace) longCalls(thread *Thread, filter Filter) *stack[longCall] {
	var byEnd, callers, byEntry stack[longCall]
	tracker := t.track(thread)
	var outcome Outcome
	filter.Tally = nil
	for events, err := range t.Events(thread, filter) {
		if err != nil {
			break // The second pass meets it again, after the calls before it.
		}
		tracker.open.settle()
		byEnd.settle()
		for i := range events {
			if e := &events[i]; e.Kind == Enter {
				tracker.enter(e)
			} else if began := tracker.end(e, &outcome); outcome.Inner >= window-1 {
				byEnd.push(longCall{began.ordinal, outcome})
			}
		}
	}
	// Going back through the ends, a call comes before its callees. It waits until they have all been placed.
	for byEnd.depth()+callers.depth() > 0 {
		byEnd.settle()
		callers.settle()
		byEntry.settle()
		if byEnd.depth() == 0 || callers.depth() > 0 && callers.peek().ordinal > byEnd.peek().ordinal {
			byEntry.push(*callers.pop())
		} else {
			callers.push(*byEnd.pop())
		}
	}
	return &byEntry
}

// shrink says how many times the window can be halved for a thread with few calls.
func shrink(thread *Thread) int {
	// Even packed, a call takes more than a bit.
	halvings := 0
	for size := int64(window); size > 1 && size/2 > 8*thread.Size; size /= 2 {
		halvings++
	}
	return halvings
}
