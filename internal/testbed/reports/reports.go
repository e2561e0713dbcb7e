// Package reports reads backtrail's JSON reports for the tests. It is apart from
// testbed so that the packages below report can use that.
package reports

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

// Parse decodes one report.
func Parse(t testing.TB, text string) *report.Report {
	t.Helper()
	return testbed.ParseJSON[*report.Report](t, text)
}

// OfDump returns the report of a core or a minidump.
func OfDump(t testing.TB, dump string, flags ...string) *report.Report {
	t.Helper()
	return Parse(t, testbed.Backtrail(t, slices.Concat([]string{"core", "--json", dump}, flags)...).Output(t))
}

// OfCore is OfDump with the libraries of the toolchain that built the program.
func OfCore(t testing.TB, toolchain testbed.Toolchain, core string, flags ...string) *report.Report {
	t.Helper()
	return OfDump(t, core, slices.Concat(flags, toolchain.SysrootFlags())...)
}

// LinesIn lists the first thread's frames that are in a source file, as function:line.
func LinesIn(r *report.Report, source string) []string {
	var lines []string
	for _, frame := range r.Threads[0].Frames {
		if filepath.Base(frame.File) == filepath.Base(source) {
			lines = append(lines, fmt.Sprintf("%s:%d", frame.Function, frame.Line))
		}
	}
	return lines
}

// HasWarning reports whether any warning holds a phrase.
func HasWarning(r *report.Report, phrase string) bool {
	return slices.ContainsFunc(r.Warnings, func(w string) bool { return strings.Contains(w, phrase) })
}
