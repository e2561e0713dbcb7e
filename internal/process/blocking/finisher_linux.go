// Package blocking makes a traced thread's system calls return what they would alone.
//
// Alone, a signal that a program ignores is dropped when it is sent. Under ptrace
// it wakes the thread, as a tracer's interruption does. The kernel starts most calls
// again, but some are cut short: they fail with EINTR, or return the count so far.
package blocking

import (
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
)

// Finisher runs the rest of each call that was cut short. It belongs to the tracer's thread.
type Finisher struct {
	calls map[int]*unfinished
	// settled holds the threads whose last call has its right result, until they make another.
	settled map[int]bool
	// handled holds the last call of each thread that a handler cut short.
	handled map[int]*unfinished
	sleeps  sleeps
	// threaded is set once some process has started a thread.
	threaded bool
}

// NewFinisher returns a Finisher that knows of no thread.
func NewFinisher() *Finisher {
	return &Finisher{
		calls: map[int]*unfinished{}, settled: map[int]bool{}, handled: map[int]*unfinished{},
		sleeps: sleeps{threads: map[int]sighting{}},
	}
}

// Follows reports whether a thread must be resumed so that it stops at its next system call.
func (f *Finisher) Follows(tid int) bool { return f.calls[tid] != nil || f.settled[tid] }

// See must be shown each event, before its thread is resumed.
func (f *Finisher) See(e ptrace.Event) {
	switch e.Kind {
	case ptrace.SystemCall:
		f.onSystemCall(e.TID)
	case ptrace.Signal, ptrace.Trap:
		f.onWake(e)
	case ptrace.Clone:
		f.threaded = true
	case ptrace.Fork, ptrace.Vfork:
		f.sleeps.watch(e.TID)
	case ptrace.Exec, ptrace.Exit, ptrace.Gone:
		f.forget(e.TID)
	}
}

func (f *Finisher) forget(tid int) {
	delete(f.calls, tid)
	delete(f.settled, tid)
	delete(f.handled, tid)
	delete(f.sleeps.threads, tid)
}

func (f *Finisher) settle(tid int) {
	delete(f.calls, tid)
	f.settled[tid] = true
}

func (f *Finisher) onSystemCall(tid int) {
	delete(f.settled, tid)
	u := f.calls[tid]
	if u == nil {
		return
	}
	if u.running = !u.running; !u.running && u.returned() {
		f.settle(tid)
	}
}

func (f *Finisher) onWake(e ptrace.Event) {
	u, begun := f.calls[e.TID]
	if !begun && !f.settled[e.TID] {
		u = cutShort(e.TID)
	}
	if u == nil {
		return
	}
	earlier := f.handled[e.TID]
	delete(f.handled, e.TID)
	switch status := procfs.StatusOf(e.TID); {
	case e.Kind == ptrace.Signal && status.Has("SigCgt", e.Signal):
		u.interrupt()
		delete(f.calls, e.TID)
		f.handled[e.TID] = u
	case e.Kind == ptrace.Signal && !ignores(status, e.Signal), e.IsJobStop():
		// A handled signal or a job-control stop would end the call without ptrace too. The SIGCONT that follows must not resume it.
		u.interrupt()
		f.settle(e.TID)
	case begun:
		u.idleRuns = 0
	case earlier == nil || !u.isEchoOf(earlier):
		u.begin(f.sleeps.began(e.TID))
		f.calls[e.TID] = u
	}
}

// ignores reports whether a signal does nothing to a process.
func ignores(status procfs.Status, s unix.Signal) bool {
	byDefault := s == unix.SIGCHLD || s == unix.SIGCONT || s == unix.SIGURG || s == unix.SIGWINCH
	// The first process of a container gets only the signals that it handles.
	isInit := status.InnerPID() == 1 && s != unix.SIGSTOP
	return status.Has("SigIgn", s) || (byDefault || isInit) && !status.Has("SigCgt", s)
}

// Tick ends the calls whose time is up, and returns how soon it must be called again.
func (f *Finisher) Tick() time.Duration { return min(f.sleeps.tick(), f.expire()) }

func (f *Finisher) expire() time.Duration {
	wait := time.Duration(math.MaxInt64)
	for tid, u := range f.calls {
		if left := u.left(); left > 0 {
			wait = min(wait, left)
		} else if u.running {
			_ = ptrace.Interrupt(tid)
		}
	}
	return wait
}

// MidTransfer lists the threads that cannot be left to themselves, since we hold a part of their count.
func (f *Finisher) MidTransfer() (tids []int) {
	for tid, u := range f.calls {
		if u.done > 0 {
			tids = append(tids, tid)
		}
	}
	return tids
}
