package trace_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/trace"
)

var addmul = testbed.Root("examples", "trace", "addmul.c")

// builds are with real frames, and with every function that can be inlined.
var builds = [][]string{{"-O0"}, {"-O2"}, {"-O2", "-DATTRIBUTE=inline __attribute__((always_inline))"}}

func TestCallSites(t *testing.T) {
	eachWay(t, everyWay, func(t *testing.T, w way) {
		for _, level := range []string{"-O0", "-O2"} {
			calls := w.record(t, w.build(t, addmul, level)).calls(t)
			if want := "main(" + strings.TrimSpace(strings.Repeat("addmul(mul) ", 1001)) + ")"; outline(calls) != want {
				t.Fatalf("%s: the calls are %.200s", level, outline(calls))
			}
			for i, want := range [][2]string{{"main", "first"}, {"addmul", "mul"}, {"main", "loop"}, {"addmul", "mul"}} {
				c := calls[i+1]
				if site := (place{want[0], addmul, testbed.Line(t, addmul, want[1])}); c.CallSite != site || c.File != addmul {
					t.Errorf("%s: %+v, want it called from %+v", level, c, site)
				}
			}
		}
	})
}

func TestLongjmp(t *testing.T) {
	const fall = "fall!(leap!) "
	const want = "main(" + fall + fall + "large(leaf) " + fall + "wide drop!(leap!) compare " + fall + "trip!(leap!) large(leaf) " +
		"dive(dive(dive!(dive!))) stretch(leaf " + fall + "leaf) stretch(leaf " + fall + "leaf))"
	eachWay(t, everyWay, func(t *testing.T, w way) {
		for _, flags := range builds {
			t.Log(flags)
			w.record(t, w.build(t, "jumps.c", flags...)).expect(t, want)
		}
	})
}

func TestExceptions(t *testing.T) {
	const round = "outer!(guarded!(raise! Guard::~Guard(tidy))) handle "
	const want = "main(" + round + round + "rethrow!(raise! handle) after)"
	eachWay(t, everyWay, func(t *testing.T, w way) {
		if w.CXX == nil {
			return
		}
		for _, flags := range builds {
			t.Log(flags)
			w.record(t, w.build(t, "throws.cpp", flags...)).expect(t, want)
		}
	})
}

// callers counts each function's calls by their caller. Signal tests make too many for JSON.
func (r recording) callers(t *testing.T) map[string]int {
	t.Helper()
	tr := r.open(t)
	counts := map[string]int{}
	stack := []string{""}
	for c, err := range tr.Calls(tr.Threads[0], trace.Filter{}) {
		if err != nil {
			t.Fatal(err)
		}
		stack = append(stack[:c.Depth+1], c.Function.Name)
		counts[stack[c.Depth]+">"+c.Function.Name]++
		if counts[c.Function.Name]++; c.Ended != trace.Return {
			counts["skipped"]++
		}
	}
	return counts
}

func TestSignalHandlers(t *testing.T) {
	eachWay(t, []way{recorded, linked, {Toolchain: testbed.I386}, {Toolchain: testbed.Thumb2, linked: true}, {Toolchain: testbed.AArch64, linked: true}}, func(t *testing.T, w way) {
		program := w.build(t, "signals.c", "-O2")
		for _, mode := range []string{"plain", "alternate", "jump", "alternate-jump"} {
			r := w.record(t, program, mode)
			var handled, inners, leaves int
			if _, err := fmt.Sscan(r.Stdout, &handled, &inners, &leaves); err != nil {
				t.Fatalf("%s: %v: %+v", mode, err, r)
			}
			got := r.callers(t)
			// A jump may leave a call between its hook and its count.
			slack := 0
			if strings.Contains(mode, "jump") {
				slack = handled
			} else if got["skipped"] != 0 {
				t.Errorf("%s: %d calls did not return", mode, got["skipped"])
			}
			if got["handler"] != handled || got["handler>inner"] != inners || got["step>leaf"] < leaves || got["leaf"] > leaves+slack ||
				got["spin>step"] != got["step"] || got["step>leaf"] != got["leaf"] || got["main>spin"] != 1 || got[">handler"] != 0 {
				t.Errorf("%s: the program counted %s, and the trace has %v", mode, r.Stdout, got)
			}
		}
	})
}

func TestAwkwardPrograms(t *testing.T) {
	eachWay(t, []way{recorded, linked}, func(t *testing.T, w way) {
		program := w.build(t, "awkward.c", "-O2", "-pthread")
		r := w.record(t, program, "coroutines")
		if counts := r.report(t).counts(); r.Status != 0 || counts["leaf"] != 700 || counts["yield"] != 300 {
			t.Errorf("coroutines: %v: %+v", counts, r)
		}
		r = w.record(t, program, "recursion", "50000")
		if got := r.callers(t); got["descend>descend"] != 50000 || got["skipped"] != 0 {
			t.Errorf("deep recursion: %v", got)
		}
		r = w.record(t, program, "overflow", "-1")
		if got := r.callers(t); got["descend"] < 50000 || got["skipped"] != got["descend"]+1 || !w.linked && !strings.Contains(r.Stderr, "stack") {
			t.Errorf("a stack overflow: %v\n%s", got, r.Stderr)
		}
	})
}

func TestInlinedCallsWithoutDebugInfo(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]place{"-g0": {Function: "main"}, "-s": {}} {
		// The loop's calls are inlined, so their hooks are given main's own call site.
		calls := recorded.record(t, recorded.build(t, addmul, "-O2", "-g0", flag)).calls(t)
		if last := calls[len(calls)-1]; last.CallSite != want || last.Depth != 2 {
			t.Errorf("%s: the last call is %+v", flag, last)
		}
	}
}
