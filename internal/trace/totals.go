package trace

import (
	"cmp"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/parallel"
)

// Total is what one function's calls add up to.
type Total struct {
	*Function
	Calls int64
	// Time counts each nanosecond in which the function was on a thread's stack
	// once, however deep it recursed. Self is the part in which it was on top.
	Time, Self int64
}

// Totals returns a total for each function that was called, the longest first.
// The time of calls that the filter drops is their caller's own.
func (t *Trace) Totals(filter Filter) ([]Total, error) {
	threads := t.Select(filter)
	errs := make([]error, len(threads))
	var idle []*counter
	var mu sync.Mutex
	parallel.For(len(threads), func(i int) {
		var c *counter
		mu.Lock()
		if len(idle) > 0 {
			c, idle = idle[len(idle)-1], idle[:len(idle)-1]
		} else {
			c = &counter{functions: make([]count, len(t.Functions)+1)}
		}
		mu.Unlock()
		errs[i] = c.add(t, threads[i], filter)
		mu.Lock()
		idle = append(idle, c)
		mu.Unlock()
	})
	var totals []Total
	for i, function := range t.Functions {
		total := Total{Function: function}
		for _, c := range idle {
			n := c.functions[i+1]
			total.Calls, total.Time, total.Self = total.Calls+n.calls, total.Time+n.time, total.Self+n.self
		}
		if total.Calls > 0 {
			totals = append(totals, total)
		}
	}
	slices.SortStableFunc(totals, func(a, b Total) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Name, b.Name))
	})
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return totals, errs[i]
	}
	return totals, nil
}

// counter adds up one thread after another. Its first count takes the time outside any call.
type counter struct{ functions []count }

type count struct {
	calls, time, self int64
	// open is how many of the function's calls are on the stack.
	open int64
}

func (c *counter) add(t *Trace, thread *Thread, filter Filter) error {
	open := stack[int32]{top: []int32{0}}
	var before int64
	for events, err := range t.Events(thread, t.accounted(thread, filter)) {
		if err != nil {
			return err
		}
		open.settle()
		open.top, before = c.addBatch(t.callees, events, open.top, before)
	}
	return nil
}

// addBatch takes and returns the open calls, as indexes of counts, and the time of the last event.
func (c *counter) addBatch(callees []int32, events []Event, open []int32, before int64) ([]int32, int64) {
	counts := c.functions
	for i := range events {
		e, top := &events[i], &counts[open[len(open)-1]]
		top.self, before = top.self+e.Time-before, e.Time
		if e.Kind != Enter {
			if open, top.open = open[:len(open)-1], top.open-1; top.open == 0 {
				top.time += e.Time
			}
			continue
		}
		index := callees[e.site] + 1
		callee := &counts[index]
		if callee.open == 0 {
			callee.time -= e.Time
		}
		callee.calls, callee.open, open = callee.calls+1, callee.open+1, append(open, index)
	}
	return open, before
}
