package trace_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/testbed"
)

const hostile = "</script><img src=x onerror=alert(1)>\"; a -> b \\N &lt;\n\x1b[2J\u202e"

// written returns a trace of one process, whose ticks are nanoseconds.
func written(t *testing.T, process tracefile.Process, write func(*tracefile.Writer)) recording {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "calls.trace"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	w, err := tracefile.NewWriter(file, tracefile.Header{})
	if err != nil {
		t.Fatal(err)
	}
	w.Process(process)
	w.Clock(tracefile.Clock{Process: 1})
	w.Clock(tracefile.Clock{Process: 1, Ticks: 1, Nanoseconds: 1})
	write(w)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return recording{args: []string{file.Name()}}
}

// synthetic writes a trace in which main, for 1,000 ns of its own, calls a
// function of a hostile name many times, for 10 ns of its own and 5 in leaf.
func synthetic(t *testing.T, times int) recording {
	t.Helper()
	return written(t, tracefile.Process{ID: 1, PID: 7, Program: "/bin/<b>prog"}, func(w *tracefile.Writer) {
		for i, name := range []string{"main", hostile, "leaf"} {
			w.Name(tracefile.Name{Site: uint32(i + 1), Callee: tracefile.Place{Function: name, File: hostile, Line: 1}})
		}
		origin := tracefile.Origin{Stream: 2, Process: 1, Thread: 8, Name: "</script>\x1b"}
		events := tracefile.AppendEvent(nil, tracefile.Event{Op: tracefile.Enter, Operand: 1})
		for range times {
			for _, e := range []tracefile.Event{{Op: tracefile.Enter, Operand: 2}, {Ticks: 4, Op: tracefile.Enter, Operand: 3}, {Ticks: 5}, {Ticks: 6}} {
				events = tracefile.AppendEvent(events, e)
			}
			if len(events) > tracefile.MaxEvents/2 {
				w.Events(origin, events)
				events = events[:0]
			}
		}
		w.Events(origin, tracefile.AppendEvent(events, tracefile.Event{Ticks: 1000}))
	})
}

func (r recording) export(t *testing.T, format string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "calls."+format)
	backtrail(t, append([]string{"trace", "export", "--format", format, "-o", path}, r.args...)...).Output(t)
	return path
}

func TestChrome(t *testing.T) {
	t.Parallel()
	var file struct {
		TraceEvents []struct {
			Ph, Name string
			Pid, Tid int
			Ts, Dur  float64
		}
	}
	if err := json.Unmarshal(testbed.Read(t, synthetic(t, 1).export(t, "chrome")), &file); err != nil {
		t.Fatal(err)
	}
	want := "[{M process_name 7 8 0 0} {M thread_name 7 8 0 0} {X main 7 8 0 1.015} {X " + hostile + " 7 8 0 0.015} {X leaf 7 8 0.004 0.005}]"
	if got := fmt.Sprint(file.TraceEvents); got != want {
		t.Errorf("the events are %q", got)
	}
}

func TestPprof(t *testing.T) {
	t.Parallel()
	path := synthetic(t, 3).export(t, "pprof")
	for index, want := range map[string]string{"time": `1000ns .* 1045ns .* main`, "calls": ` 3 .* 3 .* leaf`} {
		if top := testbed.Output(t, "go", "tool", "pprof", "-top", "-sample_index="+index, path); !regexp.MustCompile(want).MatchString(top) {
			t.Errorf("pprof shows\n%s", top)
		}
	}
}

func TestFolded(t *testing.T) {
	t.Parallel()
	const name = `</script><img src=x onerror=alert(1)>": a -> b \N &lt:\x0a\x1b[2J\u202e`
	if got := string(testbed.Read(t, synthetic(t, 3).export(t, "folded"))); got != "main 1000\nmain;"+name+" 30\nmain;"+name+";leaf 15\n" {
		t.Errorf("the stacks are\n%s", got)
	}
}

func TestDot(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "dot")
	svg := testbed.Output(t, "dot", "-Tsvg", synthetic(t, 3).export(t, "dot"))
	if strings.Count(svg, `class="node"`) != 3 || strings.Count(svg, `class="edge"`) != 2 || strings.Count(svg, ">3</text>") != 2 ||
		strings.Contains(svg, "<img") || !strings.Contains(svg, `\N &amp;lt;`) {
		t.Errorf("Graphviz draws\n%s", svg)
	}
}

func TestTerminalGetsNoEscapes(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"replay", "report"} {
		if text := backtrail(t, "trace", command, synthetic(t, 3).path()).Output(t); strings.ContainsAny(text, "\x1b\u202e") {
			t.Errorf("%s prints %q", command, text)
		}
	}
}

func TestThreadsInOrderOfFirstCall(t *testing.T) {
	t.Parallel()
	// The main thread begins first, and is the last to write its buffer.
	if first := recorded.record(t, recorded.build(t, "family.c"), "threads", "1", "300").calls(t)[0]; first.Function != "main" {
		t.Errorf("the replay starts with %s, not main", first.Function)
	}
}
