//go:build linux

package process

import (
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

const endingsSource = "testdata/endings.c"

func checkHiddenFault(t *testing.T, text, sequel string) {
	t.Helper()
	r := onlyReport(t, text)
	if r.Crash.Kind != report.KindNullDereference || r.Crash.Signal != "SIGSEGV" || !strings.HasSuffix(r.Crash.Summary, sequel) {
		t.Errorf("the crash is %+v, want a null write and %q", r.Crash, sequel)
	}
	checkStandsAt(t, r.Threads[0], endingsSource, "fault")
}

func checkSilent(t *testing.T, status int, args ...string) {
	t.Helper()
	s := watched(t, args...)
	if s.finish(status); len(reports(t, s.stderr())) > 0 || strings.Contains(s.stderr(), "backtrail:") {
		t.Errorf("%v is reported: %s", args, s.stderr())
	}
}

func TestAHandlerThatEndsTheProgram(t *testing.T) {
	for _, toolchain := range []testbed.Toolchain{testbed.GCC, testbed.I386, testbed.Musl} {
		t.Run(toolchain.Name, func(t *testing.T) {
			program := toolchain.Build(t, endingsSource, "-g", "-pthread")
			for _, mode := range []string{"exits", "calls_exit", "other_stack", "in_thread"} {
				s := watched(t, program, mode)
				s.finish(3)
				checkHiddenFault(t, s.stderr(), "its handler then exited with status 3")
			}
			s := watched(t, program, "aborts")
			if s.finish(3); onlyReport(t, s.stderr()).Crash.Kind != report.KindAbort {
				t.Errorf("the report of an abort is %s", s.stderr())
			}
			s = watched(t, program, "kills")
			s.finish(137)
			checkHiddenFault(t, s.stderr(), "killed it in its handler")
			checkSilent(t, 3, program, "recovers")
			checkSilent(t, 3, program, "recovers_and_quits")
		})
	}
}

func TestAHandlerThatHangs(t *testing.T) {
	program := testbed.GCC.Build(t, endingsSource, "-g", "-pthread")
	// The one that recovers starts first, so it has been looked at by the time that the others have.
	healthy := watched(t, program, "recovers_and_sleeps")
	stuck := []*session{watched(t, program, "sleeps"), watched(t, program, "spins")}
	for _, s := range stuck {
		eventually(t, "there is a report", func() bool { return strings.HasSuffix(s.stderr(), "\n") })
		must(t, s.Process.Signal(syscall.SIGTERM))
		s.finish(143)
		checkHiddenFault(t, s.stderr(), "its handler has not returned")
	}
	must(t, healthy.Process.Signal(syscall.SIGTERM))
	if healthy.finish(143); healthy.stderr() != "" {
		t.Errorf("a program that recovered is reported: %s", healthy.stderr())
	}
}

func TestAHandlerThatHangsUntilTheTimeout(t *testing.T) {
	program := testbed.GCC.Build(t, endingsSource, "-g", "-pthread")
	for _, timeout := range timeouts {
		result := testbed.Backtrail(t, "run", "--json", "--timeout", timeout, program, "sleeps").Run(t)
		if first, _, _ := strings.Cut(result.Stderr, "\n"); result.Status == 124 && strings.Contains(first, "SIGSEGV") {
			checkHiddenFault(t, first, "its handler has not returned")
			return
		}
	}
	t.Error("the fault is not reported")
}

func TestRuntimesThatFault(t *testing.T) {
	testbed.Need(t, "java", "gcc")
	checkSilent(t, 3, "java", "-Xbatch", testbed.Root("test/process/testdata/Recovers.java"))

	program := filepath.Join(t.TempDir(), "faults")
	testbed.Output(t, "env", "CGO_ENABLED=1", "go", "build", "-o", program, "./testdata/faults")
	for _, mode := range []string{"exits", "exits_in_defer", "panics_later"} {
		checkSilent(t, 2, program, mode)
	}
	s := watched(t, program, "in_c")
	if s.finish(2); onlyReport(t, s.stderr()).Crash.Kind != report.KindNullDereference {
		t.Errorf("the report of a fault in C is %s", s.stderr())
	}
}

func TestSilentDeathsGetALine(t *testing.T) {
	program := testbed.GCC.Build(t, endingsSource, "-pthread")
	cases := []struct {
		script string
		status int
		want   string
	}{
		{`kill -KILL $$`, 137, `backtrail: \w*sh \(process \d+\) was killed by SIGKILL\n`},
		{`(sh -c 'kill -KILL $$'; true) 2>/dev/null`, 0, `backtrail: .* was killed by SIGKILL\n`},
		{`exec "$0" broken_socket`, 141, `backtrail: endings .* was killed by SIGPIPE: it wrote to descriptor 3, socket:.*\n`},
		{`"$0" broken_socket; true`, 0, `backtrail: endings .* was killed by SIGPIPE: .*\n`},
		{`yes | head -n 1`, 0, ``},
		{`kill -TERM $$`, 143, ``},
	}
	for _, c := range cases {
		result := testbed.Backtrail(t, "run", "sh", "-c", c.script, program).Run(t)
		if result.Status != c.status || !regexp.MustCompile("^"+c.want+"$").MatchString(result.Stderr) {
			t.Errorf("%s gave status %d and %q, want %d and %q", c.script, result.Status, result.Stderr, c.status, c.want)
		}
	}
}

// The board's kernel has cgroups to spare.
func TestEndingsOnABoard(t *testing.T) {
	for board, toolchain := range map[*testbed.Board]testbed.Toolchain{&testbed.ARMBoard: testbed.Thumb2, &testbed.ARM64Board: testbed.AArch64} {
		t.Run(board.Arch, func(t *testing.T) {
			out := board.Run(t, map[string]string{"/endings": toolchain.Build(t, endingsSource, "-g", "-pthread")}, `
backtrail run --json -o exits /endings exits || [ $? = 3 ]
mkdir /cgroup; mount -t cgroup2 none /cgroup; echo +memory >/cgroup/cgroup.subtree_control
mkdir /cgroup/small; echo 8M >/cgroup/small/memory.max
backtrail run sh -c '
	sh -c "echo \$\$ >/cgroup/small/cgroup.procs; exec /endings grows"
	sh -c "echo \$\$ >/cgroup/small/cgroup.procs; kill -KILL \$\$"
	/endings broken_socket; true' 2>lines`)
			checkHiddenFault(t, string(testbed.Read(t, filepath.Join(out, "exits"))), "exited with status 3")
			lines := testbed.Read(t, filepath.Join(out, "lines"))
			if !regexp.MustCompile(`(?s)endings \S+ \S+ was killed by the OOM killer.*sh \S+ \S+ was killed by SIGKILL.*descriptor 3`).Match(lines) {
				t.Errorf("the lines are:\n%s", lines)
			}
		})
	}
}
