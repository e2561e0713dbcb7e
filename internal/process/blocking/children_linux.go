package blocking

import (
	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
)

// children guards against a theft. A SIGCHLD wakes one thread, but another may take it first, and the
// woken one then leaves its call early with no stop for us to see. The signal is sent at the moment
// that we collect the child, so we can have the woken thread stop in any case.
type children struct {
	// parents maps a child to the thread that forked it, once some process is threaded.
	parents  map[int]int
	threaded bool
}

func (c *children) see(e ptrace.Event) {
	switch parent, forked := c.parents[e.TID]; {
	case e.Kind == ptrace.Clone:
		c.threaded = true
	case c.threaded && (e.Kind == ptrace.Fork || e.Kind == ptrace.Vfork):
		c.parents[ptrace.NewThread(e.TID)] = e.TID
	case forked && e.Kind == ptrace.Exit:
		if status := procfs.StatusOf(parent); status.Number("Threads") < 2 || !ignores(status, unix.SIGCHLD) {
			delete(c.parents, e.TID)
		}
	case forked && e.Kind == ptrace.Gone:
		delete(c.parents, e.TID)
		stopWoken(parent)
	}
}

// stopWoken starts with the parent, which the kernel chooses unless it is stopped or blocks the signal.
func stopWoken(parent int) {
	_ = ptrace.Interrupt(parent)
	for _, tid := range procfs.Threads(parent) {
		if _, asleep := procfs.SleepOf(tid); !asleep {
			_ = ptrace.Interrupt(tid)
		}
	}
}
