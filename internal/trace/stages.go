package trace

import "sync/atomic"

// sink takes a batch of one thread's events, which it may overwrite, and reports whether it wants more.
type sink func([]Event) bool

// batcher gathers events for a sink.
type batcher struct {
	next    sink
	batch   []Event
	stopped bool
}

func (b *batcher) add(e Event) {
	if b.batch = append(b.batch, e); len(b.batch) == batchSize {
		b.flush()
	}
}

// flush passes the batch on, and reports whether more is wanted.
func (b *batcher) flush() bool {
	b.stopped = b.stopped || !b.next(b.batch)
	b.batch = b.batch[:0]
	return !b.stopped
}

// step is how an event changes the depth.
func step(e Event) int {
	if e.Kind == Enter {
		return 1
	}
	return -1
}

func noting(seen *atomic.Bool, next sink) sink {
	return func(events []Event) bool {
		if len(events) > 0 && !seen.Load() {
			seen.Store(true)
		}
		return next(events)
	}
}

func below(t *Trace, matches []bool, next sink) sink {
	depth := 0
	return func(events []Event) bool {
		kept := events[:0]
		for _, e := range events {
			if depth > 0 || matches[t.callees[e.site]] {
				depth, kept = depth+step(e), append(kept, e)
			}
		}
		return next(kept)
	}
}

func without(t *Trace, matches []bool, next sink) sink {
	return func(events []Event) bool {
		kept := events[:0]
		for _, e := range events {
			if !matches[t.callees[e.site]] {
				kept = append(kept, e)
			}
		}
		return next(kept)
	}
}

// folding keeps the first of each chain of library calls. The program's own callbacks, below them, are kept too.
func (f Filter) folding(t *Trace, next sink) sink {
	sought := f.sought
	if sought == nil {
		sought = t.matching(f.Function)
	}
	// innermost counts the library calls that are open below the program's innermost own call, and outer those below the others.
	var innermost int32
	var outer stack[int32]
	return func(events []Event) bool {
		outer.settle()
		kept, folded := events[:0], 0
		callees, library, chain := t.callees, t.library, innermost
		for i := range events {
			e := &events[i]
			switch index, before := callees[e.site], chain; {
			case library[index]:
				if chain += int32(step(*e)); min(before, chain) > 0 && !sought[index] {
					folded += max(int(chain-before), 0)
					continue
				}
			case e.Kind == Enter:
				outer.push(chain)
				chain = 0
			default:
				chain = *outer.pop()
			}
			kept = append(kept, *e)
		}
		if innermost = chain; f.Tally != nil {
			f.Tally.Folded.Add(int64(folded))
		}
		return next(kept)
	}
}

func shallow(levels int, next sink) sink {
	depth := 0
	return func(events []Event) bool {
		kept := events[:0]
		for _, e := range events {
			before := depth
			if depth += step(e); min(before, depth) < levels {
				kept = append(kept, e)
			}
		}
		return next(kept)
	}
}

// lasting holds each entry back until it, or a call inside it, proves long enough.
func lasting(least int64, next sink) sink {
	var held stack[Event]
	out := batcher{next: next}
	return func(events []Event) bool {
		held.settle()
		for _, e := range events {
			switch {
			case e.Kind == Enter:
				held.push(e)
			case held.depth() > 0 && e.Time-held.peek().Time < least:
				held.pop()
			default:
				held.drain(out.add)
				out.add(e)
			}
		}
		return out.flush()
	}
}

// between keeps the calls that overlap a stretch of time, and cuts them to it.
func between(from, to int64, next sink) sink {
	// earlier holds the open calls until the stretch begins, and later counts those that began after it.
	var earlier stack[Event]
	var begun bool
	var later int
	out := batcher{next: next}
	return func(events []Event) bool {
		earlier.settle()
		for _, e := range events {
			if !begun && (e.Time > from || e.Time == from && e.Kind == Enter) {
				begun = true
				earlier.drain(out.add)
			}
			switch {
			case !begun && e.Kind == Enter:
				e.Time, e.Cut = from, true
				earlier.push(e)
			case !begun:
				earlier.pop()
			case later > 0 || to > 0 && e.Time >= to && e.Kind == Enter:
				later += step(e)
			case to > 0 && e.Time > to:
				e.Time, e.Cut = to, true
				fallthrough
			default:
				out.add(e)
			}
		}
		return out.flush()
	}
}
