//go:build linux

package hangs

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

const sectionsSource = "testdata/sections.c"

var sectionScenes = []scene{crossed("crossed"), {"exited", []wait{{role: "audit", kind: "mutex", name: "checking", owner: "deposit", exited: true}}, false}}

func TestCriticalSectionsInDumps(t *testing.T) {
	for _, tc := range []testbed.WindowsToolchain{testbed.ClangX64, testbed.MinGWX86} {
		t.Run(tc.Name, func(t *testing.T) {
			program := tc.Build(t, sectionsSource, "-O2")
			for _, s := range sectionScenes {
				log := t.TempDir() + "/log"
				r := reports.OfDump(t, tc.Dump(t, testbed.FullDump, program, s.how, testbed.WinePath(log)), "-e", program)
				s.check(t, r, readRoles(strings.NewReader(string(testbed.Read(t, log)))), true)
			}
		})
	}
}

func TestCriticalSectionsLive(t *testing.T) {
	program := testbed.WinePath(testbed.MinGWX64.Build(t, sectionsSource))
	backtrail := testbed.BinaryFor(t, "windows", "amd64")
	for _, s := range sectionScenes {
		_, output := launch(t, testbed.Wine(t, program, s.how))
		ids := readRoles(output)
		s.check(t, reports.Parse(t, testbed.Wine(t, backtrail, "pid", "--json", strconv.Itoa(ids["ready"])).Output(t)), ids, true)
	}
	for _, timeout := range []string{"3s", "30s"} {
		result := testbed.Wine(t, backtrail, "run", "--json", "--timeout", timeout, program, "crossed").Run(t)
		if ids := readRoles(strings.NewReader(result.Stdout)); ids["ready"] != 0 {
			r := reports.Parse(t, result.Stderr)
			sectionScenes[0].check(t, r, ids, true)
			if !slices.ContainsFunc(r.Threads, func(thread report.Thread) bool {
				return thread.WaitsFor != nil && thread.WaitsFor.Kind == report.WaitSleep
			}) {
				t.Errorf("no thread sleeps in\n%s", textOf(t, r))
			}
			return
		}
	}
	t.Error("the program never got ready")
}
