package blocking

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
)

// Release lets go of stopped threads, whose events were only peeked at, for a tracer that is about to end. It stays
// with those in the middle of a transfer until a deadline, and returns the ones whose count is short after all.
//
// To detach from a thread wakes it once more. So one that has made its call again is left to the end of the tracer.
func (f *Finisher) Release(stops []ptrace.Event, deadline time.Time) (short []int) {
	leaves := func(e ptrace.Event) bool {
		f.See(e)
		u := f.calls[e.TID]
		if u != nil && (u.running || u.done == 0 || time.Now().Before(deadline)) {
			ptrace.ContinueToCall(e.TID, e.Owed())
			return false
		}
		if u != nil {
			u.interrupt()
			short = append(short, e.TID)
		}
		f.forget(e.TID)
		ptrace.Detach(e.TID, e.Owed())
		return true
	}
	var staying []int
	for _, e := range stops {
		if !leaves(e) {
			staying = append(staying, e.TID)
		}
	}
	needsHelp := func(tid int) bool { return !f.calls[tid].running || f.calls[tid].done > 0 }
	for delay := 20 * time.Microsecond; slices.ContainsFunc(staying, needsHelp) && time.Since(deadline) < ptrace.Patience; {
		ptrace.Pause(delay)
		delay = min(2*delay, time.Millisecond)
		f.expire()
		staying = slices.DeleteFunc(staying, func(tid int) bool {
			e, err := ptrace.Peek(tid)
			if u := f.calls[tid]; e.TID == 0 && u.running && u.done > 0 && time.Now().After(deadline) {
				_ = ptrace.Interrupt(tid)
			}
			return err != nil || e.TID != 0 && leaves(e)
		})
	}
	return short
}

// HandOver lets go of stopped threads at once, for another tracer, which would cut their calls short in any case.
func (f *Finisher) HandOver(stops []ptrace.Event) {
	for _, e := range stops {
		f.See(e)
		if u := f.calls[e.TID]; u != nil && u.running {
			// It is at the entry to a call, and can be given its registers back only at the exit.
			_ = ptrace.Interrupt(e.TID)
			ptrace.ContinueToCall(e.TID, 0)
			e, _ = ptrace.Await(e.TID)
			f.See(e)
		}
		if u := f.calls[e.TID]; u != nil {
			u.interrupt()
		}
		f.forget(e.TID)
		ptrace.Detach(e.TID, e.Owed())
	}
}

// Suffers reports whether a sleeping thread's call would return another count, or at another time, if we stopped the thread for a moment.
func Suffers(tid int, arch *cpu.Arch, sleep procfs.Sleep) bool {
	c := call{ptrace.Call{Name: arch.Tracing.CallName(sleep.Number), Arguments: sleep.Arguments}, tid, arch}.unwrapped()
	b, _ := behaviourOf(c)
	const pipeAtom = 4096 // PIPE_BUF
	switch {
	case b.timeout != nil && b.timeout(c).after > 0:
		return true
	case b.rest == nil, c.Name == "write" && c.Arguments[2] <= pipeAtom && c.is(0, unix.S_IFIFO):
		return false
	case c.Name == "sendmmsg", c.Name == "io_uring_enter", strings.HasPrefix(c.Name, "recv") && c.messageFlags()&unix.MSG_WAITALL != 0:
		// A Finisher cannot always run the rest of these.
		return true
	}
	// The kernel does not say how much the call has transferred, so assume one byte, and see whether more would be left.
	_, more := b.rest(c, 1)
	return more
}
