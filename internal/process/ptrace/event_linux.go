package ptrace

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/process/signals"
)

// Kind is what happened to a thread.
type Kind int

// The kinds up to Trap are ptrace's own numbers.
const (
	// Signal is a signal about to be delivered.
	Signal Kind = 0
	Fork   Kind = unix.PTRACE_EVENT_FORK
	Vfork  Kind = unix.PTRACE_EVENT_VFORK
	Clone  Kind = unix.PTRACE_EVENT_CLONE
	Exec   Kind = unix.PTRACE_EVENT_EXEC
	Exit   Kind = unix.PTRACE_EVENT_EXIT
	// Trap has SIGTRAP for a new, interrupted or continued thread, or else the signal that stopped its process.
	Trap Kind = unix.PTRACE_EVENT_STOP
	// Gone is the end of a thread.
	Gone Kind = -1
	// SystemCall is the entry to one, or the return from it, after ContinueToCall.
	SystemCall Kind = -3
	// Stopped is the stop, by job control, of a child that is not traced.
	Stopped Kind = -2
)

// Event is one report from waitid. Its TID is 0 if there was none.
type Event struct {
	TID    int
	Kind   Kind
	Signal unix.Signal
	// Status is that of a thread that is gone, as a shell gives it.
	Status int
}

// Owed returns the signal that a stopped thread is about to get, or 0.
func (e Event) Owed() unix.Signal {
	if e.Kind == Signal {
		return e.Signal
	}
	return 0
}

// IsJobStop reports whether the thread has stopped with its process, as after Ctrl-Z.
func (e Event) IsJobStop() bool { return e.Kind == Trap && e.Signal != unix.SIGTRAP }

// AnyThread stands for every child and tracee of the calling thread.
const AnyThread = 0

// Peek returns a thread's next event without waiting, and leaves it with the
// kernel. A signal that was only peeked at is still delivered if we are killed.
func Peek(tid int) (Event, error) { return waitid(tid, unix.WNOHANG|unix.WNOWAIT) }

// Await is like Peek, but waits for an event.
func Await(tid int) (Event, error) { return waitid(tid, unix.WNOWAIT) }

// Take is like Peek, but the event is not reported again.
func Take(tid int) (Event, error) { return waitid(tid, unix.WNOHANG) }

func waitid(tid, options int) (Event, error) {
	// The values of si_code, from <asm-generic/siginfo.h>.
	const exited, trapped, stopped = 1, 4, 5
	which := unix.P_PID
	if tid == AnyThread {
		which, options = unix.P_ALL, options|unix.WNOTHREAD
	}
	var info signals.Info
	options |= unix.WEXITED | unix.WSTOPPED | unix.WALL
	if err := unix.Waitid(which, tid, (*unix.Siginfo)(unsafe.Pointer(&info)), options, nil); err != nil {
		return Event{}, err
	}
	e := Event{TID: int(info.PID), Kind: Gone, Signal: unix.Signal(info.Status & 0xff)}
	switch info.Code {
	case trapped:
		if e.Kind = Kind(info.Status >> 8); e.Signal == unix.SIGTRAP|0x80 {
			e.Kind, e.Signal = SystemCall, 0
		}
	case stopped:
		e.Kind = Stopped
	case exited:
		e.Signal, e.Status = 0, int(info.Status)
	default:
		e.Status = 128 + int(e.Signal)
	}
	return e, nil
}
