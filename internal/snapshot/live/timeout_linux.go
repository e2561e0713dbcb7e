package live

import (
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/snapshot"
)

// processes lists the program and all that it started and we know of, the oldest first.
func (w *watcher) processes() []int {
	others := map[int]bool{}
	for tid := range w.threads {
		// A thread that ran execve gave up its ID unannounced, and a stranger may have it now.
		if status := statusOf(tid); status.number("TracerPid") == unix.Gettid() {
			others[status.number("Tgid")] = true
		}
	}
	w.forgetEnded()
	for _, process := range w.unwatched {
		others[process.Pid] = true
	}
	delete(others, w.pid)
	return append([]int{w.pid}, slices.Sorted(maps.Keys(others))...)
}

// forgetEnded drops the unwatched processes that have ended, or that we could not end.
func (w *watcher) forgetEnded() {
	w.unwatched = slices.DeleteFunc(w.unwatched, func(process *os.Process) bool {
		over := process.Signal(unix.Signal(0)) != nil || statusOf(process.Pid).ended()
		if over {
			_ = process.Release()
		}
		return over
	})
}

// timeOut shows where every process stands, and ends them all.
func (w *watcher) timeOut() {
	var all []*frozen
	for _, pid := range w.processes() {
		all = append(all, freeze(pid))
	}
	for _, f := range all {
		if tids := f.threads(); f.refusal != nil {
			w.notice("cannot read process %d: %v", f.pid, explainRefusal(f.pid, f.refusal))
		} else if len(tids) > 0 {
			first := slices.Min(tids)
			if slices.Contains(tids, f.pid) {
				first = f.pid
			}
			w.report(f, &snapshot.Fault{Thread: first, Timeout: true})
		}
	}
	w.killAll()
	w.status = StatusTimeout
}

// killAll ends every process, and waits for them unless they are beyond our rights or the kernel's.
func (w *watcher) killAll() {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); w.inbox.receive(blockedPatience) {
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
		if _, err := peek(anyThread); errors.Is(err, unix.ECHILD) {
			return
		}
	}
}
