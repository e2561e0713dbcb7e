package trace

import (
	"cmp"
	"container/heap"
	"slices"
)

// Slow is one of the longest calls.
type Slow struct {
	Call
	Thread *Thread
	// Stack holds the calls that were open above it, the innermost first. Depth says if there were more than MaxStack.
	Stack []*Site

	weight int64
}

// Slowest returns the n calls that lasted longest, or that took the most time of their own, the slowest first.
// The filter's Function chooses the calls to rank, and leaves them their callers.
func (t *Trace) Slowest(filter Filter, n int, bySelf bool) ([]*Slow, error) {
	var ranked []bool
	if filter.Function != nil {
		ranked = t.matching(filter.Function)
		filter.Function, filter.sought = nil, ranked
	}
	var best slowHeap
	for _, thread := range t.Select(filter) {
		tracker := t.track(thread)
		for events, err := range t.Events(thread, filter) {
			if err != nil {
				return nil, err
			}
			tracker.open.settle()
			for i := range events {
				e := &events[i]
				if e.Kind == Enter {
					tracker.enter(e)
					continue
				}
				var outcome Outcome
				began := tracker.end(e, &outcome)
				weight := outcome.Duration
				if bySelf {
					weight = outcome.Self
				}
				if ranked != nil && !ranked[t.callees[e.site]] || len(best) == n && (n == 0 || weight <= best[0].weight) {
					continue
				}
				slow := best.vacate(n)
				call := Call{t.Site(*e), tracker.open.depth(), began.Time, began.Record, outcome}
				*slow = Slow{call, thread, tracker.callers(slow.Stack[:0]), weight}
				heap.Push(&best, slow)
			}
		}
	}
	slices.SortFunc(best, func(a, b *Slow) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.Start, b.Start), cmp.Compare(a.Depth, b.Depth))
	})
	return best, nil
}

// slowHeap has the quickest of its calls first.
type slowHeap []*Slow

// vacate makes room for a call, and returns memory for it.
func (h *slowHeap) vacate(limit int) *Slow {
	if len(*h) < limit {
		return new(Slow)
	}
	return heap.Pop(h).(*Slow)
}

func (h *slowHeap) Len() int           { return len(*h) }
func (h *slowHeap) Less(i, j int) bool { return (*h)[i].weight < (*h)[j].weight }
func (h *slowHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *slowHeap) Push(slow any)      { *h = append(*h, slow.(*Slow)) }

func (h *slowHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
