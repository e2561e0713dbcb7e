//go:build linux

package process

import (
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

const windowsSource = "testdata/windows.c"

func TestWindows(t *testing.T) {
	for _, toolchain := range []testbed.WindowsToolchain{testbed.ClangX64, testbed.ClangX86} {
		t.Run(toolchain.Name, func(t *testing.T) {
			exe := toolchain.Build(t, windowsSource, "-Wall", "-Wextra", "-Werror")
			testWindowsCrashes(t, toolchain, exe)
			testWindowsWithoutCrashes(t, testbed.WinePath(exe))
		})
	}
}

func underWine(t *testing.T, args ...string) testbed.Command {
	t.Helper()
	return testbed.Wine(t, append([]string{testbed.BinaryFor(t, "windows", "amd64")}, args...)...)
}

func testWindowsCrashes(t *testing.T, toolchain testbed.WindowsToolchain, exe string) {
	program := testbed.WinePath(exe)
	// Wine passes on the low byte of an exit code, which for an access violation is 5.
	cases := []struct {
		args           []string
		status         int
		kind, function string
		threadName     string
	}{
		{[]string{"fault"}, 5, "null-dereference", "fault", ""},
		{[]string{"thread"}, 5, "null-dereference", "fault", "worker"},
		{[]string{"asserts"}, 3, "assertion", "asserts", ""},
		{[]string{"aborts"}, 3, "abort", "aborts", ""},
		{[]string{"spawn", program + " fault"}, 0, "null-dereference", "fault", ""},
	}
	for _, c := range cases {
		t.Run(c.args[0], func(t *testing.T) {
			result := underWine(t, append([]string{"run", "--json", "--", program}, c.args...)...).Run(t)
			r := onlyReport(t, result.Stderr)
			if result.Status != c.status || r.Arch != toolchain.Arch || r.Crash.Kind != c.kind || r.Threads[0].Name != c.threadName {
				t.Errorf("status %d on %s: %+v in thread %q", result.Status, r.Arch, r.Crash, r.Threads[0].Name)
			}
			checkStandsAt(t, r.Threads[0], windowsSource, c.function)
		})
	}
	t.Run("a dump gives the same lines", func(t *testing.T) {
		live := onlyReport(t, underWine(t, "run", "--json", "--", program, "fault").Run(t).Stderr)
		dumped := onlyReport(t, testbed.Backtrail(t, "core", "--json", "-e", exe, toolchain.Dump(t, testbed.SmallDump, exe, "fault")).Output(t))
		sameLine := func(a, b report.Frame) bool { return a.Line != 0 && a.Line == b.Line && a.Function == b.Function }
		if !slices.EqualFunc(live.Threads[0].Frames[:2], dumped.Threads[0].Frames[:2], sameLine) {
			t.Errorf("live: %+v\ndump: %+v", live.Threads[0].Frames, dumped.Threads[0].Frames)
		}
	})
}

func testWindowsWithoutCrashes(t *testing.T, program string) {
	t.Run("handled", func(t *testing.T) {
		command := underWine(t, "run", "--", program, "survives")
		command.Stdin = "x"
		if got, want := command.Run(t), (testbed.Result{Stdout: "mended 1, read x\r\n", Status: 42}); got != want {
			t.Errorf("the result is %+v, want %+v", got, want)
		}
		if result := underWine(t, "run", "--json", "--", program, "rescued").Run(t); result.Status != 0 || len(reports(t, result.Stderr)) > 0 {
			t.Errorf("the result is %+v", result)
		}
	})
	t.Run("it suspects a debugger", func(t *testing.T) {
		if got, want := underWine(t, "run", "--", program, "suspects").Run(t), (testbed.Result{Status: 42}); got != want {
			t.Errorf("the result is %+v, want %+v", got, want)
		}
	})
	t.Run("timeout", func(t *testing.T) {
		line := testbed.Line(t, windowsSource, "waits")
		for _, timeout := range timeouts {
			result := underWine(t, "run", "--json", "--timeout", timeout, "--", program, "waits").Run(t)
			if result.Status != 124 {
				t.Fatalf("the result is %+v", result)
			}
			for _, r := range reports(t, result.Stderr) {
				if r.Crash.Kind == "timeout" && slices.ContainsFunc(r.Threads[0].Frames, func(f report.Frame) bool { return f.Line == line }) {
					return
				}
			}
		}
		t.Error("no report showed the program at its wait")
	})
	t.Run("pid", func(t *testing.T) {
		backtrail := testbed.WinePath(testbed.BinaryFor(t, "windows", "amd64"))
		output := testbed.Wine(t, program, "spawn", backtrail+" pid --json %lu").Output(t)
		threads := onlyReport(t, output).Threads
		inSpawn := slices.ContainsFunc(threads[0].Frames, func(f report.Frame) bool { return f.Function == "spawn" })
		if len(threads) != 1 || !inSpawn || !strings.Contains(output, "child 0\r") {
			t.Errorf("the output is %s", output)
		}
	})
}
