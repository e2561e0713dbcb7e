package patch_test

import (
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

func TestACrashReportShowsNoStub(t *testing.T) {
	t.Parallel()
	program := testbed.GCC.Build(t, "testdata/crashes.c", "-g", "-O2")
	for how, want := range map[string][]string{
		"null":     {"read through a null pointer", "#0 value_of", "#1 look_up", "#2 main"},
		"handled":  {"read through a null pointer", "give_up", " value_of ", " look_up ", " main "},
		"overflow": {"ran out of stack", "#0 descend", " main "},
		// Every Rust program has such a handler.
		"handled overflow": {"crashed in descend", "ran out of stack", "give_up", " main "},
	} {
		r := record(t, testbed.GCC, []string{"--last", "10"}, program, how)
		crash, _, _ := strings.Cut(strings.Join(strings.Fields(r.Stderr), " "), "--full")
		if mustSay(t, crash, want...); strings.Contains(crash, "btt_") || strings.Contains(crash, "??") {
			t.Errorf("the report of %s shows the tracer:\n%s", how, r.Stderr)
		}
	}
}
