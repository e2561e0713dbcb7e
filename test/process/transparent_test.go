//go:build linux

package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/testbed"
)

func TestTheProgramInheritsWhatItWouldHave(t *testing.T) {
	subject := buildSubject(t, testbed.GCC)
	probes := map[string][]string{
		"signals":     {"grep", "-E", "^(Sig[BI]|Umask|NoNewPrivs)", "/proc/self/status"},
		"limits":      {"cat", "/proc/self/limits"},
		"descriptors": {"ls", "/proc/self/fd"},
		"environment": {"cat", "/proc/self/environ"},
		"arguments":   {"cat", "/proc/self/cmdline", "--", "/proc/self/comm"},
		"group":       {"cut", "-d", " ", "-f", "5-8", "/proc/self/stat"},
	}
	setting := []string{"sh", "-c", `ulimit -Sn 200; umask 027; exec "$@" 3</dev/null 7>&1`, "sh", subject, "launches"}
	for name, probe := range probes {
		t.Run(name, func(t *testing.T) {
			alone := testbed.Output(t, slices.Concat(setting, probe)...)
			watched := testbed.Output(t, slices.Concat(setting, []string{testbed.Binary(t), "run", "--"}, probe)...)
			if diff := cmp.Diff(alone, watched); diff != "" || alone == "" {
				t.Errorf("alone and watched:\n%s", diff)
			}
		})
	}
	t.Run("when we are stripped", func(t *testing.T) {
		stripped := filepath.Join(t.TempDir(), "backtrail")
		testbed.Output(t, "strip", "-o", stripped, testbed.Binary(t))
		for _, start := range [][]string{setting, nil} {
			alone := testbed.Output(t, slices.Concat(start, probes["signals"])...)
			if watched := testbed.Output(t, slices.Concat(start, []string{stripped, "run", "--"}, probes["signals"])...); watched != alone {
				t.Errorf("alone:\n%swatched:\n%s", alone, watched)
			}
		}
	})
}

func TestSignals(t *testing.T) {
	subject := buildSubject(t, testbed.GCC)
	t.Run("each arrives once", func(t *testing.T) {
		s := watched(t, subject, "names_signals")
		pid, us := s.ready(), s.Process.Pid
		for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGTERM, 40} {
			for _, target := range []int{us, -us, pid} {
				if signal == 40 && target < 0 {
					continue
				}
				must(t, syscall.Kill(target, signal))
				s.expect(fmt.Sprintf("%02d", int(signal)))
				// Signals are passed on in order, so a twin would come before this one.
				must(t, syscall.Kill(us, syscall.SIGUSR2))
				s.expect("12")
			}
		}
		s.finish(0)
		s.expect("done")
	})
	t.Run("one that is no crash gives only a status", func(t *testing.T) {
		s := watched(t, subject, "waits")
		s.ready()
		must(t, s.Process.Signal(syscall.SIGTERM))
		if s.wait(128 + 15); s.stderr() != "" {
			t.Errorf("it printed %s", s.stderr())
		}
	})
	t.Run("a crash signal sent to us crashes the program", func(t *testing.T) {
		for _, signal := range []syscall.Signal{syscall.SIGSEGV, syscall.SIGABRT} {
			s := watched(t, subject, "waits")
			pid := s.ready()
			must(t, s.Process.Signal(signal))
			if s.wait(128 + int(signal)); onlyReport(t, s.stderr()).Process != pid {
				t.Errorf("the report is of another process:\n%s", s.stderr())
			}
		}
	})
	t.Run("one that is ignored does not interrupt a wait", func(t *testing.T) {
		s := watched(t, subject, "waits_in_epoll")
		pid := s.ready()
		awaitState(t, pid, "S")
		must(t, syscall.Kill(pid, syscall.SIGWINCH))
		eventually(t, "the signal is taken", func() bool { return strings.Trim(statusField(pid, "ShdPnd"), "0") == "" })
		awaitState(t, pid, "SZ")
		s.finish(0)
		s.expect("input")
	})
	t.Run("the program alone is stopped and continued", func(t *testing.T) {
		s := watched(t, subject, "names_signals")
		pid := s.ready()
		must(t, syscall.Kill(pid, syscall.SIGSTOP))
		awaitState(t, pid, "tT")
		must(t, syscall.Kill(pid, syscall.SIGCONT))
		s.expect("18")
		s.finish(0)
	})
}

