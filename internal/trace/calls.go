package trace

import "iter"

// Call is one whole call.
type Call struct {
	*Site
	// Depth is 0 for a call with no recorded caller.
	Depth int
	// Start is in nanoseconds since the trace began.
	Start, Duration int64
	// Ended is Return, Unwound or StillOpen.
	Ended Kind
	// Inner counts the calls below it, which follow it.
	Inner int64
	// Shape is a hash of its site, how it ended, and the shapes of its callees.
	Shape uint64
}

// window is how many calls are held while we wait for one to end. The ends of
// calls with more than that below them come from a pass of their own.
const window = 1 << 14

// CallPasses is how many times Calls reads a thread.
const CallPasses = 2

// Calls yields a thread's calls in order of entry. Each is valid until the next.
// An error, if any, comes last.
func (t *Trace) Calls(thread *Thread, filter Filter) iter.Seq2[*Call, error] {
	return func(yield func(*Call, error) bool) {
		long := map[int64]Call{}
		var tracker tracker
		for events, err := range t.Events(thread, filter) {
			if err != nil {
				break // The second pass meets it again, after the calls before it.
			}
			for _, e := range events {
				if ordinal, call := tracker.follow(t, e); call != nil && call.Inner >= window-1 {
					long[ordinal] = *call
				}
			}
		}
		t.inOrder(thread, filter, long, yield)
	}
}

func (t *Trace) inOrder(thread *Thread, filter Filter, long map[int64]Call, yield func(*Call, error) bool) {
	// A slot is empty, with no site, from its call's entry until its end.
	ring := make([]Call, window>>shrink(thread))
	mask := int64(len(ring) - 1)
	var tracker tracker
	var next int64
	for events, err := range t.Events(thread, filter) {
		if err != nil {
			yield(nil, err)
			return
		}
		for _, e := range events {
			if ordinal, call := tracker.follow(t, e); call != nil && ordinal >= next {
				ring[ordinal&mask] = *call
			}
			for ; next < tracker.entered; next++ {
				slot := &ring[next&mask]
				if slot.Site == nil && tracker.entered-next >= window {
					*slot = long[next]
				}
				if slot.Site == nil {
					break
				}
				if !yield(slot, nil) {
					return
				}
				slot.Site = nil
			}
		}
	}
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

// tracker makes whole calls of events.
type tracker struct {
	open     []Call
	ordinals []int64
	entered  int64
}

// follow returns the call that an event ends, if it ends one, and how many began before it.
func (k *tracker) follow(t *Trace, e Event) (int64, *Call) {
	if e.Kind == Enter {
		k.open = append(k.open, Call{Site: t.Site(e), Depth: len(k.open), Start: e.Time, Shape: t.Site(e).shape})
		k.ordinals = append(k.ordinals, k.entered)
		k.entered++
		return 0, nil
	}
	top := len(k.open) - 1
	call, ordinal := &k.open[top], k.ordinals[top]
	call.Duration, call.Ended, call.Inner = e.Time-call.Start, e.Kind, k.entered-ordinal-1
	call.Shape = mix(call.Shape, uint64(e.Kind))
	if k.open, k.ordinals = k.open[:top], k.ordinals[:top]; top > 0 {
		k.open[top-1].Shape = mix(k.open[top-1].Shape, call.Shape)
	}
	return ordinal, call
}

func mix(hash, value uint64) uint64 {
	hash = (hash*0x9e3779b97f4a7c15 + value + 1) * 0xbf58476d1ce4e5b9
	return hash ^ hash>>29
}
