package runtime_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

func buildForWindows(t *testing.T, tc testbed.WindowsToolchain, source string, flags ...string) string {
	t.Helper()
	return tc.Build(t, source, slices.Concat(strict, []string{"-I", runtimeDir, runtimeSource()}, flags)...)
}

func TestCrashesAreReportedOnWindows(t *testing.T) {
	// Wine keeps the low byte of an exception's code as the status.
	const source, accessViolation, aborted = "testdata/windows.c", 0x05, 3
	scenarios := []scenario{
		{"print", 0, fromMain, ""},
		{"capture", 0, "", ""},
		{"smash", 0, "smash", ""},
		{"recover", 0, "store " + fromMain, ""},
		{"null", accessViolation, "store " + fromMain, "null-dereference"},
		{"call-null", accessViolation, fromMain, "bad-jump"},
		{"stdcall", accessViolation, "store pops_arguments " + fromMain, "null-dereference"},
		{"abort", aborted, fromMain, "abort"},
		{"overflow", 0, "recurse " + fromMain, "stack-overflow"},
		{"thread", accessViolation, "store " + fromThread, "null-dereference"},
	}
	for _, tc := range testbed.WindowsToolchains {
		t.Run(tc.Name, func(t *testing.T) {
			t.Parallel()
			flags := []string{"-O2"}
			if tc == testbed.ClangX86 {
				flags = append(flags, noTables...) // as from MSVC
			}
			program := buildForWindows(t, tc, source, flags...)
			for _, s := range scenarios {
				dumps := t.TempDir()
				result := testbed.Wine(t, program, s.name, testbed.WinePath(dumps)).Run(t)
				if s.name == "overflow" {
					s.status = result.Status // Wine loses it, with or without the runtime.
				}
				if got := ownFunctions(t, source, decode(t, result.Stderr, "-e", program)); result.Status != s.status || got != s.stack {
					t.Errorf("%s: status %d and stack %q, want %d and %q\n%.1500s", s.name, result.Status, got, s.status, s.stack, result.Stderr)
				} else if s.kind != "" {
					s.checkDump(t, source, readDump(t, onlyDump(t, dumps), "-e", program))
				} else if left := dumpsIn(dumps); len(left) > 0 {
					t.Errorf("%s: left %q", s.name, left)
				}
			}
		})
	}
}

func TestAWindowsProgramNamesItsOwnStack(t *testing.T) {
	t.Parallel()
	source, dumps := testbed.Root("examples", "own-stack.c"), t.TempDir()
	program := buildForWindows(t, testbed.ClangX64, source, "-O1")
	check := func(name string, frames []report.Frame, innermost string) {
		var got, want []string
		for i, mark := range []string{innermost, "withdraw", "pay_rent"} {
			want = append(want, fmt.Sprint([]string{"withdraw", "pay_rent", "main"}[i], ":", testbed.Line(t, source, mark)))
		}
		for _, frame := range frames[:min(len(frames), len(want))] {
			got = append(got, fmt.Sprint(frame.Function, ":", frame.Line))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", name, got, want)
		}
	}
	check("its print", decode(t, testbed.Wine(t, program).Run(t).Stderr, "-e", program), "print")
	check("its crash", decode(t, testbed.Wine(t, program, testbed.WinePath(dumps)).Run(t).Stderr, "-e", program), "fault")
	check("its dump", readDump(t, onlyDump(t, dumps), "-e", program).Threads[0].Frames, "fault")
	run := testbed.Wine(t, testbed.BinaryFor(t, "windows", "amd64"), "run", "--json", "-o", "report.json", "--",
		testbed.WinePath(program), testbed.WinePath(t.TempDir()))
	run.Dir = t.TempDir()
	run.Run(t)
	check("backtrail.exe run", testbed.ParseJSON[report.Report](t, string(testbed.Read(t, run.Dir+"/report.json"))).Threads[0].Frames, "fault")
}
