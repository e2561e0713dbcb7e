package trace

import (
	"regexp"
	"slices"
	"strconv"
	"time"
)

// Filter chooses calls. Its zero value keeps them all.
type Filter struct {
	// Function keeps the calls of matching functions, and all calls below those.
	Function *regexp.Regexp
	// Depth, unless zero, is how many levels to keep.
	Depth int
	// Threads are IDs or names.
	Threads []string
	// MinDuration is the least that a call must have lasted.
	MinDuration time.Duration
}

// Select returns the threads that a filter keeps.
func (t *Trace) Select(filter Filter) []*Thread {
	return slices.DeleteFunc(slices.Clone(t.Threads), func(thread *Thread) bool {
		return len(filter.Threads) > 0 &&
			!slices.Contains(filter.Threads, strconv.Itoa(thread.ID)) && !slices.Contains(filter.Threads, thread.Name)
	})
}

// sieve returns a function to pass one thread's batches through. It may overwrite them.
func (f Filter) sieve(t *Trace) func([]Event) []Event {
	var stages []func([]Event) []Event
	if f.Function != nil {
		stages = append(stages, below(t, f.Function))
	}
	if f.Depth > 0 {
		stages = append(stages, shallow(f.Depth))
	}
	if f.MinDuration > 0 {
		stages = append(stages, lasting(int64(f.MinDuration)))
	}
	return func(events []Event) []Event {
		for _, stage := range stages {
			events = stage(events)
		}
		return events
	}
}

func below(t *Trace, pattern *regexp.Regexp) func([]Event) []Event {
	const unknown, yes, no = 0, 1, 2
	matches := make([]uint8, len(t.Functions))
	depth := 0
	return func(events []Event) []Event {
		kept := events[:0]
		for _, e := range events {
			if depth == 0 {
				function := t.Site(e).Function
				if matches[function.Index] == unknown {
					if matches[function.Index] = no; function.matches(pattern.MatchString) {
						matches[function.Index] = yes
					}
				}
				if matches[function.Index] == no {
					continue
				}
			}
			depth += step(e)
			kept = append(kept, e)
		}
		return kept
	}
}

// step is how an event changes the depth.
func step(e Event) int {
	if e.Kind == Enter {
		return 1
	}
	return -1
}

func shallow(levels int) func([]Event) []Event {
	depth := 0
	return func(events []Event) []Event {
		kept := events[:0]
		for _, e := range events {
			before := depth
			if depth += step(e); min(before, depth) < levels {
				kept = append(kept, e)
			}
		}
		return kept
	}
}

// lasting holds each entry back until it, or a call inside it, proves long enough.
func lasting(least int64) func([]Event) []Event {
	var held, kept []Event
	return func(events []Event) []Event {
		kept = kept[:0]
		for _, e := range events {
			switch {
			case e.Kind == Enter:
				held = append(held, e)
			case len(held) > 0 && e.Time-held[len(held)-1].Time < least:
				held = held[:len(held)-1]
			default:
				kept, held = append(append(kept, held...), e), held[:0]
			}
		}
		return kept
	}
}
