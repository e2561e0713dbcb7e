// Package crash crashes real programs in every way, and checks the reports
// against the lines marked in their sources.
package crash

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

func fromCore(t *testing.T, toolchain testbed.Toolchain, args ...string) *report.Report {
	t.Helper()
	return reports.OfCore(t, toolchain, toolchain.Core(t, args...))
}

func fromRun(t *testing.T, _ testbed.Toolchain, args ...string) *report.Report {
	t.Helper()
	command := testbed.Backtrail(t, append([]string{"run", "--json", "-o", "report.json", "--"}, args...)...)
	command.Dir = t.TempDir()
	if result := command.Run(t); result.Status <= 128 {
		t.Fatalf("the status is %d, not a signal's\n%s", result.Status, result.Stderr)
	}
	return reports.Parse(t, string(testbed.Read(t, filepath.Join(command.Dir, "report.json"))))
}

// eachSource checks the report from a core and, where ptrace works, from the live program.
func eachSource(t *testing.T, toolchain testbed.Toolchain, args []string, check func(*testing.T, *report.Report)) {
	t.Helper()
	t.Run("core", func(t *testing.T) { check(t, fromCore(t, toolchain, args...)) })
	if toolchain.Emulator == "" {
		t.Run("run", func(t *testing.T) { check(t, fromRun(t, toolchain, args...)) })
	}
}

// marked turns "function" and "function@mark" into function:line.
func marked(t *testing.T, source string, frames ...string) []string {
	t.Helper()
	lines := make([]string, len(frames))
	for i, frame := range frames {
		function, mark, ok := strings.Cut(frame, "@")
		if !ok {
			mark = function
		}
		lines[i] = fmt.Sprintf("%s:%d", function, testbed.Line(t, source, mark))
	}
	return lines
}

func describe(r *report.Report) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%+v\n", r.Crash)
	for _, f := range r.Threads[0].Frames {
		fmt.Fprintf(&out, "  %s %s:%d %s+%v %s lost %d\n", f.Function, filepath.Base(f.File), f.Line, filepath.Base(f.Module), f.Offset, f.FoundBy, f.LostBytes)
	}
	fmt.Fprintln(&out, " ", r.Threads[0].End, r.Warnings)
	return out.String()
}

// checkWhole fails unless every thread was walked to its root, with nothing taken for damage.
func checkWhole(t *testing.T, r *report.Report) {
	t.Helper()
	for i, thread := range r.Threads {
		mended := slices.ContainsFunc(thread.Frames, func(f report.Frame) bool {
			return f.LostBytes > 0 || f.FoundBy == "recovered" || f.FoundBy == "inferred"
		})
		if thread.End != "complete" || mended {
			t.Errorf("thread %d is not whole:\n%s", i, describe(&report.Report{Threads: r.Threads[i:], Warnings: r.Warnings}))
		}
	}
}

func checkLines(t *testing.T, r *report.Report, source string, frames ...string) {
	t.Helper()
	if got, want := reports.LinesIn(r, source), marked(t, source, frames...); !slices.Equal(got, want) {
		t.Errorf("the stack is %v, want %v\n%s", got, want, describe(r))
	}
}
