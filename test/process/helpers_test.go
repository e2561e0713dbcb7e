//go:build linux

// Package process checks `run` and `pid` on real programs: that they report what
// they should, and disturb nothing.
package process

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

const (
	subjectSource = "testdata/subject.c"
	// hang is when a wait is given up.
	hang = 2 * time.Minute
)

// timeouts are tried in turn, since a loaded machine may need longer to get a program to its wait.
var timeouts = []string{"500ms", "5s", "30s"}

func buildSubject(t *testing.T, toolchain testbed.Toolchain, flags ...string) string {
	t.Helper()
	return toolchain.Build(t, subjectSource, append(flags, "-g", "-pthread", "-Wall", "-Wextra", "-Werror")...)
}

// session is a command that a test talks to, a line at a time.
type session struct {
	*exec.Cmd
	t      *testing.T
	input  *os.File
	output *bufio.Reader
	// errors is the file that takes its standard error.
	errors string
}

// begin starts a command in a process group of its own.
func begin(t *testing.T, args ...string) *session {
	t.Helper()
	s := &session{Cmd: exec.Command(args[0], args[1:]...), t: t, errors: t.TempDir() + "/errors"}
	stdin, input, err := os.Pipe()
	must(t, err)
	output, stdout, err := os.Pipe()
	must(t, err)
	stderr, err := os.Create(s.errors)
	must(t, err)
	s.Stdin, s.Stdout, s.Stderr, s.Dir = stdin, stdout, stderr, t.TempDir()
	s.Env = append(s.Environ(), "BACKTRAIL_CACHE=off", "DEBUGINFOD_URLS=")
	s.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, s.Start())
	for _, theirs := range []*os.File{stdin, stdout, stderr} {
		theirs.Close()
	}
	s.input, s.output = input, bufio.NewReader(deadlineReader{output})
	t.Cleanup(func() {
		if s.ProcessState == nil {
			_ = syscall.Kill(-s.Process.Pid, syscall.SIGKILL)
			_ = s.Wait()
		}
		input.Close()
		output.Close()
	})
	return s
}

// watched starts a command under `backtrail run --json`.
func watched(t *testing.T, args ...string) *session {
	t.Helper()
	return begin(t, append([]string{testbed.Binary(t), "run", "--json", "--"}, args...)...)
}

type deadlineReader struct{ *os.File }

func (r deadlineReader) Read(p []byte) (int, error) {
	_ = r.SetReadDeadline(time.Now().Add(hang))
	return r.File.Read(p)
}

func (s *session) line() string {
	s.t.Helper()
	line, err := s.output.ReadString('\n')
	if err != nil {
		s.t.Fatalf("reading from %v: %v\n%s", s.Args, err, s.stderr())
	}
	return strings.TrimSpace(line)
}

func (s *session) expect(want string) {
	s.t.Helper()
	if got := s.line(); got != want {
		s.t.Fatalf("the program said %q, want %q", got, want)
	}
}

// ready returns the process ID that a subject prints when it is ready.
func (s *session) ready() int {
	s.t.Helper()
	pid, err := strconv.Atoi(s.line())
	must(s.t, err)
	return pid
}

func (s *session) stderr() string { return string(testbed.Read(s.t, s.errors)) }

// finish closes the command's input, and checks its status.
func (s *session) finish(want int) {
	s.t.Helper()
	s.input.Close()
	s.wait(want)
}

func (s *session) wait(want int) {
	s.t.Helper()
	timer := time.AfterFunc(hang, func() { _ = s.Process.Kill() })
	defer timer.Stop()
	_ = s.Wait()
	if got := s.ProcessState.ExitCode(); got != want {
		s.t.Fatalf("%v ended with %v, want status %d\n%s", s.Args, s.ProcessState, want, s.stderr())
	}
}

// reports returns the JSON reports among some lines of output.
func reports(t *testing.T, text string) []report.Report {
	t.Helper()
	var all []report.Report
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "{") {
			all = append(all, testbed.ParseJSON[report.Report](t, line))
		}
	}
	return all
}

func onlyReport(t *testing.T, text string) report.Report {
	t.Helper()
	all := reports(t, text)
	if len(all) != 1 {
		t.Fatalf("there are %d reports, want 1:\n%s", len(all), text)
	}
	return all[0]
}

func sample(t *testing.T, pid int) report.Report {
	t.Helper()
	return onlyReport(t, testbed.Backtrail(t, "pid", "--json", strconv.Itoa(pid)).Output(t))
}

// standsAt reports whether a thread has a frame in a function, at the line that is marked with its name.
func standsAt(t *testing.T, thread report.Thread, source, function string) bool {
	t.Helper()
	line := testbed.Line(t, source, function)
	return slices.ContainsFunc(thread.Frames, func(f report.Frame) bool { return f.Function == function && f.Line == line })
}

func checkStandsAt(t *testing.T, thread report.Thread, source, function string) {
	t.Helper()
	if !standsAt(t, thread, source, function) {
		t.Errorf("thread %d is not at the marked line of %s: %+v", thread.ID, function, thread.Frames)
	}
}

// statusField returns a field of /proc/TID/status, or nothing if the thread is gone.
func statusField(tid int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", tid))
	_, rest, _ := strings.Cut(string(text), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func threadsOf(pid int) []int {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	tids := make([]int, len(entries))
	for i, entry := range entries {
		tids[i], _ = strconv.Atoi(entry.Name())
	}
	return tids
}

// awaitState waits until every thread of a process is in one of the states that some letters name.
func awaitState(t *testing.T, pid int, states string) {
	t.Helper()
	eventually(t, fmt.Sprintf("process %d is in state %s", pid, states), func() bool {
		return !slices.ContainsFunc(threadsOf(pid), func(tid int) bool {
			state := statusField(tid, "State")
			return state != "" && !strings.Contains(states, state[:1])
		})
	})
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hang); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestScripts(t *testing.T) { testbed.Scripts(t) }
