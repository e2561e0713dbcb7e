package trace

import "slices"

// tracker makes whole calls of events. Its user settles its stack.
type tracker struct {
	trace   *Trace
	open    stack[beginning]
	entered int64
	values  *Values
	// resumes is the time before which no call's own time is known.
	resumes int64
}

func (t *Trace) track(thread *Thread) *tracker {
	return &tracker{trace: t, values: t.Values(), resumes: t.KeptFrom(thread)}
}

type beginning struct {
	Event
	// ordinal is how many calls began before it.
	ordinal int64
	// inCallees and shape sum up the calls that it has made.
	inCallees int64
	shape     uint64
}

func (k *tracker) enter(e *Event) {
	k.open.push(beginning{})
	began := k.open.peek()
	if began.Event, began.ordinal = *e, k.entered; e.Record != 0 {
		began.shape = k.values.hash(e.Record)
	}
	k.entered++
}

// end fills in the outcome of the call that an event ends. Its beginning is valid until the next event.
func (k *tracker) end(e *Event, outcome *Outcome) *beginning {
	began := k.open.pop()
	accounted := max(e.Time, k.resumes) - max(began.Time, k.resumes)
	outcome.Duration, outcome.Self, outcome.Inner = e.Time-began.Time, accounted-began.inCallees, k.entered-began.ordinal-1
	outcome.Result, outcome.Ended, outcome.Cut = e.Record, e.Kind, e.Cut || began.Cut
	if e.Record != 0 {
		began.shape = mix(began.shape, k.values.hash(e.Record))
	}
	// Nothing follows an open call to repeat it, and millions of hashes would not pack.
	if outcome.Shape = 0; e.Kind != StillOpen {
		outcome.Shape = mix(mix(began.shape, k.trace.Site(*e).shape), uint64(e.Kind))
	}
	if len(k.open.top) > 0 {
		caller := k.open.peek()
		caller.inCallees, caller.shape = caller.inCallees+accounted, mix(caller.shape, outcome.Shape)
	}
	return began
}

// callers appends the sites of the nearest open calls, the innermost first.
func (k *tracker) callers(sites []*Site) []*Site {
	for _, call := range slices.Backward(k.open.nearest()) {
		sites = append(sites, k.trace.sites[call.site])
	}
	return sites
}

func mix(hash, value uint64) uint64 {
	hash = (hash*0x9e3779b97f4a7c15 + value + 1) * 0xbf58476d1ce4e5b9
	return hash ^ hash>>29
}
