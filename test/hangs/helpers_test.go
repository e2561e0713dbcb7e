//go:build linux

// Package hangs tests what backtrail says of programs that are stuck, and of those that only look it.
package hangs

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

const (
	source = "testdata/hangs.c"
	// patience is when a wait is given up.
	patience = 2 * time.Minute
)

// timeouts are tried in turn, since a loaded machine may need longer to get a program to its wait.
var timeouts = []string{"500ms", "5s", "30s"}

// roles holds the numbers that a program printed: the oracle for which thread is which.
type roles map[string]int

// readRoles reads up to the line "ready".
func readRoles(output io.Reader) roles {
	found := roles{}
	for lines := bufio.NewScanner(output); found["ready"] == 0 && lines.Scan(); {
		role, number, _ := strings.Cut(strings.TrimSpace(lines.Text()), " ")
		found[role], _ = strconv.Atoi(number)
	}
	return found
}

// launch starts a command that the test's end kills, and returns its ID and its output.
func launch(t *testing.T, command testbed.Command) (int, io.Reader) {
	t.Helper()
	cmd := exec.Command(command.Args[0], command.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = t.TempDir(), append(os.Environ(), command.Env...), &syscall.SysProcAttr{Setpgid: true}
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	kill := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	timer := time.AfterFunc(patience, kill)
	t.Cleanup(func() {
		timer.Stop()
		kill()
		_ = cmd.Wait()
	})
	return cmd.Process.Pid, output
}

// hung starts a program, and waits until it says that it hangs.
func hung(t *testing.T, args ...string) roles {
	t.Helper()
	_, output := launch(t, testbed.Command{Args: args})
	found := readRoles(output)
	if found["ready"] == 0 {
		t.Fatalf("%v never got ready", args)
	}
	return found
}

func sample(t *testing.T, pid int) *report.Report {
	t.Helper()
	return reports.Parse(t, testbed.Backtrail(t, "pid", "--json", strconv.Itoa(pid)).Output(t))
}

// sampleUntil is for the programs that do not say when they hang.
func sampleUntil(t *testing.T, pid int, holds func(*report.Report) bool) *report.Report {
	t.Helper()
	for deadline := time.Now().Add(patience / 4); ; time.Sleep(50 * time.Millisecond) {
		if r := sample(t, pid); holds(r) {
			return r
		} else if time.Now().After(deadline) {
			t.Fatalf("the last report is\n%s", textOf(t, r))
		}
	}
}

func gcore(t *testing.T, pid int) string {
	t.Helper()
	testbed.Need(t, "gdb")
	core := filepath.Join(t.TempDir(), "core")
	testbed.Output(t, "gdb", "-nx", "-batch", "--readnever", "-p", strconv.Itoa(pid), "-ex", "gcore "+core)
	return core
}

// look is one way to get the report of a program that hangs.
type look func(t *testing.T, tc testbed.Toolchain, program, how string) (*report.Report, roles)

func byPid(t *testing.T, _ testbed.Toolchain, program, how string) (*report.Report, roles) {
	ids := hung(t, program, how)
	// After one stop, the kernel no longer says which call a timed wait is.
	sample(t, ids["ready"])
	return sampleUntil(t, ids["ready"], func(r *report.Report) bool { return !hasStrayRunner(r, ids) }), ids
}

// hasStrayRunner reports whether a thread has yet to get back to its wait after a stop.
func hasStrayRunner(r *report.Report, ids roles) bool {
	return slices.ContainsFunc(r.Threads, func(thread report.Thread) bool {
		return thread.State == report.StateRunning && thread.ID != ids["spinner"]
	})
}

func byPidUnderRun(t *testing.T, _ testbed.Toolchain, program, how string) (*report.Report, roles) {
	ids := hung(t, testbed.Binary(t), "run", program, how)
	return sample(t, ids["ready"]), ids
}

func byGcore(t *testing.T, _ testbed.Toolchain, program, how string) (*report.Report, roles) {
	ids := hung(t, program, how)
	return reports.OfDump(t, gcore(t, ids["ready"])), ids
}

func byTimeout(t *testing.T, _ testbed.Toolchain, program, how string) (*report.Report, roles) {
	for _, timeout := range timeouts {
		result := testbed.Backtrail(t, "run", "--json", "--timeout", timeout, program, how).Run(t)
		if ids := readRoles(strings.NewReader(result.Stdout)); ids["ready"] != 0 {
			return reports.Parse(t, result.Stderr), ids
		}
	}
	t.Fatal("the program never got ready")
	return nil, nil
}

// byCore has the program's watchdog abort it, for a core from the kernel or from QEMU.
func byCore(t *testing.T, tc testbed.Toolchain, program, how string) (*report.Report, roles) {
	log := filepath.Join(t.TempDir(), "log")
	r := reports.OfCore(t, tc, tc.Core(t, program, how, log))
	return r, readRoles(strings.NewReader(string(testbed.Read(t, log))))
}

func textOf(t *testing.T, r *report.Report) string {
	t.Helper()
	var text strings.Builder
	if err := r.WriteText(&text, report.TextOptions{All: true}); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func threadOf(t *testing.T, r *report.Report, id int) *report.Thread {
	t.Helper()
	i := slices.IndexFunc(r.Threads, func(thread report.Thread) bool { return thread.ID == id })
	if i < 0 {
		t.Fatalf("there is no thread %d in\n%s", id, textOf(t, r))
	}
	return &r.Threads[i]
}

// wait is what a thread, known by its role, should wait for.
type wait struct {
	role, kind, name, owner string
	timed, exited           bool
}

// scene is one way to hang.
type scene struct {
	how   string
	waits []wait
	// isCycle means that those threads are deadlocked.
	isCycle bool
}

func (s scene) check(t *testing.T, r *report.Report, ids roles, hasNames bool) {
	t.Helper()
	var cycle []int
	for _, want := range s.waits {
		thread := threadOf(t, r, ids[want.role])
		got := thread.WaitsFor
		if !hasNames {
			want.name = ""
		}
		if got == nil || thread.State != report.StateWaiting || got.Kind != want.kind || got.Kind != report.WaitIO && got.Name != want.name ||
			got.Owner != ids[want.owner] || got.Timed != want.timed || got.OwnerExited != want.exited {
			t.Errorf("thread %d waits for %+v, want %+v of %v", thread.ID, got, want, ids)
		}
		if s.isCycle {
			cycle = append(cycle, thread.ID)
		}
	}
	slices.Sort(cycle)
	if got := slices.Sorted(slices.Values(slices.Concat(r.Deadlocks...))); !slices.Equal(got, cycle) || len(r.Deadlocks) > 1 {
		t.Errorf("the deadlocks are %v, want %v", r.Deadlocks, cycle)
	}
}

func checkHas(t *testing.T, text, format string, args ...any) {
	t.Helper()
	if want := fmt.Sprintf(format, args...); !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
		t.Errorf("there is no %q in\n%s", want, text)
	}
}

// outerIDs turns the IDs that the only child of a process printed into ours, and returns its own.
func outerIDs(t *testing.T, parent int, ids roles) (pid int) {
	t.Helper()
	pid, _ = strconv.Atoi(strings.TrimSpace(string(testbed.Read(t, fmt.Sprintf("/proc/%d/task/%[1]d/children", parent)))))
	outer := map[int]int{}
	for _, tid := range procfs.Threads(pid) {
		outer[procfs.StatusOf(tid).InnerID()] = tid
	}
	for role, id := range ids {
		ids[role] = cmp.Or(outer[id], id)
	}
	return pid
}
