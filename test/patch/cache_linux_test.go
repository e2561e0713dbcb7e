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
	build := func(flag string) {
		var source strings.Builder
		source.WriteString("int f0(int a) { return a; }\n")
		for i := range functions {
			fmt.Fprintf(&source, "__attribute__((noipa)) int f%d(int a) { return f%d(a) ^ 1; }\n", i+1, i)
		}
		fmt.Fprintf(&source, "int main(void) { return f%d(0); }\n", functions)
		testbed.Output(t, "gcc", flag, "-Wl,--build-id=none", "-o", program, testbed.Write(t, program+".c", source.String()))
	}
	run := func(when string) {
		command := recordCommand(t, testbed.GCC, r.path, nil, []string{program})
		command.Env = []string{"BACKTRAIL_CACHE=" + cache}
		if command.Output(t); r.counts(t)["f1"] != 1 {
			t.Errorf("%s, the calls are %v", when, r.counts(t))
		}
	}
	build("-O0")
	run("at first")
	plans, _ := filepath.Glob(filepath.Join(cache, "plans", "*"))
	if len(plans) != 1 {
		t.Fatalf("the plans are %v", plans)
	}
	run("with the plan kept")
	if err := os.Truncate(plans[0], 1000); err != nil {
		t.Fatal(err)
	}
	run("with the plan damaged")
	build("-O1")
	run("after a rebuild")
}
