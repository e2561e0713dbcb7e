package blocking

import (
	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
)

// Collect is ptrace.Take for the end of a process, which is the moment that its parent is sent SIGCHLD.
//
// That signal wakes one of the parent's threads. If another took it first, the woken one would leave its call early
// with no stop for us to see. So the threads that could take it are made to stop before it is sent, and the
// one that it woke before any of those runs again.
func (f *Finisher) Collect(pid int) (ptrace.Event, error) {
	if !f.threaded {
		return ptrace.Take(pid)
	}
	parent := procfs.StatusOf(pid).Number("PPid")
	if status := procfs.StatusOf(parent); status.Number("TracerPid") != 0 && status.Number("Threads") > 1 && ignores(status, unix.SIGCHLD) {
		stopRunning(parent)
		defer stopRunning(parent)
	}
	return ptrace.Take(pid)
}

func stopRunning(pid int) {
	for _, tid := range procfs.Threads(pid) {
		if _, asleep := procfs.SleepOf(tid); !asleep {
			_ = ptrace.Interrupt(tid)
		}
	}
}
