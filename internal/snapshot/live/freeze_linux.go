package live

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// blockedPatience is how long to wait for a thread in an uninterruptible
	// sleep, and patience how long for one that only needs a turn on a CPU.
	blockedPatience = 100 * time.Millisecond
	patience        = 10 * time.Second
)

// frozen is a process whose threads stand still. Their events are only peeked
// at, so a watcher resumes them in its usual way.
type frozen struct {
	pid int
	// stops holds why each thread stopped. Blocked threads never did.
	stops   []event
	blocked []int
	// refusal is why a thread could not be attached.
	refusal error
}

// freeze stops every thread of a process, attaching to those that we do not trace yet.
func freeze(pid int) *frozen {
	f := &frozen{pid: pid}
	seen := map[int]bool{}
	// A thread that is still running may start another.
	for {
		fresh := slices.DeleteFunc(listThreads(pid), func(tid int) bool { return seen[tid] })
		for _, tid := range fresh {
			seen[tid] = true
		}
		if len(fresh) == 0 {
			return f
		}
		f.await(f.interrupt(fresh))
		if f.refusal != nil {
			return f
		}
	}
}

// interrupt asks threads to stop, and returns those that heard.
func (f *frozen) interrupt(tids []int) []int {
	defer f.reapMeanwhile(tids)()
	var asked []int
	for _, tid := range tids {
		err := interrupt(tid)
		if err != nil && !statusOf(tid).ended() {
			// A thread that calls execve takes over the main thread's ID.
			err = interrupt(tid)
		}
		if err == nil {
			asked = append(asked, tid)
		} else if !errors.Is(err, unix.ESRCH) && !statusOf(tid).ended() {
			f.refusal = err
			break
		}
	}
	return asked
}

func interrupt(tid int) error {
	if ptrace(unix.PTRACE_INTERRUPT, tid, 0) == nil {
		return nil
	}
	if err := ptrace(unix.PTRACE_SEIZE, tid, 0); err != nil {
		return err
	}
	return ptrace(unix.PTRACE_INTERRUPT, tid, 0)
}

// reapMeanwhile breaks a deadlock: PTRACE_SEIZE waits for an execve, which waits
// for us to collect the threads that it has killed.
func (f *frozen) reapMeanwhile(tids []int) (stop func()) {
	tids = append(f.threads(), tids...)
	done := make(chan struct{})
	var reaper sync.WaitGroup
	reaper.Add(1)
	timer := time.AfterFunc(blockedPatience, func() {
		defer reaper.Done()
		for {
			for _, tid := range tids {
				f.look(tid)
			}
			select {
			case <-done:
				return
			case <-time.After(blockedPatience):
			}
		}
	})
	return func() {
		if close(done); !timer.Stop() {
			reaper.Wait()
		}
	}
}

// look returns a thread's stop, if it has one, or reports that it has ended.
func (f *frozen) look(tid int) (stop event, ended bool) {
	e, err := peek(tid)
	if err == nil && e.tid != 0 && e.kind == eventGone && tid != f.pid {
		_, _ = take(tid)
	}
	return e, err != nil || e.tid != 0 && e.kind == eventGone
}

// await waits until each thread has stopped or ended, or plainly cannot.
func (f *frozen) await(tids []int) {
	start := time.Now()
	for delay := 20 * time.Microsecond; len(tids) > 0; delay = min(2*delay, 5*time.Millisecond) {
		waited := time.Since(start)
		tids = slices.DeleteFunc(tids, func(tid int) bool { return f.settled(tid, waited) })
		if len(tids) > 0 {
			pause(delay)
		}
	}
}

func (f *frozen) settled(tid int, waited time.Duration) bool {
	e, ended := f.look(tid)
	if ended {
		return true
	}
	if e.tid != 0 {
		f.stops = append(f.stops, e)
		return true
	}
	if tid != f.pid && waited < blockedPatience {
		return false
	}
	// A main thread that has exited says nothing until the others have too.
	status := statusOf(tid)
	if status.ended() {
		return true
	}
	if waited > patience || waited > blockedPatience && strings.HasPrefix(status.field("State"), "D") {
		f.blocked = append(f.blocked, tid)
		return true
	}
	return false
}

// threads lists the stopped threads, then the blocked ones.
func (f *frozen) threads() []int {
	var tids []int
	for _, e := range f.stops {
		tids = append(tids, e.tid)
	}
	return append(tids, f.blocked...)
}

// release lets go of every thread, with the signal that it was about to get.
func (f *frozen) release() {
	for _, e := range f.stops {
		restartWait(e.tid)
		_ = ptrace(unix.PTRACE_DETACH, e.tid, uintptr(e.delivers()))
	}
}

// delivers returns the signal that a stopped thread is owed.
func (e event) delivers() unix.Signal {
	if e.kind == eventSignal {
		return e.signal
	}
	return 0
}
