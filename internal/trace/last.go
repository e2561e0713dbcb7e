package trace

import (
	"time"

	"github.com/backtrail/backtrail/internal/format/tracefile"
)

// KeptFrom returns the time before which --last kept only a thread's open calls, or 0 if it dropped nothing.
// Those open calls come first in the trace, so they are however many the thread has beyond Trace.Last.
func (t *Trace) KeptFrom(thread *Thread) int64 {
	if t.Last == 0 {
		return 0
	}
	thread.resumed.Do(func() {
		callers := -int64(t.Last)
		// Damage is left for Events to report.
		_ = t.Stored(thread, func(events []byte) bool {
			calls, _ := tracefile.Tally(events)
			callers += int64(calls)
			return true
		})
		if callers <= 0 {
			return
		}
		var ticks uint64
		var buffer [512]tracefile.Event
		_ = t.Stored(thread, func(data []byte) bool {
			for events, rest := tracefile.DecodeEvents(buffer[:], data); len(events) > 0; events, rest = tracefile.DecodeEvents(buffer[:], rest) {
				for _, e := range events {
					if ticks += e.Ticks; e.Op == tracefile.Enter {
						if callers--; callers < 0 {
							thread.resumedAt = thread.clock.time(ticks)
							return false
						}
					}
				}
			}
			return true
		})
	})
	return thread.resumedAt
}

// accounted narrows a filter to the time that a thread's calls account for. What its
// open callers spent in the calls that --last dropped must not pass for their own.
func (t *Trace) accounted(thread *Thread, filter Filter) Filter {
	if from := time.Duration(t.KeptFrom(thread)); filter.To == 0 || from < filter.To {
		filter.From = max(filter.From, from)
	} else {
		filter.From, filter.To = maxTime, 0
	}
	return filter
}
