package patch_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

func TestAKeptPlanServesOnlyItsOwnBuild(t *testing.T) {
	t.Parallel()
	const functions = 600
	dir, cache := t.TempDir(), t.TempDir()
	program, r := filepath.Join(dir, "chain"), recording{path: filepath.Join(dir, "calls.trace")}
	build := func(flag, parameter string) {
		var source strings.Builder
		source.WriteString("int f0(int a) { return a; }\n")
		for i := range functions {
			fmt.Fprintf(&source, "__attribute__((noipa)) int f%d(int %s) { return f%d(%[2]s) ^ 1; }\n", i+1, parameter, i)
		}
		fmt.Fprintf(&source, "int main(void) { return f%d(7) - 7; }\n", functions)
		testbed.Output(t, "gcc", "-g", flag, "-Wl,--build-id=none", "-o", program, testbed.Write(t, program+".c", source.String()))
	}
	// run checks how many functions were called, and a line of the replay. It returns the plans that are kept.
	run := func(when string, called int, line string, flags ...string) []string {
		command := recordCommand(t, testbed.GCC, r.path, flags, []string{program})
		command.Env = []string{"BACKTRAIL_CACHE=" + cache}
		command.Output(t)
		if counts := r.counts(t); len(counts) != called || counts["f2"] != 1 {
			t.Errorf("%s, the calls are %v", when, counts)
		}
		mustSay(t, backtrail(t, "trace", "replay", r.path).Output(t), line)
		plans, _ := filepath.Glob(filepath.Join(cache, "plans", "*"))
		return plans
	}
	build("-O0", "a")
	plans := run("at first", 3, " f2 ", "--only", "^f[123]$")
	if len(plans) != 1 {
		t.Fatalf("the plans are %v", plans)
	}
	run("with the plan kept", functions+2, " f2 ")
	if plans = run("with values", functions+1, " f2(a=7) = 7 ", "--args", ".", "--exclude", "^f1$"); len(plans) != 2 {
		t.Fatalf("the plans are %v", plans)
	}
	run("with their plans kept", 2, " f1(a=7) = 6 ", "--only", "^f[12]$", "--args", ".")
	for _, plan := range plans {
		if err := os.Truncate(plan, 1000); err != nil {
			t.Fatal(err)
		}
	}
	run("with the plans damaged", functions+2, " f2(a=7) = 7 ", "--args", ".")
	build("-O1", "b")
	run("after a rebuild", functions+1, " f2(b=7) = 7 ", "--args", ".", "--exclude", "^f0$")
}
