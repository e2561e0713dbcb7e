package ptrace

import (
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/procfs"
)

const (
	// blockedPatience is how long to wait for a thread in an uninterruptible sleep.
	blockedPatience = 100 * time.Millisecond
	// Patience is how long to wait for one that only needs a turn on a CPU, or for the end of its transfer.
	Patience = 10 * time.Second
)

// Frozen is a process whose threads stand still. Their events are only peeked
// at, so a watcher resumes them in its usual way.
type Frozen struct {
	PID int
	// Stops holds why each thread stopped. Blocked threads never did.
	Stops   []Event
	Blocked []int
	// Refusal is why a thread could not be attached.
	Refusal error
	// Partial means that the other threads were not asked to stop.
	Partial bool
}

// Freeze stops every thread of a process but the spared ones, attaching to those that we do not trace yet.
func Freeze(pid int, spared []int) *Frozen {
	f := &Frozen{PID: pid}
	seen := map[int]bool{}
	for _, tid := range spared {
		seen[tid] = true
	}
	// A thread that is still running may start another.
	for {
		fresh := slices.DeleteFunc(procfs.Threads(pid), func(tid int) bool { return seen[tid] })
		for _, tid := range fresh {
			seen[tid] = true
		}
		if len(fresh) == 0 {
			return f
		}
		f.await(f.interrupt(fresh))
		if f.Refusal != nil {
			return f
		}
	}
}

// interrupt asks threads to stop, and returns those that heard.
func (f *Frozen) interrupt(tids []int) []int {
	defer f.reapMeanwhile(tids)()
	var asked []int
	for _, tid := range tids {
		err := seizeAndInterrupt(tid)
		if err != nil && !procfs.StatusOf(tid).Ended() {
			// A thread that calls execve takes over the main thread's ID.
			err = seizeAndInterrupt(tid)
		}
		if err == nil {
			asked = append(asked, tid)
		} else if !errors.Is(err, unix.ESRCH) && !procfs.StatusOf(tid).Ended() {
			f.Refusal = err
			break
		}
	}
	return asked
}

func seizeAndInterrupt(tid int) error {
	if Interrupt(tid) == nil {
		return nil
	}
	if err := request(unix.PTRACE_SEIZE, tid, unix.PTRACE_O_TRACESYSGOOD); err != nil {
		return err
	}
	return Interrupt(tid)
}

// reapMeanwhile breaks a deadlock: PTRACE_SEIZE waits for an execve, which waits
// for us to collect the threads that it has killed.
func (f *Frozen) reapMeanwhile(tids []int) (stop func()) {
	tids = append(f.Threads(), tids...)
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
func (f *Frozen) look(tid int) (stop Event, ended bool) {
	e, err := Peek(tid)
	if err == nil && e.TID != 0 && e.Kind == Gone && tid != f.PID {
		_, _ = Take(tid)
	}
	return e, err != nil || e.TID != 0 && e.Kind == Gone
}

// await waits until each thread has stopped or ended, or plainly cannot.
func (f *Frozen) await(tids []int) {
	start := time.Now()
	for delay := 20 * time.Microsecond; len(tids) > 0; delay = min(2*delay, 5*time.Millisecond) {
		waited := time.Since(start)
		tids = slices.DeleteFunc(tids, func(tid int) bool { return f.settled(tid, waited) })
		if len(tids) > 0 {
			Pause(delay)
		}
	}
}

func (f *Frozen) settled(tid int, waited time.Duration) bool {
	e, ended := f.look(tid)
	if ended {
		return true
	}
	if e.TID != 0 {
		f.Stops = append(f.Stops, e)
		return true
	}
	if tid != f.PID && waited < blockedPatience {
		return false
	}
	// A main thread that has exited says nothing until the others have too.
	status := procfs.StatusOf(tid)
	if status.Ended() {
		return true
	}
	if waited > Patience || waited > blockedPatience && status.InState("D") {
		f.Blocked = append(f.Blocked, tid)
		return true
	}
	return false
}

// Threads lists the stopped threads, then the blocked ones.
func (f *Frozen) Threads() []int {
	var tids []int
	for _, e := range f.Stops {
		tids = append(tids, e.TID)
	}
	return append(tids, f.Blocked...)
}

// Alone returns a process of which one thread has stopped, while the others may run.
func Alone(tid int) *Frozen {
	return &Frozen{PID: procfs.StatusOf(tid).PID(), Stops: []Event{{TID: tid}}, Partial: true}
}
