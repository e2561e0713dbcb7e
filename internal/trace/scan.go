package trace

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/backtrail/backtrail/internal/format/tracefile"
)

// Kind is what happens in an event: a call begins, or ends in one of four ways.
type Kind uint8

// The kinds.
const (
	Return Kind = iota
	Enter
	// Unwound is the end of a call that an exception or a longjmp left.
	Unwound
	// StillOpen stands for the end of a call that never ended, at the last time known.
	StillOpen
	// Inexact is the end of a call whose exit could not be watched, at the first time that it was known to be over.
	Inexact
)

func (k Kind) String() string { return [...]string{"return", "enter", "unwound", "open", "inexact"}[k] }

// Event is the beginning or end of a call. Trace.Site says of which.
type Event struct {
	// Time is in nanoseconds since the trace began.
	Time int64
	// Record holds the arguments of a call that begins, or the result of one that returns.
	Record Record
	site   uint32
	Kind   Kind
	// Cut means that Time is an end of the filter's stretch, and the call reaches past it.
	Cut bool
}

// maxDepth bounds the calls that are open at once.
const maxDepth = 1 << 24

// batchSize is the most events in a batch.
const batchSize = 1024

// Events yields a thread's events in order, in batches that are valid until the
// next. Every call that begins also ends. An error, if any, comes last.
func (t *Trace) Events(thread *Thread, filter Filter) iter.Seq2[[]Event, error] {
	return func(yield func([]Event, error) bool) {
		s := scanner{trace: t, thread: thread}
		s.next = filter.sieve(t, func(events []Event) bool { return len(events) == 0 || yield(events, nil) })
		if err := s.scan(); err != nil && !s.stopped {
			yield(nil, fmt.Errorf("%s is damaged: %w", t.Path, err))
		}
	}
}

// scanner turns a thread's stored events into balanced ones with times.
type scanner struct {
	batcher
	trace  *Trace
	thread *Thread
	// open starts with a stand-in for the parent of the outermost calls.
	open  stack[openCall]
	ticks uint64
	ended bool
	// chunk is the offset of the one that is being read, and length that of its events.
	chunk  int64
	length int
	// results wait for their calls' returns, before which a signal's handler may make calls of its own.
	results []waitingResult
}

type waitingResult struct {
	depth  int
	record Record
}

type openCall struct {
	site uint32
	// ghosts counts its inlined callees that we know to have been left, and whose ends the stored events have yet to give.
	ghosts  uint32
	inlined bool
}

var errUndefined = errors.New("an event is cut off, or its call site is not defined")

func (s *scanner) scan() error {
	// The other half of a batch is room for calls that end several at once.
	stored := make([]tracefile.Event, batchSize/2-1)
	s.batch = make([]Event, 0, batchSize)
	s.open.push(openCall{})
	var err error
	readErr := s.trace.eachChunk(s.thread, func(data []byte, offset int64, size int) bool {
		s.chunk, s.length = offset, len(data)
		for err == nil && len(data) > 0 && !s.stopped {
			var events []tracefile.Event
			if events, data = tracefile.DecodeEvents(stored, data); len(events) == 0 {
				err = errUndefined
			} else {
				err = s.follow(events)
			}
			s.pass()
		}
		if s.trace.Progress != nil {
			s.trace.Progress(size)
		}
		return err == nil && !s.stopped
	})
	now := s.thread.clock.time(s.ticks)
	if !s.ended && !s.trace.endsEarly {
		now = max(now, s.thread.clock.end())
	}
	for s.open.depth() > 1 && !s.stopped {
		s.close(StillOpen, now)
	}
	if s.flush(); errors.Is(err, errUndefined) && s.trace.endsEarly {
		return nil // A trace that is cut short reads up to the cut.
	}
	return cmp.Or(err, readErr)
}

// follow adds what some stored events mean to the batch.
func (s *scanner) follow(stored []tracefile.Event) error {
	for ; len(stored) > 0; stored = stored[1:] {
		if len(s.results) == 0 {
			if stored = s.followPlain(stored); len(stored) == 0 {
				break
			}
		}
		if err := s.followOne(stored[0]); err != nil {
			return err
		}
	}
	if s.open.depth() > maxDepth+1 {
		return fmt.Errorf("more than %d calls are open at once", maxDepth)
	}
	return nil
}

