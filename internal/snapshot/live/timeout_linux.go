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
		others[statusOf(tid).number("Tgid")] = true
	}
	w.forgetEnded()
	for _, process := range w.unwatched {
		others[process.Pid] = true
	}
	delete(others, 0)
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

// killAll ends every process, and waits for the program unless it is beyond our rights or the kernel's.
func (w *watcher) killAll() {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		for _, pid := range w.processes() {
			if pid == w.pid && w.ended {
				continue
			}
			if err := unix.Kill(pid, unix.SIGKILL); errors.Is(err, unix.EPERM) && pid == w.pid {
				w.notice("cannot end process %d: %v", pid, err)
				w.ended = true
			}
		}
		// Those that were forking meanwhile show up now, and go in the next round.
		if w.serve(); w.ended && len(w.processes()) == 1 {
			return
		}
		w.inbox.receive(blockedPatience)
	}
}
