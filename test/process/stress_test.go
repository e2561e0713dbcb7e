//go:build linux

package process

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/testbed"
)

// countedSignal is one that churn.c counts. It is queued, so none may be lost or doubled.
const countedSignal = syscall.Signal(36)

// stressRuns is how often each stress test runs backtrail: BACKTRAIL_STRESS=1000 for a release.
func stressRuns() int {
	if runs, err := strconv.Atoi(os.Getenv("BACKTRAIL_STRESS")); err == nil {
		return runs
	}
	return 25
}

func buildChurn(t *testing.T) string {
	t.Helper()
	return testbed.GCC.Build(t, "testdata/churn.c", "-O1", "-static", "-pthread", "-Wall", "-Wextra", "-Werror")
}

// tally tells churn how many signals we sent, and returns how many it got in all.
func tally(s *session, sent int) (received int) {
	s.t.Helper()
	fmt.Fprintln(s.input, sent)
	line := s.line()
	if _, err := fmt.Sscanf(line, "%d sent, %d received", &sent, &received); err != nil || sent != received {
		s.t.Fatalf("the program says: %s", line)
	}
	return received
}

func TestStressRun(t *testing.T) {
	churn, signals := buildChurn(t), 0
	for range stressRuns() {
		t.Run("", func(t *testing.T) {
			const sent = 10
			s := watched(t, churn, "16")
			s.ready()
			for range sent {
				must(t, s.Process.Signal(countedSignal))
			}
			signals += tally(s, sent)
			if s.finish(0); s.stderr() != "" {
				t.Errorf("it printed %s", s.stderr())
			}
		})
	}
	t.Logf("%d runs, %d signals", stressRuns(), signals)
}

func TestStressRunIsKilled(t *testing.T) {
	churn, random, signals := buildChurn(t), rand.New(rand.NewPCG(1, 2)), 0
	for range stressRuns() {
		t.Run("", func(t *testing.T) {
			s := watched(t, churn)
			pid := s.ready()
			time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
			must(t, s.Process.Kill())
			s.wait(-1)
			checkFree(t, pid)
			signals += tally(s, 0)
		})
	}
	t.Logf("%d runs, %d signals", stressRuns(), signals)
}

func TestStressPid(t *testing.T) {
	s := begin(t, buildChurn(t))
	pid, threads := s.ready(), 0
	for range stressRuns() {
		must(t, s.Process.Signal(countedSignal))
		for _, thread := range sample(t, pid).Threads {
			if threads++; thread.End != "complete" {
				t.Errorf("a thread's walk ended as %s: %+v", thread.End, thread.Frames)
			}
		}
		checkFree(t, pid)
	}
	t.Logf("%d runs, %d threads, %d signals", stressRuns(), threads, tally(s, stressRuns()))
	s.finish(0)
}

func TestStressPidWhileThreadsExec(t *testing.T) {
	program := testbed.GCC.Build(t, "testdata/reexec.c", "-static", "-pthread", "-Wall", "-Wextra", "-Werror")
	s := begin(t, program)
	read := 0
	for range stressRuns() {
		result := testbed.Backtrail(t, "pid", strconv.Itoa(s.Process.Pid)).Run(t)
		if result.Status == 0 {
			read++
		} else if !strings.Contains(result.Stderr, "keeps changing") {
			t.Errorf("the result is %+v", result)
		}
		checkFree(t, s.Process.Pid)
	}
	t.Logf("%d runs, %d reports", stressRuns(), read)
	s.finish(0)
}