// followPlain follows events as long as they are ordinary calls and returns, and returns the rest.
// Reading spends most of its time here.
func (s *scanner) followPlain(stored []tracefile.Event) []tracefile.Event {
	sites, clock := s.trace.sites, *s.thread.clock
	open, ticks := s.open.top, s.ticks
	out := s.batch[len(s.batch):][:len(stored)]
	n := 0
plain:
	for ; n < len(stored); n++ {
		e, top := &stored[n], &open[len(open)-1]
		number, kind := top.site, Return
		switch {
		case e.Op == tracefile.Return && top.ghosts == 0 && len(open) > 1:
			open = open[:len(open)-1]
		case e.Op != tracefile.Enter || uint(e.Operand) >= uint(len(sites)) || sites[e.Operand] == nil,
			top.inlined && isOutside(sites[e.Operand], sites[top.site]):
			break plain
		default:
			open, number, kind = append(open, openCall{site: e.Operand, inlined: sites[e.Operand].Inlined}), e.Operand, Enter
		}
		// An Event has too many fields to be made in registers, and to copy one would cost a third of a report's time.
		ticks += e.Ticks
		event := &out[n]
		event.Time, event.Record, event.site, event.Kind, event.Cut = clock.time(ticks), 0, number, kind, false
	}
	s.open.top, s.batch, s.ticks = open, s.batch[:len(s.batch)+n], ticks
	return stored[n:]
}

func (s *scanner) followOne(e tracefile.Event) error {
	s.ticks += e.Ticks
	switch now := s.thread.clock.time(s.ticks); {
	case e.Op == tracefile.Enter:
		return s.enter(e.Operand, now)
	case e.Op == tracefile.Arguments:
		if entry := s.openEntry(); entry != nil {
			entry.Record = recordAt(s.chunk, s.length-int(e.Operand))
		}
	case e.Op == tracefile.Result:
		s.takeResult()
		s.results = append(s.results, waitingResult{s.open.depth(), recordAt(s.chunk, s.length-int(e.Operand))})
	case e.Op == tracefile.Return && s.open.peek().ghosts == 0 && s.open.depth() > 1:
		result := s.takeResult()
		s.close(Return, now)
		s.batch[len(s.batch)-1].Record = result
	default:
		s.end(e, now)
		s.dropResults()
	}
	return nil
}

// takeResult removes and returns that of the innermost open call, if it has one.
func (s *scanner) takeResult() (result Record) {
	if last := len(s.results) - 1; last >= 0 && s.results[last].depth == s.open.depth() {
		result, s.results = s.results[last].record, s.results[:last]
	}
	return result
}

// dropResults forgets those of the calls that have ended without returning.
func (s *scanner) dropResults() {
	for len(s.results) > 0 && s.results[len(s.results)-1].depth > s.open.depth() {
		s.results = s.results[:len(s.results)-1]
	}
}

func (s *scanner) enter(number uint32, now int64) error {
	site := s.trace.site(number)
	if site == nil {
		return errUndefined
	}
	for top := *s.open.peek(); top.inlined && isOutside(site, s.trace.sites[top.site]); top = *s.open.peek() {
		s.close(Unwound, now)
		s.open.peek().ghosts += 1 + top.ghosts
	}
	s.open.push(openCall{site: number, inlined: site.Inlined})
	s.batch = append(s.batch, Event{Time: now, site: number, Kind: Enter})
	return nil
}

// end handles the rarer ways for calls to end. Those that began before the trace did are passed over.
func (s *scanner) end(e tracefile.Event, now int64) {
	count := e.Operand
	switch e.Op {
	case tracefile.Return:
		count = 1
	case tracefile.End:
		s.ended = true
	}
	for ; ; count-- {
		top := s.open.peek()
		ghosts := min(count, top.ghosts)
		if top.ghosts, count = top.ghosts-ghosts, count-ghosts; count == 0 || s.open.depth() == 1 {
			return
		}
		s.close(Unwound, now)
	}
}

// close ends the innermost call.
func (s *scanner) close(kind Kind, now int64) {
	if len(s.batch) >= batchSize/2-1 {
		s.pass()
	}
	site := s.open.pop().site
	if kind == Unwound && s.trace.sites[site].inexact {
		kind = Inexact
	}
	s.batch = append(s.batch, Event{Time: now, site: site, Kind: kind})
}

// pass passes the batch on, but for a last entry, whose arguments may be yet to come.
func (s *scanner) pass() {
	if last := len(s.batch) - 1; last >= 0 && s.batch[last].Kind == Enter {
		entry := s.batch[last]
		s.batch = s.batch[:last]
		s.flush()
		s.batch = append(s.batch, entry)
	} else {
		s.flush()
	}
	s.open.settle()
}

// openEntry returns the event that began the innermost open call, if that is still in the batch.
// It is the last, unless a signal's handler has made calls since.
func (s *scanner) openEntry() *Event {
	for i, ended := len(s.batch)-1, 0; i >= 0; i-- {
		if s.batch[i].Kind != Enter {
			ended++
		} else if ended--; ended < 0 {
			return &s.batch[i]
		}
	}
	return nil
}

// isOutside reports whether a call is in the code that holds an inlined one, but
// not inside that one. Then an exception or a longjmp has left the inlined call,
// which the runtime cannot see, since the frame is the same.
func isOutside(call, inlined *Site) bool {
	n, m := len(call.within), len(inlined.within)
	return n > 0 && m > 0 && call.within[n-1] == inlined.within[m-1] && !slices.Contains(call.within, inlined.name)
}
