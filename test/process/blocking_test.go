//go:build linux

package process

import (
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/testbed"
)

const callsSource = "testdata/calls.c"

func buildCalls(t *testing.T, toolchain testbed.Toolchain, flags ...string) string {
	t.Helper()
	return toolchain.Build(t, callsSource, append(flags, "-g", "-pthread", "-Wall", "-Wextra", "-Werror")...)
}

func checkCalls(t *testing.T, alone, watched string) {
	t.Helper()
	if diff := cmp.Diff(alone, watched); diff != "" || !strings.HasPrefix(alone, "pipe_write: 1048576\n") {
		t.Errorf("alone:\n%s\nand watched:\n%s", alone, diff)
	}
}

func TestIgnoredSignalsCutNoCallShort(t *testing.T) {
	for _, toolchain := range []testbed.Toolchain{testbed.GCC, testbed.I386} {
		t.Run(toolchain.Name, func(t *testing.T) {
			t.Parallel()
			calls := buildCalls(t, toolchain)
			checkCalls(t, testbed.Output(t, calls, "signals"), testbed.Backtrail(t, "run", calls, "signals").Output(t))
		})
	}
}

func TestAWaitKeepsWhatIsLeftOfItsTimeout(t *testing.T) {
	t.Parallel()
	calls := buildCalls(t, testbed.GCC)
	// Started afresh it would always be 2.5 s late. A loaded machine only sometimes makes it so.
	var result string
	for range 5 {
		s := watched(t, calls, "epoll_lateness")
		s.ready()
		result = s.line()
		if s.finish(0); len(result) == len("epoll_lateness: 9") {
			return
		}
	}
	t.Errorf("in tenths of a second, %s", result)
}

func TestPidCutsNoCallShort(t *testing.T) {
	cases := []struct{ call, function, result string }{
		{"pipe_write", "pipe_write", "1048576"},
		{"pipe_writev", "", "1048576"},
		{"socket_sendmsg", "", "1048576"},
		{"socket_sendfile", "", "1048576"},
		{"recv_all", "", "1048576"},
		{"recvmmsg_two", "", "231"},
		{"epoll_ready", "epoll_for", "1"},
		{"read_ready", "read_for", "1"},
	}
	for _, toolchain := range []testbed.Toolchain{testbed.GCC, testbed.I386} {
		calls := buildCalls(t, toolchain)
		for _, c := range cases {
			t.Run(toolchain.Name+"/"+c.call, func(t *testing.T) {
				s, pid := waiting(t, calls, c.call)
				// A thread's state changes before its sleep is counted. The kernel tells its call only after both.
				eventually(t, "it has left the CPU", func() bool { _, asleep := procfs.SleepOf(pid); return asleep })
				sleeps := statusField(pid, "voluntary_ctxt_switches")
				thread := sample(t, pid).Threads[0]
				if thread.End != "complete" || statusField(pid, "voluntary_ctxt_switches") != sleeps {
					t.Errorf("it was woken, or its walk ends as %s: %+v", thread.End, thread.Frames)
				}
				if c.function != "" {
					checkStandsAt(t, thread, callsSource, c.function)
				}
				s.finish(0)
				s.expect(c.call + ": " + c.result)
			})
		}
	}
}

// A thread that never sleeps has to be stopped, and is then seen to the end of its call.
func TestPidFinishesATransferThatIsUnderWay(t *testing.T) {
	s := begin(t, buildCalls(t, testbed.GCC), "zero_reads")
	pid := s.ready()
	for range 5 {
		sample(t, pid)
		checkFree(t, pid)
	}
	must(t, syscall.Kill(pid, syscall.SIGUSR2))
	s.finish(0)
	s.expect("zero_reads: 0")
}

func TestADaemonsTransferIsFinished(t *testing.T) {
	s := watched(t, "sh", "-c", `echo $$; exec 3<&0; "$0" pipe_write <&3 & wait`, buildCalls(t, testbed.GCC))
	shell, daemon := s.ready(), s.ready()
	awaitState(t, daemon, "S")
	must(t, syscall.Kill(daemon, syscall.SIGWINCH))
	eventually(t, "the signal is taken", func() bool { return strings.Trim(statusField(daemon, "ShdPnd"), "0") == "" })
	awaitState(t, daemon, "S")
	must(t, syscall.Kill(shell, syscall.SIGKILL))
	eventually(t, "the program has gone", func() bool { return statusField(shell, "State") == "" })
	s.finish(128 + 9)
	s.expect("pipe_write: 1048576")
}
