package live

import (
	"slices"
	"strings"
	"time"

	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

const (
	// settling is how long a thread that we have let go may take to get a CPU, and so fall asleep again.
	settling = 2 * time.Second
	// steadiness is how long the threads of a cycle must all sleep on. An instant would do for a mutex
	// that only its owner unlocks, but some programs have another thread do so, as if it were a semaphore.
	steadiness = 20 * time.Millisecond
)

// CopyLocks keeps the memory around each futex that a thread waits on, so that it is of the same moment as the thread.
func (c *Capture) CopyLocks(threads []*snapshot.Thread) {
	const reach = 48 // how far a lock's fields lie from its futex
	for _, thread := range threads {
		if call := c.blockedIn(thread); call != nil && (strings.HasPrefix(call.Name, "futex") || call.Name == snapshot.Resumed) {
			address := c.Arch.Untag(call.Arguments[0])
			c.memory.View(address - reach)
			c.memory.View(address + reach)
		}
	}
}

func (c *Capture) blockedIn(thread *snapshot.Thread) *snapshot.Call {
	call, _ := c.CallOf(thread)
	return call
}

// noteLife sets what only a live process can tell. The kernel is not asked for each thread's inner ID unless that may differ.
func (c *Capture) noteLife() {
	isNested := procfs.StatusOf(c.tid).InnerPID() != c.Process
	for _, thread := range c.Threads {
		if thread.Task.InnerID = thread.ID; isNested {
			thread.Task.InnerID = procfs.StatusOf(thread.ID).InnerID()
		}
	}
	c.Live.Describe = procfs.FilesOf(c.tid).Describe
	c.Live.Exists = func(id int) bool {
		if !isNested {
			return !procfs.StatusOf(id).Ended()
		}
		// The /proc that the process sees may be of another namespace than its own.
		return mapped.SameFile(procfs.Path(c.tid, "root")+procfs.Path(id, "ns/pid"), procfs.Path(c.tid, "ns/pid")) && id != procfs.StatusOf(c.tid).InnerPID() ||
			slices.ContainsFunc(procfs.Threads(c.Process), func(tid int) bool {
				status := procfs.StatusOf(tid)
				return status.InnerID() == id && !status.Ended()
			})
	}
}

// Recheck implements that of snapshot.Live, and disturbs nothing. The kernel counts each
// thread's sleeps, so threads that sleep on with the same counts have not run in between.
func (c *Capture) Recheck(threads []*snapshot.Thread, holds func(now snapshot.Memory) bool) bool {
	deadline := time.Now().Add(settling)
	for {
		before, ok := c.countSleeps(threads, deadline)
		if !ok || !holds(&memory{source: c.file, readable: c.readable}) {
			return false
		}
		time.Sleep(steadiness)
		after, ok := c.countSleeps(threads, deadline)
		if !ok || slices.Equal(before, after) {
			return ok
		}
		// A signal wakes even a deadlocked thread for a moment.
		if time.Now().After(deadline) {
			return false
		}
	}
}

// countSleeps fails if a thread is not asleep in the call that the snapshot shows.
func (c *Capture) countSleeps(threads []*snapshot.Thread, deadline time.Time) (counts []int, ok bool) {
	for _, thread := range threads {
		count, sleep, asleep := sleepOf(thread.ID)
		for !asleep && time.Now().Before(deadline) && !procfs.StatusOf(thread.ID).Ended() {
			time.Sleep(time.Millisecond)
			count, sleep, asleep = sleepOf(thread.ID)
		}
		call := c.blockedIn(thread)
		if !asleep || call == nil || sleep.SP != thread.Registers.Value(c.Arch.SP) || c.Arch.Wrap(sleep.Arguments[0]) != call.Arguments[0] {
			return nil, false
		}
		counts = append(counts, count)
	}
	return counts, true
}

// sleepOf returns where a thread sleeps, and which of its sleeps that is.
func sleepOf(tid int) (count int, sleep procfs.Sleep, asleep bool) {
	count = procfs.StatusOf(tid).Sleeps()
	sleep, asleep = procfs.SleepOf(tid)
	return count, sleep, asleep && procfs.StatusOf(tid).Sleeps() == count
}
