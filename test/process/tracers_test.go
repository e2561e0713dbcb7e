//go:build linux

package process

import (
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

func TestSuitesThatLookForATracer(t *testing.T) {
	const source = "testdata/suite.cpp"
	suite := testbed.GCC.Build(t, source, "-g")
	t.Run("failed checks are no crash", func(t *testing.T) {
		// This is how Meson runs tests. It leaves nothing of the status file in memory.
		args := []string{"env", "MALLOC_PERTURB_=85", suite, "--test-case=fails*"}
		alone := testbed.Command{Args: args}.Run(t)
		if got := testbed.Backtrail(t, append([]string{"run", "--"}, args...)...).Run(t); got != alone || !strings.Contains(got.Stdout, "3 failed") {
			t.Errorf("alone: %+v\nwatched: %+v", alone, got)
		}
	})
	crashes := []struct {
		cases, function string
		status          int
	}{{"fails*,faults", "faults", 139}, {"fails*,traps", "traps", 133}, {"traps", "traps", 133}}
	for _, c := range crashes {
		t.Run(c.cases, func(t *testing.T) {
			s := watched(t, suite, "--test-case="+c.cases)
			s.finish(c.status)
			checkStandsAt(t, onlyReport(t, s.stderr()).Threads[0], source, c.function)
		})
	}
	t.Run("other ways to stop", func(t *testing.T) {
		for _, toolchain := range []testbed.Toolchain{testbed.GCC, testbed.I386} {
			s := watched(t, buildSubject(t, toolchain, "-O2", "-s"), "breaks_if_traced")
			s.expect("went on")
			if s.finish(0); s.stderr() != "" {
				t.Errorf("it printed %s", s.stderr())
			}
		}
	})
}

func TestDebuggersAmongTheChildren(t *testing.T) {
	testbed.Need(t, "strace", "gdb", "eu-stack")
	subject := buildSubject(t, testbed.GCC)
	// The subject's first line is its process ID, and it waits for as long as its input is open.
	const attach = `mkfifo in out; "$0" waits <in >out & exec 3>in 4<out; read pid <&4
		while grep -q 'State:.[^S]' /proc/$pid/task/*/status; do sleep 0.01; done; `
	cases := []struct{ name, script, want string }{
		{"strace", `strace -f sh -c 'true & wait' 2>&1`, "exit_group(0)"},
		{"gdb", `gdb -q -nx -batch -ex run -ex bt --args "$0" fault 2>&1`, "#0  fault ()"},
		{"gdb -p", attach + `gdb -q -nx -batch -ex 'thread apply all bt' -p $pid 2>&1`, " in sleeper ("},
		{"eu-stack", attach + `eu-stack -p $pid 2>&1`, " await_input"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			command := testbed.Backtrail(t, "run", "--json", "sh", "-c", c.script+`; "$0" in_thread`, subject)
			command.Dir = t.TempDir()
			result := command.Run(t)
			if !strings.Contains(result.Stdout, c.want) || strings.Contains(result.Stdout, "not permitted") {
				t.Errorf("it printed %s", result.Stdout)
			}
			// What comes after the debugger is watched as before.
			if r := onlyReport(t, result.Stderr); !slices.ContainsFunc(r.Threads, func(thread report.Thread) bool { return thread.Name == "worker" }) {
				t.Errorf("the report is %+v", r)
			}
		})
	}
}
