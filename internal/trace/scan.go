package trace

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/backtrail/backtrail/internal/format/tracefile"
)

// Kind is what happens in an event: a call begins, or ends in one of three ways.
type Kind uint8

// The kinds.
const (
	Return Kind = iota
	Enter
	// Unwound is the end of a call that an exception or a longjmp left.
	Unwound
	// StillOpen stands for the end of a call that never ended, at the last time known.
	StillOpen
)

func (k Kind) String() string { return [...]string{"return", "enter", "unwound", "open"}[k] }

// Event is the beginning or end of a call. Trace.Site says of which.
type Event struct {
	// Time is in nanoseconds since the trace began.
	Time int64
	site uint32
	Kind Kind
}

// MaxDepth bounds the calls that are open at once.
const MaxDepth = 1 << 24

const batchSize = 1024

// Events yields a thread's events in order, in batches that are valid until the
// next. Every call that begins also ends. An error, if any, comes last.
func (t *Trace) Events(thread *Thread, filter Filter) iter.Seq2[[]Event, error] {
	return func(yield func([]Event, error) bool) {
		sieve := filter.sieve(t)
		s := scanner{trace: t, thread: thread, open: make([]openCall, 1, 256)}
		err := s.scan(func(events []Event) bool {
			events = sieve(events)
			return len(events) == 0 || yield(events, nil)
		})
		if err != nil {
			yield(nil, fmt.Errorf("%s is damaged: %w", t.Path, err))
		}
	}
}

// scanner turns a thread's stored events into balanced ones with times.
type scanner struct {
	trace  *Trace
	thread *Thread
	// open starts with a stand-in for the parent of the outermost calls.
	open  []openCall
	ticks uint64
	ended bool
	out   []Event
}

type openCall struct {
	site uint32
	// ghosts counts the calls above it that we have ended, but the stored events have not.
	ghosts  uint32
	inlined bool
}

var errUndefined = errors.New("an event is cut off, or its call site is not defined")

func (s *scanner) scan(yield func([]Event) bool) error {
	var contents []byte
	var unpacker tracefile.Unpacker
	stored := make([]tracefile.Event, batchSize)
	var err error
	for i := 0; i < len(s.thread.chunks) && err == nil; i++ {
		chunk := s.thread.chunks[i]
		contents = slices.Grow(contents[:0], int(chunk.length))[:chunk.length]
		data := contents
		if _, err = s.trace.file.ReadAt(contents, chunk.offset); err == nil && chunk.packed {
			data, err = unpacker.Unpack(contents)
		}
		for err == nil && len(data) > 0 {
			var events []tracefile.Event
			if events, data = tracefile.DecodeEvents(stored, data); len(events) == 0 {
				err = errUndefined
			} else if err = s.follow(events); !yield(s.out) {
				return nil
			}
		}
		if s.trace.Progress != nil {
			s.trace.Progress(int(chunk.length))
		}
	}
	now := s.thread.clock.time(s.ticks)
	if !s.ended && !s.trace.endsEarly {
		now = max(now, s.thread.clock.end())
	}
	for s.out = s.out[:0]; len(s.open) > 1; s.open = s.open[:len(s.open)-1] {
		s.out = append(s.out, Event{now, s.open[len(s.open)-1].site, StillOpen})
	}
	if !yield(s.out) || errors.Is(err, errUndefined) && s.trace.endsEarly {
		return nil // A trace that is cut short reads up to the cut.
	}
	return err
}

// follow replaces s.out with what some stored events mean.
func (s *scanner) follow(stored []tracefile.Event) error {
	sites, clock := s.trace.sites, *s.thread.clock
	open, out, ticks := s.open, s.out[:0], s.ticks
	var err error
	for _, e := range stored {
		ticks += e.Ticks
		now, top := clock.time(ticks), &open[len(open)-1]
		if e.Op == tracefile.Return && top.ghosts == 0 && len(open) > 1 {
			open, out = open[:len(open)-1], append(out, Event{now, top.site, Return})
			continue
		}
		if e.Op != tracefile.Enter {
			open, out = s.end(open, out, e, now)
			continue
		}
		if uint(e.Operand) >= uint(len(sites)) || sites[e.Operand] == nil {
			err = errUndefined
			break
		}
		site := sites[e.Operand]
		for top.inlined && isOutside(site, sites[top.site]) {
			open[len(open)-2].ghosts += 1 + top.ghosts
			open, out = open[:len(open)-1], append(out, Event{now, top.site, Unwound})
			top = &open[len(open)-1]
		}
		open, out = append(open, openCall{site: e.Operand, inlined: site.Inlined}), append(out, Event{now, e.Operand, Enter})
	}
	if s.open, s.out, s.ticks = open, out, ticks; len(open) > MaxDepth {
		return fmt.Errorf("more than %d calls are open at once", MaxDepth)
	}
	return err
}

// end handles the rarer ways for calls to end. Those that began before the trace did are passed over.
func (s *scanner) end(open []openCall, out []Event, e tracefile.Event, now int64) ([]openCall, []Event) {
	count := e.Operand
	switch e.Op {
	case tracefile.Return:
		count = 1
	case tracefile.End:
		s.ended = true
	}
	for {
		top := &open[len(open)-1]
		ghosts := min(count, top.ghosts)
		if top.ghosts, count = top.ghosts-ghosts, count-ghosts; count == 0 || len(open) == 1 {
			return open, out
		}
		open, out, count = open[:len(open)-1], append(out, Event{now, top.site, Unwound}), count-1
	}
}

// isOutside reports whether a call is in the code that holds an inlined one, but
// not inside that one. Then an exception or a longjmp has left the inlined call,
// which the runtime cannot see, since the frame is the same.
func isOutside(call, inlined *Site) bool {
	return len(call.within) > 0 && len(inlined.within) > 0 &&
		call.within[len(call.within)-1] == inlined.within[len(inlined.within)-1] &&
		!slices.Contains(call.within, inlined.name)
}
