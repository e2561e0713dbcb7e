package export

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/trace"
)

// script makes a thread's events. A function's number is its site's.
type script struct {
	events []tracefile.Event
	idle   uint64
}

// call runs its callees, and then spends some time of its own.
func (s *script) call(function uint32, own uint64, callees ...func()) {
	s.events, s.idle = append(s.events, tracefile.Event{Ticks: s.idle, Op: tracefile.Enter, Operand: function}), 0
	for _, callee := range callees {
		callee()
	}
	s.events = append(s.events, tracefile.Event{Ticks: own})
}

// pageOf returns the data of the page of a trace of functions f1 to f9.
func pageOf(t *testing.T, threads ...*script) (data pageData) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "calls.trace"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	w, _ := tracefile.NewWriter(file, tracefile.Header{})
	w.Process(tracefile.Process{ID: 1, PID: 1})
	w.Clock(tracefile.Clock{Process: 1})
	w.Clock(tracefile.Clock{Process: 1, Ticks: 1, Nanoseconds: 1})
	for site := uint32(1); site <= 9; site++ {
		w.Name(tracefile.Name{Site: site, Callee: tracefile.Place{Function: fmt.Sprint("f", site)}})
	}
	for i, s := range threads {
		for chunk := range slices.Chunk(s.events, 4000) {
			var events []byte
			for _, e := range chunk {
				events = tracefile.AppendEvent(events, e)
			}
			w.Events(tracefile.Origin{Stream: uint32(i + 1), Process: 1, Thread: uint32(i + 1)}, events)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	opened, err := trace.Open(file.Name(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	var html bytes.Buffer
	if err := writeHTML(&html, &Job{Trace: opened, Notice: func(string) {}}); err != nil {
		t.Fatal(err)
	}
	_, text, _ := bytes.Cut(html.Bytes(), []byte(`type="application/json">`))
	if err := json.NewDecoder(bytes.NewReader(text)).Decode(&data); err != nil {
		t.Fatal(err)
	}
	return data
}

func unusualOf(data pageData) (calls []string) {
	for _, call := range data.Unusual {
		calls = append(calls, fmt.Sprint(data.Functions[data.Sites[call.Site].Function].Name, " ", call.Duration))
	}
	return calls
}

func TestADelayIsListedAsItsRequest(t *testing.T) {
	const loop, request, query = 1, 2, 3
	var threads []*script
	for thread := range 12 {
		s := new(script)
		s.call(loop, 1, func() {
			for turn := range 100 {
				s.call(request, 10, func() { s.call(query, map[[2]int]uint64{{3, 5}: 900_000, {3, 50}: 800_000}[[2]int{thread, turn}]+90) })
			}
		})
		threads = append(threads, s)
	}
	if got, want := unusualOf(pageOf(t, threads...)), []string{"f2 900100", "f2 800100"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheRootOfARecursionIsNotUnusual(t *testing.T) {
	var s script
	var descend func(depth int)
	descend = func(depth int) {
		if depth > 0 {
			s.call(1, 10, func() { descend(depth - 1) }, func() { descend(depth - 1) })
		}
	}
	descend(10)
	if got := unusualOf(pageOf(t, &s)); len(got) > 0 {
		t.Errorf("got %q", got)
	}
}

func TestSparseCallsAreMergedAndAllCounted(t *testing.T) {
	const calls = 200_000
	var s script
	for range calls {
		s.idle = 1e6
		s.call(1, 10)
	}
	row := pageOf(t, &s).Threads[0].Rows[0]
	var counted int64
	for block := range slices.Chunk(row, 6) {
		counted += max(block[3], 1)
	}
	if blocks := len(row) / 6; counted != calls || blocks > 2*blocksPerTrace {
		t.Errorf("%d blocks hold %d calls", blocks, counted)
	}
}
