package trace

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/backtrail/backtrail/internal/format/tracefile"
)

// writeEvents returns a trace of two functions, the second a library's, in which a tick is a nanosecond.
func writeEvents(t *testing.T, emit func(add func(tracefile.Event))) *Trace {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "calls.trace"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	w, _ := tracefile.NewWriter(file, tracefile.Header{})
	w.Clock(tracefile.Clock{Process: 1})
	w.Clock(tracefile.Clock{Process: 1, Ticks: 1, Nanoseconds: 1})
	w.Name(tracefile.Name{Site: 1, Callee: Place{Function: "f"}})
	w.Name(tracefile.Name{Site: 2, Callee: Place{Function: "std::g"}})
	origin := tracefile.Origin{Stream: 2, Process: 1}
	var events []byte
	emit(func(e tracefile.Event) {
		if events = tracefile.AppendEvent(events, e); len(events) > tracefile.MaxEvents/2 {
			w.Events(origin, events)
			events = events[:0]
		}
	})
	w.Events(origin, events)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	trace, err := Open(file.Name(), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { trace.Close() })
	return trace
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestDeepStack(t *testing.T) {
	const depth = 1 << 19
	// Call i begins at i+1. The inner half return, a nanosecond apart; a quarter are unwound; the rest stay open.
	trace := writeEvents(t, func(add func(tracefile.Event)) {
		for i := range uint32(depth) {
			add(tracefile.Event{Ticks: 1, Op: tracefile.Enter, Operand: 1 + i%2})
		}
		for range depth / 2 {
			add(tracefile.Event{Ticks: 1})
		}
		add(tracefile.Event{Op: tracefile.Unwind, Operand: depth / 4})
	})
	before, seen := liveBytes(), 0
	// Every stage that holds something for each open call is in use.
	for c, err := range trace.Calls(trace.Threads[0], Filter{Fold: true, MinDuration: 1, From: 1}) {
		ended, end := []Kind{StillOpen, Unwound, Return, Return}[seen/(depth/4)], int64(depth+min(depth-seen, depth/2))
		if err != nil || c.Depth != seen || c.Start != int64(seen+1) || c.Start+c.Duration != end || c.Ended != ended || c.Function.Index != seen%2 {
			t.Fatalf("call %d is %+v: %v", seen, c, err)
		}
		if seen++; seen == depth/2 {
			if used := liveBytes() - before; used > 24*depth {
				t.Errorf("reading holds %d bytes for each open call", used/depth)
			}
		}
	}
	totals, err := trace.Totals(Filter{})
	if err != nil || seen != depth || totals[0].Calls != depth/2 || totals[0].Time != depth+depth/2-1 {
		t.Errorf("%d calls, and the totals are %+v: %v", seen, totals, err)
	}
	slowest, err := trace.Slowest(Filter{}, 1, false)
	if err != nil || slowest[0].Depth != 0 {
		t.Errorf("the slowest is %+v: %v", slowest, err)
	}
	for fold, paths := range map[bool]int{true: 2, false: MaxTreeDepth/2 + 2} {
		if callers, err := trace.Callers(Filter{}, trace.Named("f"), fold); err != nil || len(callers.Paths) != paths || callers.Calls != depth/2 {
			t.Errorf("there are %d paths, want %d: %v", len(callers.Paths), paths, err)
		}
	}
}

// Garbage would count too: a report is over before its first collection.
func TestReportAllocatesNoMoreForALongTrace(t *testing.T) {
	allocated := func(calls int) uint64 {
		path := writeEvents(t, func(add func(tracefile.Event)) {
			for i := range uint64(calls) {
				add(tracefile.Event{Ticks: i % 23, Op: tracefile.Enter, Operand: 1})
				add(tracefile.Event{Ticks: i % 19})
			}
		}).Path
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		trace, err := Open(path, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer trace.Close()
		if totals, err := trace.Totals(Filter{}); err != nil || totals[0].Calls != int64(calls) {
			t.Fatal(totals, err)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if short, long := allocated(100_000), allocated(4_000_000); long > short+short/4 {
		t.Errorf("40 times the calls take %d bytes, up from %d", long, short)
	}
}
