package trace_test

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/trace"
)

// expectPlainCalls checks a program that makes no jumps and gets no callbacks:
// every call returns, and its call site is in the function above it.
func (r recording) expectPlainCalls(t *testing.T) {
	t.Helper()
	tr := r.open(t)
	wrong := map[string]bool{}
	for _, thread := range tr.Threads {
		var stack []string
		for c, err := range tr.Calls(thread, trace.Filter{}) {
			if err != nil {
				t.Fatal(err)
			}
			stack = append(stack[:c.Depth], c.Function.Name)
			if c.Ended != trace.Return || c.Depth > 0 && c.Caller.Function != "" && c.Caller.Function != stack[c.Depth-1] {
				wrong[c.Ended.String()+": "+strings.Join(stack[max(c.Depth-1, 0):], " > ")+", from "+c.Caller.Function] = true
			}
		}
	}
	for call := range wrong {
		t.Error(call)
	}
}

func TestCountsEqualUftraces(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "uftrace", "/usr/include/stb/stb_image.h")
	program, data := recorded.build(t, "images.c", "-O1", "-pthread", "-lm"), filepath.Join(t.TempDir(), "uftrace.data")
	testbed.Output(t, "uftrace", "record", "--no-libcall", "--no-event", "-d", data, program, "2", "1")
	want := map[string]int{}
	for line := range strings.Lines(testbed.Output(t, "uftrace", "report", "-f", "call", "-d", data)) {
		if fields := strings.Fields(line); len(fields) == 2 {
			if calls, err := strconv.Atoi(fields[0]); err == nil {
				want[fields[1]] += calls
			}
		}
	}
	r := recorded.record(t, program, "2", "1")
	if diff := cmp.Diff(want, r.report(t).counts()); diff != "" || len(want) < 50 {
		t.Errorf("%d functions (-uftrace +ours):\n%s", len(want), diff)
	}
	r.expectPlainCalls(t)
}

func TestInlinedLibraryCode(t *testing.T) {
	eachWay(t, []way{recorded, {Toolchain: testbed.Clang}}, func(t *testing.T, w way) {
		w.record(t, w.build(t, "library.cpp", "-O2")).expectPlainCalls(t)
	})
}
