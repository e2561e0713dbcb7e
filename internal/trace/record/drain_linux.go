package record

import (
	"cmp"
	"errors"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/format/tracefile"
)

// fewStreams is too few to be worth a search for dead ones.
const fewStreams = 64

type process struct {
	tracefile.Process
	first, last tracefile.Clock
	// ended means that the last sample is the time of its end.
	ended bool
}

// stream is how far we have read one thread's events, or one process's definitions.
type stream struct {
	origin tracefile.Origin
	// sequence is the chunk that we are at, and read how many of its bytes we have.
	sequence, read uint32
	dead           bool
	tail           tail
}

// drain takes what the programs have written. Unless all is set, it leaves the
// chunks of events that are still being filled, since small pieces pack badly.
func (r *Recorder) drain(all bool) {
	asked := r.arena.asked.Load()
	sweep := r.arena.starved.Swap(0) != 0 || len(r.streams) >= r.sweepAt || all && len(r.streams) >= fewStreams
	if sweep {
		r.markDead()
	}
	// Definitions are read after the events were measured, so they cover them all.
	events := slices.DeleteFunc(r.arena.held(r.chunks[:0]), func(c heldChunk) bool { return c.Kind == tracefile.KindDefinitions })
	r.chunks = r.arena.held(events)
	definitions := slices.DeleteFunc(r.chunks[len(events):], func(c heldChunk) bool { return c.Kind != tracefile.KindDefinitions })
	r.consume(definitions, true, r.takeDefinitions)
	r.err = cmp.Or(r.err, r.names.namePending(r.writer))
	r.arguments.writeNew(r.writer)
	if len(r.processes) > 0 && r.err == nil {
		r.err = r.output.Publish()
	}
	r.arena.answered.Store(asked)
	r.writer.Hurry = busyStreams(events) >= runtime.NumCPU() // No core is spare for packing.
	r.consume(events, all, r.takeEvents)
	if sweep {
		r.finishStreams(func(s *stream) bool { return s.dead })
		r.sweepAt = len(r.streams) + max(fewStreams, len(r.streams)/8)
	}
}

// busyStreams counts the threads that have filled a chunk.
func busyStreams(chunks []heldChunk) int {
	busy := map[uint32]bool{}
	for _, chunk := range chunks {
		if chunk.Sealed && chunk.Length > chunkSize/2 {
			busy[chunk.Stream] = true
		}
	}
	return len(busy)
}

// consume passes on each stream's new bytes in order, and frees the chunks that are done.
func (r *Recorder) consume(chunks []heldChunk, all bool, take func(*stream, []byte)) {
	slices.SortFunc(chunks, func(a, b heldChunk) int {
		return cmp.Or(cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Sequence, b.Sequence))
	})
	for _, chunk := range chunks {
		s := r.streams[chunk.Stream]
		if s == nil {
			s = &stream{origin: chunk.Origin}
			r.streams[chunk.Stream] = s
		}
		switch done := chunk.Sealed || s.dead; {
		case chunk.Stream == 0, chunk.Sequence < s.sequence, chunk.Sequence == s.sequence && chunk.Length < s.read:
			r.writer.Header.Flags |= tracefile.Overwritten
			r.arena.release(chunk, false)
		case chunk.Sequence > s.sequence && r.writer.Header.Flags&tracefile.Overwritten != 0:
			r.arena.release(chunk, false) // It may be waiting for one that is lost.
		case chunk.Sequence == s.sequence && (done || all):
			if s.origin = chunk.Origin; chunk.Length > s.read {
				take(s, chunk.contents[s.read:])
			}
			if s.read = chunk.Length; done {
				s.sequence, s.read = s.sequence+1, 0
				r.arena.release(chunk, s.dead)
			}
		}
	}
}

func (r *Recorder) takeDefinitions(s *stream, data []byte) {
	var d tracefile.Definitions
	if data = slices.Clone(data); d.Parse(data) != nil {
		r.writer.Header.Flags |= tracefile.Overwritten
		return
	}
	r.writer.Definitions(data)
	for _, p := range d.Processes {
		r.processes[p.ID] = &process{Process: p}
	}
	for _, clock := range d.Clocks {
		if p := r.processes[clock.Process]; p != nil {
			p.first, p.last = cmp.Or(p.first, clock), clock
		}
	}
	r.names.add(&d)
	if p := r.processes[s.origin.Process]; p != nil {
		r.audit.add(&d, int(p.PID))
	}
}

func (r *Recorder) takeEvents(s *stream, events []byte) {
	if s.tail.add(events, r.options.Last); r.options.Last == 0 {
		r.writer.Events(s.origin, events)
	}
}

// markDead finds the streams whose writers were killed or called _exit, or simply ended.
func (r *Recorder) markDead() {
	// kill takes a thread's ID too. A child of clone(CLONE_VM) has a thread's stream, but is
	// no thread of the process, and may outlive it.
	isGone := func(id uint32) bool {
		return errors.Is(unix.Kill(int(id), 0), unix.ESRCH) && r.arena.pidNamespace.Load() != 0
	}
	hasThreads := map[uint32]bool{}
	for _, s := range r.streams {
		if s.origin.Thread != 0 {
			s.dead = isGone(s.origin.Thread)
			hasThreads[s.origin.Process] = hasThreads[s.origin.Process] || !s.dead
		}
	}
	for _, s := range r.streams {
		if p := r.processes[s.origin.Process]; p != nil && s.origin.Thread == 0 {
			s.dead = !hasThreads[p.ID] && isGone(p.PID)
		}
	}
}

// finishStreams forgets some streams, once it has written what --last kept of them.
func (r *Recorder) finishStreams(finished func(*stream) bool) {
	inUse := map[uint32]bool{}
	for _, id := range slices.Sorted(maps.Keys(r.streams)) {
		s := r.streams[id]
		if !finished(s) {
			inUse[s.origin.Process] = true
			continue
		}
		if r.options.Last > 0 {
			for events := range s.tail.last(uint64(r.options.Last)) {
				r.writer.Events(s.origin, events)
			}
		}
		r.writer.EndStream(id)
		delete(r.streams, id)
	}
	for _, id := range slices.Sorted(maps.Keys(r.processes)) {
		if p := r.processes[id]; !inUse[id] {
			r.endClock(p, r.stops.endOf(p))
			delete(r.processes, id)
		}
	}
}