func TestThe32BitBuild(t *testing.T) {
	backtrail, subject := testbed.BinaryFor(t, "linux", "386"), buildSubject(t, testbed.I386)
	s := begin(t, backtrail, "run", "--json", subject, "names_signals")
	s.ready()
	must(t, s.Process.Signal(syscall.SIGUSR1))
	s.expect("10")
	s.finish(0)

	s = begin(t, backtrail, "run", "--json", subject, "fault")
	s.finish(139)
	checkStandsAt(t, onlyReport(t, s.stderr()).Threads[0], subjectSource, "fault")

	s = begin(t, backtrail, "run", buildSubject(t, testbed.GCC), "fault")
	if s.finish(139); !strings.Contains(s.stderr(), "use the 64-bit build") {
		t.Errorf("of a 64-bit program it says: %s", s.stderr())
	}
}

func TestTheProgramOutlivesUs(t *testing.T) {
	subject := buildSubject(t, testbed.GCC)
	t.Run("as a daemon", func(t *testing.T) {
		s := watched(t, subject, "daemonizes")
		daemon := s.ready()
		s.wait(7)
		checkFree(t, daemon)
		s.input.Close()
		s.expect("still here")
	})
	t.Run("when we are killed", func(t *testing.T) {
		s := watched(t, subject, "waits")
		pid := s.ready()
		must(t, s.Process.Kill())
		s.wait(-1)
		checkFree(t, pid)
		s.input.Close()
		s.expect("done")
	})
}

// checkFree fails if a thread of a process is traced or stopped.
func checkFree(t *testing.T, pid int) {
	t.Helper()
	for _, tid := range threadsOf(pid) {
		tracer, state := statusField(tid, "TracerPid"), statusField(tid, "State")
		if tracer != "0" && tracer != "" || strings.HasPrefix(strings.ToLower(state), "t") {
			t.Fatalf("thread %d is %s, and traced by %s", tid, state, tracer)
		}
	}
}

func TestLeakSanitizerRunsUnwatched(t *testing.T) {
	source := testbed.Write(t, filepath.Join(t.TempDir(), "leak.c"),
		"#include <stdlib.h>\nint main(int n, char **v) { for (int i = 0; i < 9; i++) *v = malloc(40); if (n > 1) abort(); }")
	builds := map[string]func(*testing.T) string{
		"shared":          func(t *testing.T) string { return testbed.GCC.Build(t, source, "-fsanitize=address") },
		"leak only":       func(t *testing.T) string { return testbed.GCC.Build(t, source, "-fsanitize=leak") },
		"static stripped": func(t *testing.T) string { return testbed.Clang.Build(t, source, "-fsanitize=address", "-s") },
	}
	for name, build := range builds {
		t.Run(name, func(t *testing.T) {
			program := build(t)
			for _, args := range [][]string{{program}, {"sh", "-c", program + "; exit"}} {
				result := testbed.Backtrail(t, append([]string{"run", "--"}, args...)...).Run(t)
				if !strings.Contains(result.Stderr, "runs unwatched: LeakSanitizer") || !strings.Contains(result.Stderr, "detected memory leaks") {
					t.Errorf("%v printed:\n%s", args, result.Stderr)
				}
			}
			s := watched(t, "env", "LSAN_OPTIONS=detect_leaks=0", program, "crash")
			s.finish(134)
			onlyReport(t, s.stderr())
		})
	}
}

// asNobody returns a folder that anyone may read, with backtrail and the subject
// in it, and a way to run commands there as a user with no rights.
func asNobody(t *testing.T) (dir string, command func(args ...string) *exec.Cmd) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
	dir = t.TempDir()
	testbed.Output(t, "cp", testbed.Binary(t), buildSubject(t, testbed.GCC), dir)
	testbed.Output(t, "chmod", "-R", "a+rX", filepath.Dir(dir))
	return dir, func(args ...string) *exec.Cmd {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "WORD=kept", "BACKTRAIL_CACHE=off")
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		return cmd
	}
}

func TestSetUIDProgramsKeepTheirRights(t *testing.T) {
	dir, command := asNobody(t)
	programs := map[string]testbed.Toolchain{"./64": testbed.GCC, "./32": testbed.I386}
	for name, toolchain := range programs {
		t.Run(toolchain.Name, func(t *testing.T) {
			// The owner is another user with no rights.
			testbed.Output(t, "install", "-o", "65533", "-m", "4755", buildSubject(t, toolchain, "-static"), filepath.Join(dir, name))
			want, err := command(name, "shows_identity", "one").Output()
			must(t, err)
			if !strings.Contains(string(want), "effective 65533") {
				testbed.Skip(t, "set-uid has no effect in the temporary folder")
			}
			for _, args := range [][]string{{name, "shows_identity", "one"}, {"sh", "-c", name + " shows_identity one; exit"}} {
				got, err := command(append([]string{"./backtrail", "run", "--"}, args...)...).CombinedOutput()
				if err != nil || !strings.HasSuffix(string(got), string(want)) || !strings.Contains(string(got), "runs unwatched: it is set-uid") {
					t.Errorf("%v: %v\n%swant\n%s", args, err, got, want)
				}
			}
		})
	}
}
