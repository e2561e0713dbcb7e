//go:build linux

package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

// waiting starts a subject, and returns once all of its threads sleep.
func waiting(t *testing.T, args ...string) (*session, int) {
	t.Helper()
	s := begin(t, args...)
	pid := s.ready()
	awaitState(t, pid, "SZ")
	return s, pid
}

func checkWaits(t *testing.T, pid int) {
	t.Helper()
	checkIsWaiting(t, sample(t, pid))
}

func checkIsWaiting(t *testing.T, r report.Report) {
	t.Helper()
	threads := r.Threads
	if len(threads) != 4 {
		t.Fatalf("there are %d threads, want 4", len(threads))
	}
	checkStandsAt(t, threads[0], subjectSource, "await_input")
	for _, thread := range threads[1:] {
		if checkStandsAt(t, thread, subjectSource, "sleeper"); thread.Name != "sleeper" {
			t.Errorf("thread %d is named %q", thread.ID, thread.Name)
		}
	}
}

func TestPidShowsEveryThreadAndLetsGo(t *testing.T) {
	for _, toolchain := range []testbed.Toolchain{testbed.GCC, testbed.I386} {
		t.Run(toolchain.Name, func(t *testing.T) {
			s, pid := waiting(t, buildSubject(t, toolchain), "waits")
			checkWaits(t, pid)
			checkWaits(t, threadsOf(pid)[2])
			checkFree(t, pid)
			awaitState(t, pid, "S")
			if text := testbed.Backtrail(t, "pid", strconv.Itoa(pid)).Output(t); strings.Count(text, "start_thread")+strings.Count(text, " sleeper  ") > 2 {
				t.Errorf("the three sleepers are not grouped:\n%s", text)
			}
			s.finish(0)
			s.expect("done")

			s, pid = waiting(t, s.Path, "waits_in_epoll")
			sample(t, pid)
			s.finish(0)
			s.expect("input")
		})
	}
}

func TestPidOnAwkwardProcesses(t *testing.T) {
	subject := buildSubject(t, testbed.GCC)
	t.Run("a stopped one stays stopped", func(t *testing.T) {
		s, pid := waiting(t, subject, "waits")
		must(t, s.Process.Signal(syscall.SIGSTOP))
		awaitState(t, pid, "T")
		checkWaits(t, pid)
		awaitState(t, pid, "T")
		must(t, s.Process.Signal(syscall.SIGCONT))
		s.finish(0)
	})
	t.Run("its main thread has exited", func(t *testing.T) {
		_, pid := waiting(t, subject, "after_main")
		checkStandsAt(t, sample(t, pid).Threads[0], subjectSource, "await_input")
	})
	t.Run("it cannot be interrupted", func(t *testing.T) {
		s := begin(t, subject, "waits_in_vfork")
		pid := s.ready()
		awaitState(t, pid, "D")
		if r := sample(t, pid); !strings.Contains(strings.Join(r.Warnings, ""), "cannot be interrupted") || r.Threads[0].Registers["rip"] == 0 {
			t.Errorf("the report is %+v", r)
		}
		s.finish(0)
	})
	t.Run("its guards are inside one mapping", func(t *testing.T) {
		pid := begin(t, subject, "moves_between_guards").ready()
		for range 3 {
			for _, thread := range sample(t, pid).Threads {
				var calls string
				for _, frame := range thread.Frames {
					calls += frame.Function + " "
				}
				if thread.End != "complete" || strings.Contains(calls, "usleep") && !strings.Contains(calls, "_way mover ") {
					t.Errorf("a walk ends as %s: %s", thread.End, calls)
				}
			}
		}
	})
	t.Run("it is traced already", func(t *testing.T) {
		pid := watched(t, subject, "waits").ready()
		for _, tid := range threadsOf(pid) {
			awaitState(t, tid, "S")
		}
		if r := sample(t, pid); len(r.Threads) != len(threadsOf(pid)) || r.Threads[0].State != report.StateWaiting || len(r.Threads[0].Frames) < 2 {
			t.Errorf("the threads are %+v", r.Threads)
		}
	})
	t.Run("its program was replaced", func(t *testing.T) {
		program := testbed.Write(t, filepath.Join(t.TempDir(), "program"), testbed.Read(t, subject))
		_, pid := waiting(t, program, "waits")
		must(t, os.Rename(buildSubject(t, testbed.GCC, "-O2"), program))
		checkWaits(t, pid)
	})
	t.Run("it is in a container", func(t *testing.T) {
		testbed.Need(t, "unshare", "mount")
		if exec.Command("unshare", "-rmpf", "true").Run() != nil {
			testbed.Skip(t, "this user may not make namespaces")
		}
		// In its own view of the files, the program stands where ours has an empty folder.
		script := `mount -t tmpfs none "$1" && cp "$2" "$1/inside" && exec "$1/inside" "$3"`
		container := []string{"unshare", "-rm", "sh", "-c", script, "sh", t.TempDir(), subject}
		_, pid := waiting(t, append(container, "waits")...)
		checkWaits(t, pid)

		// Here it is also process 1, which no signal kills while it is traced.
		s := watched(t, "unshare", "-rmpf", "sh", "-c", script, "sh", t.TempDir(), subject, "raises_later")
		s.finish(139)
		checkStandsAt(t, reports(t, s.stderr())[0].Threads[0], subjectSource, "fault")
	})
}

func TestPidWithoutRights(t *testing.T) {
	dir, command := asNobody(t)
	_, pid := waiting(t, filepath.Join(dir, "subject"), "waits")
	output, err := command("./backtrail", "pid", strconv.Itoa(pid)).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "it belongs to user 0; try again with sudo") {
		t.Errorf("%v: %s", err, output)
	}
}
