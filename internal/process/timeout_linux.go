package process

import (
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// processes lists the program and all that it started and we know of, the oldest first.
func (w *watcher) processes() []int {
	others := map[int]bool{}
	for tid := range w.threads {
		// A thread that ran execve gave up its ID unannounced, and a stranger may have it now.
		if status := procfs.StatusOf(tid); status.Tracer() == unix.Gettid() {
			others[status.PID()] = true
		}
	}
	w.forgetEnded()
	for _, process := range w.unwatched {
		others[process.Pid] = true
	}
	delete(others, w.pid)
	return append([]int{w.pid}, slices.Sorted(maps.Keys(others))...)
}

// keepForTimeout remembers a process that we are about to let go of.
func (w *watcher) keepForTimeout(pid int) {
	if w.Timeout == 0 || pid == 0 {
		return
	}
	// The handle goes on meaning this process after its ID is used again.
	if process, err := os.FindProcess(pid); err == nil {
		w.forgetEnded()
		w.unwatched = append(w.unwatched, process)
	}
}

// forgetEnded drops the unwatched processes that have ended, or that we could not end.
func (w *watcher) forgetEnded() {
	w.unwatched = slices.DeleteFunc(w.unwatched, func(process *os.Process) bool {
		over := process.Signal(unix.Signal(0)) != nil || procfs.StatusOf(process.Pid).Ended()
		if over {
			_ = process.Release()
		}
		return over
	})
}

// timeOut shows where every process stands, and ends them all.
func (w *watcher) timeOut() {
	before := observeActivity(w.processes())
	var all []*ptrace.Frozen
	for _, pid := range w.processes() {
		all = append(all, ptrace.Freeze(pid, nil))
	}
	for _, f := range all {
		if tids := f.Threads(); f.Refusal != nil {
			w.notice("cannot read process %d: %v", f.PID, explainRefusal(f.PID, f.Refusal))
		} else if len(tids) > 0 && !w.reportStuck(f) {
			first := slices.Min(tids)
			if slices.Contains(tids, f.PID) {
				first = f.PID
			}
			w.report(f, &snapshot.Fault{Thread: first, Timeout: true}, before.addTo)
		}
	}
	w.killAll()
	w.exit = Exit{Status: StatusTimeout}
}

// killAll ends every process, and waits for them unless they are beyond our rights or the kernel's.
func (w *watcher) killAll() {
	w.killing = true
	for deadline := time.Now().Add(ptrace.Patience); time.Now().Before(deadline); w.inbox.Receive(100 * time.Millisecond) {
		var refusal error
		for _, pid := range w.processes() {
			if pid != w.pid {
				_ = unix.Kill(pid, unix.SIGKILL)
			} else if !w.ended {
				refusal = unix.Kill(pid, unix.SIGKILL)
			}
		}
		if refusal != nil {
			w.notice("cannot end process %d: %v", w.pid, refusal)
			return
		}
		// Those that were being forked meanwhile show up now, and go in the next round.
		w.serve()
		if _, err := ptrace.Peek(ptrace.AnyThread); errors.Is(err, unix.ECHILD) {
			return
		}
	}
}
