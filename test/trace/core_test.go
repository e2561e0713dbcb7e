package trace_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/dump"
	"github.com/backtrail/backtrail/internal/snapshot/opencalls"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
)

func TestStrippedCoreHoldsOpenCalls(t *testing.T) {
	source := filepath.Join("testdata", "smash.c")
	lines := map[string]int{"spill": testbed.Line(t, source, "spill"), "middle": testbed.Line(t, source, "middle")}
	t.Setenv("BACKTRAIL_TRACE", "calls.trace")
	for _, w := range []way{linked, {testbed.I386, true, []string{"-static"}}, {testbed.Thumb2, true, []string{"-static"}}} {
		program := w.build(t, "smash.c", "-O2", "-fno-stack-protector")
		stripped := program + ".stripped"
		testbed.Output(t, strings.TrimSuffix(w.CC[0], "gcc")+"strip", program, "-o", stripped)
		finder, err := locate.NewFinder(t.Context(), locate.Options{Files: []string{stripped}})
		if err != nil {
			t.Fatal(err)
		}
		defer finder.Close()
		full, err := finder.Open(program)
		if err != nil {
			t.Fatal(err)
		}
		for want, args := range map[string][]string{"spill middle main": {stripped, "crash"}, "(spill) middle main": {stripped}} {
			err := dump.With(t.Context(), w.Core(t, args...), finder, func(s *snapshot.Snapshot) error {
				name := func(c opencalls.Call) string {
					bias := s.ModuleAt(c.Inside).Bias
					function, _ := full.Symbols().At(c.Inside - bias)
					if line := lines[function.Name]; line != 0 && full.Symbols().Lookup(s.Arch.PlaceOf(c.Return).Address-bias-1, nil)[0].Line != line || c.SP > c.Slot {
						t.Errorf("%v: %s is %+v", w, function.Name, c)
					}
					return function.Name
				}
				var got []string
				stack := opencalls.Of(s, s.Threads[0])
				if stack.Returned != nil {
					got = append(got, "("+name(*stack.Returned)+")")
				}
				for _, c := range stack.Open {
					got = append(got, name(c))
				}
				if strings.Join(got, " ") != want {
					t.Errorf("%v: the open calls are %v, want %s", w, got, want)
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestRecordNamesTheFunctionThatReturned(t *testing.T) {
	t.Setenv("BACKTRAIL_TRACE", "calls.trace")
	// In 32 bits the return itself succeeds, and the function's frame is gone by the fault.
	w := way{testbed.I386, true, []string{"-static"}}
	r := reports.OfCore(t, w.Toolchain, w.Core(t, w.build(t, "victim.c", "-O2", "-fno-stack-protector")))
	if r.Crash.Overflow == nil || r.Crash.Overflow.Function != "spill" {
		t.Errorf("the cause is %q", r.Crash.Summary)
	}
}
