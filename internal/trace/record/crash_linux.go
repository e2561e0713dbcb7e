package record

import (
	"bytes"
	"slices"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/trace"
)

// crashCalls is how many calls are folded into the few lines that follow a crash report.
const crashCalls = 1_000_000

// shortTail is the least that --last keeps for that, and all there is if the file cannot be read back, as /dev/null cannot.
const shortTail = 200

// Crashed notes a crash in the trace.
func (r *Recorder) Crashed(crash tracefile.Crash) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writer.Crash(crash)
}

// LastCalls returns a trace of the last calls of a thread that has crashed and of their callers, or nil if it has none.
func (r *Recorder) LastCalls(pid, thread int) *trace.Trace {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.drain(true)
	var latest *stream
	for _, s := range r.streams {
		p := r.processes[s.origin.Process]
		if p != nil && int(p.PID) == pid && int(s.origin.Thread) == thread && (latest == nil || s.origin.Stream > latest.origin.Stream) {
			latest = s
		}
	}
	if latest == nil {
		return nil
	}
	p := r.processes[latest.origin.Process]
	r.endClock(p, r.stops.latestOf(thread))
	end, calls := r.tailOf(latest, pid)

	var file memoryFile
	w, _ := tracefile.NewWriter(&file, tracefile.Header{})
	if end.weight > uint64(calls) {
		w.Header.Last = calls
	}
	w.Process(p.Process)
	w.Clock(p.first)
	w.Clock(p.last)
	for _, name := range r.names.known {
		w.Name(name)
	}
	r.arguments.writeFrom(0, w)
	for events := range end.last(uint64(calls)) {
		w.Events(latest.origin, events)
	}
	if end == &latest.tail && r.options.Last == 0 { // It has not kept count of the time before it.
		w.Events(latest.origin, tracefile.AppendEvent(nil, tracefile.Event{Op: tracefile.End}))
	}
	_ = w.Close() // Memory does not fail, and what we have just written reads.
	t, _ := trace.New(r.options.Path, bytes.NewReader(file), int64(len(file)), nil)
	return t
}

// tailOf returns the end of a stream, and how many of its calls to show. Unless --last has kept track of
// the open calls, they are found by reading the file back, which spares every run that does not crash.
func (r *Recorder) tailOf(s *stream, pid int) (*tail, uint32) {
	if r.options.Last > 0 {
		return &s.tail, min(max(r.options.Last, shortTail), crashCalls)
	}
	r.writer.Flush()
	if t, err := trace.New(r.options.Path, r.output, r.writer.Length(), nil); err == nil && r.writer.Header.Flags&tracefile.WriteFailed == 0 {
		for _, thread := range slices.Backward(t.Threads) {
			var whole tail
			add := func(events []byte) bool {
				whole.add(events, crashCalls)
				return true
			}
			if thread.Process == pid && thread.ID == int(s.origin.Thread) && t.Stored(thread, add) == nil {
				return &whole, crashCalls
			}
		}
	}
	return &s.tail, shortTail
}

type memoryFile []byte

func (f *memoryFile) WriteAt(data []byte, offset int64) (int, error) {
	*f = append(*f, make([]byte, max(int(offset)+len(data)-len(*f), 0))...)
	return copy((*f)[offset:], data), nil
}
