// Package words tests what a report says of why a program died: its last words, its bad pointer, and its context.
package words

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

// run returns the report of a program that must crash, and what the program itself printed.
func run(t *testing.T, env []string, args ...string) (*report.Report, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.json")
	command := testbed.Backtrail(t, append([]string{"run", "--json", "-o", path, "--"}, args...)...)
	command.Env = env
	printed := command.Run(t).Stderr
	r := reports.Parse(t, string(testbed.Read(t, path)))
	if r.Crash == nil {
		t.Fatalf("%v did not crash:\n%s", args, printed)
	}
	return r, printed
}

func fromCore(t *testing.T, toolchain testbed.Toolchain, args ...string) *report.Crash {
	t.Helper()
	core := toolchain.Core(t, args...)
	defer os.Remove(core)
	return reports.OfCore(t, toolchain, core, "-e", args[0]).Crash
}

func checkSummary(t *testing.T, way string, crash *report.Crash, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(crash.Summary, phrase) {
			t.Errorf("%s: the summary %q lacks %q", way, crash.Summary, phrase)
		}
	}
}

func checkMessage(t *testing.T, way string, crash *report.Crash, want string) {
	t.Helper()
	if crash.Message != want {
		t.Errorf("%s: the message is %q, not %q (%s)", way, crash.Message, want, crash.Summary)
	}
}
