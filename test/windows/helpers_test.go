// Package windows crashes Windows programs under Wine, and checks what backtrail
// makes of their minidumps, PDBs and symbol files.
package windows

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

// withSystem are the flags that supply Wine's own DLLs.
var withSystem = []string{"--sysroot", testbed.Root("build", "wine", "drive_c")}

func pdbOf(program string) string { return strings.TrimSuffix(program, filepath.Ext(program)) + ".pdb" }

// marked gives each function the line that is marked with its unqualified name.
func marked(t *testing.T, source string, functions ...string) (lines []string) {
	t.Helper()
	for _, function := range functions {
		name, _, _ := strings.Cut(function, "(")
		lines = append(lines, fmt.Sprintf("%s:%d", function, testbed.Line(t, source, name[strings.LastIndex(name, ":")+1:])))
	}
	return lines
}

func checkLines(t *testing.T, r *report.Report, source string, functions ...string) {
	t.Helper()
	if got, want := reports.LinesIn(r, source), marked(t, source, functions...); !slices.Equal(got, want) {
		t.Errorf("the stack is %v, want %v\n%s", got, want, describe(r))
	}
}

func describe(r *report.Report) string {
	lines := []string{fmt.Sprintf("%+v", r.Crash)}
	for _, f := range r.Threads[0].Frames[:min(40, len(r.Threads[0].Frames))] {
		lines = append(lines, fmt.Sprintf("  %s+%v %s:%d %s", f.Module[strings.LastIndex(f.Module, `\`)+1:], f.Offset, f.Function, f.Line, f.FoundBy))
	}
	return strings.Join(append(lines, "  "+r.Threads[0].End), "\n")
}
