//go:build linux

package hangs

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

func TestDeadlockLeadsTheReport(t *testing.T) {
	program, log := testbed.GCC.Build(t, source, "-g", "-pthread"), filepath.Join(t.TempDir(), "log")
	core := testbed.GCC.Core(t, program, "plain", log)
	ids := readRoles(strings.NewReader(string(testbed.Read(t, log))))
	text := testbed.Backtrail(t, "core", core).Output(t)
	if !strings.HasPrefix(text, "hangs is deadlocked") {
		t.Errorf("the report is\n%s", text)
	}
	checkHas(t, text, "thread %d at hangs.c:%d waits for mutex `savings`, which %d holds", ids["deposit"], testbed.Line(t, source, "deposit"), ids["audit"])
	checkHas(t, text, "thread %d at hangs.c:%d waits for mutex `checking`, which %d holds", ids["audit"], testbed.Line(t, source, "audit"), ids["deposit"])

	page := filepath.Join(t.TempDir(), "page.html")
	testbed.Backtrail(t, "core", "--html", page, core).Output(t)
	checkHas(t, string(testbed.Read(t, page)), "waits for mutex `savings`, which %d holds", ids["audit"])
}

func TestThreadsOnDifferentLocksStayApart(t *testing.T) {
	const source = "testdata/locks.cpp"
	pid, _ := launch(t, testbed.Command{Args: []string{testbed.GCC.Build(t, source, "-g", "-std=c++17", "-pthread"), "mutex"}})
	if text := textOf(t, sampleUntil(t, pid, func(r *report.Report) bool { return len(r.Deadlocks) > 0 })); strings.Contains(text, "with this stack") {
		t.Errorf("the report is\n%s", text)
	}
}

func TestRunningThreadComesFirst(t *testing.T) {
	ids := hung(t, testbed.GCC.Build(t, source, "-g", "-pthread"), "held")
	r := sampleUntil(t, ids["ready"], func(r *report.Report) bool {
		return threadOf(t, r, ids["spinner"]).CPUPercent > 0 && !hasStrayRunner(r, ids)
	})
	_, first, _ := strings.Cut(textOf(t, r), "\nThread ")
	if !strings.HasPrefix(first, strconv.Itoa(ids["spinner"])) || threadOf(t, r, ids["spinner"]).CPUPercent > 100 {
		t.Errorf("the report is\n%s", textOf(t, r))
	}
	checkHas(t, first, "is running, with %d%% of a CPU", threadOf(t, r, ids["spinner"]).CPUPercent)
}

func TestSignatures(t *testing.T) {
	program := testbed.GCC.Build(t, source, "-g", "-pthread")
	args := []string{"core", "--json", gcore(t, hung(t, program, "plain")["ready"])}
	for _, how := range []string{"recursive", "self", "exited"} {
		args = append(args, testbed.GCC.Core(t, program, how, filepath.Join(t.TempDir(), "log")))
	}
	var got []string
	for _, group := range testbed.ParseJSON[report.Summary](t, testbed.Backtrail(t, args...).Output(t)).Groups {
		got = append(got, strconv.Itoa(group.Count)+" "+group.Signature)
	}
	if want := []string{"2 hangs: deadlock in audit, deposit", "1 hangs: abandoned-lock in queued", "1 hangs: deadlock in twice"}; !slices.Equal(got, want) {
		t.Errorf("the groups are %q, want %q", got, want)
	}
}

func TestBusyProgramIsNeverStuck(t *testing.T) {
	program := testbed.GCC.Build(t, "testdata/busy.cpp", "-std=c++17", "-O1", "-pthread")
	// Under run, no two threads are read at the same moment.
	for _, args := range [][]string{{program}, {testbed.Binary(t), "run", program}} {
		pid, owned := hung(t, args...)["ready"], 0
		for samples := 0; samples < 20 || owned == 0; samples++ {
			r := sample(t, pid)
			for _, thread := range r.Threads {
				if w := thread.WaitsFor; len(r.Deadlocks) > 0 || r.Stalled || w != nil && (w.OwnerExited || w.OwnerElsewhere) {
					t.Fatalf("the report is\n%s", textOf(t, r))
				} else if w != nil && w.Owner != 0 {
					owned++
				}
			}
		}
	}
}
