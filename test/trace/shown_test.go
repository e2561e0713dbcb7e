package trace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/testbed"
)

// handmade writes a trace in which a tick is a nanosecond, and sites are numbered from 1 in the order of their names.
func handmade(t *testing.T, names []tracefile.Name, write func(*tracefile.Writer, tracefile.Origin)) recording {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "calls.trace"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	w, _ := tracefile.NewWriter(file, tracefile.Header{})
	w.Process(tracefile.Process{ID: 1, PID: 7, Program: "p"})
	w.Clock(tracefile.Clock{Process: 1})
	w.Clock(tracefile.Clock{Process: 1, Ticks: 1, Nanoseconds: 1})
	for i, name := range names {
		name.Site = uint32(i + 1)
		w.Name(name)
	}
	write(w, tracefile.Origin{Stream: 2, Process: 1, Thread: 7})
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return recording{args: []string{file.Name()}}
}

func enter(events []byte, site int) []byte {
	return tracefile.AppendEvent(events, tracefile.Event{Ticks: 1, Op: tracefile.Enter, Operand: uint32(site)})
}

func TestValuesAreShown(t *testing.T) {
	t.Parallel()
	names := []tracefile.Name{{Callee: tracefile.Place{Function: "twice"}}, {Callee: tracefile.Place{Function: "tiny"}, Inexact: true}}
	r := handmade(t, names, func(w *tracefile.Writer, origin tracefile.Origin) {
		w.Layout(tracefile.Layout{ID: 1, Values: []tracefile.Value{{Name: "n", Parts: []tracefile.Part{{Form: tracefile.Integer, Bits: 32}}}}})
		// Each event has a chunk of its own, which parts a record from its call.
		for i, n := range []byte{1, 2, 2, 2} {
			w.Events(origin, enter(nil, 1))
			w.Events(origin, tracefile.AppendRecord(nil, tracefile.Arguments, []byte{1, 1, n}))
			w.Events(origin, tracefile.AppendRecord(nil, tracefile.Result, []byte{1, 1, 2 * n}))
			w.Events(origin, tracefile.AppendEvent(nil, tracefile.Event{Ticks: uint64(10 - i)}))
		}
		w.Events(origin, tracefile.AppendEvent(enter(nil, 2), tracefile.Event{Ticks: 1, Op: tracefile.Unwind, Operand: 1}))
	})
	for command, want := range map[string]string{
		"replay":                 "10 ns  twice(n=1) = 2\n      9 ns  twice(n=2) = 4\n     15 ns  ... that call 2 more times\n      1 ns  tiny  inexact\n",
		"replay --json":          `"args":[{"name":"n","value":"1"}],"result":"2","ended":"return"}`,
		"slowest":                "0.000000s  twice(n=1) = 2\n",
		"slowest --json":         `"args":[{"name":"n","value":"1"}],"result":"2"`,
		"export --format chrome": `"arg n":"1","return":"2"`,
	} {
		if got := backtrail(t, strings.Fields("trace "+command+" "+r.path())...).Output(t); !strings.Contains(got, want) {
			t.Errorf("%s gives\n%s\nwithout %s", command, got, want)
		}
	}
	path := r.export(t, "perfetto")
	if slices := perfettoSlices(t, path); slices[1].Annotations != "n=2 return=4 " || slices[4].Annotations != "ended=inexact " {
		t.Errorf("Perfetto gets %+v", slices)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("others can read the values: %v, %v", info, err)
	}
}

func TestDotIsPruned(t *testing.T) {
	t.Parallel()
	// main calls ten functions by way of 200 others, of which the later last longer.
	names := []tracefile.Name{{Callee: tracefile.Place{Function: "main"}}}
	events := enter(nil, 1)
	for i := range 200 {
		names = append(names, tracefile.Name{Callee: tracefile.Place{Function: fmt.Sprint("via", i)}}, tracefile.Name{Callee: tracefile.Place{Function: fmt.Sprint("f", i%10)}})
		events = tracefile.AppendEvent(enter(enter(events, len(names)-1), len(names)), tracefile.Event{Ticks: uint64(i)})
		events = tracefile.AppendEvent(events, tracefile.Event{})
	}
	r := handmade(t, names, func(w *tracefile.Writer, origin tracefile.Origin) { w.Events(origin, events) })
	graph := string(testbed.Read(t, r.export(t, "dot")))
	if strings.Count(graph, "fillcolor") != 50 || !strings.Contains(graph, `"via199" -> "f9" [label="1"];`) ||
		!strings.Contains(graph, `"main" -> "f9" [label="16", style=dashed];`) || strings.Contains(graph, `"via1"`) {
		t.Errorf("the graph is\n%s", graph)
	}
}
