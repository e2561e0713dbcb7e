package live

import (
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/mapped"
)

// eventKind is what happened to a thread.
type eventKind int

// The kinds up to eventTrap are ptrace's own numbers.
const (
	// eventSignal is a signal about to be delivered.
	eventSignal eventKind = 0
	eventFork   eventKind = unix.PTRACE_EVENT_FORK
	eventVfork  eventKind = unix.PTRACE_EVENT_VFORK
	eventClone  eventKind = unix.PTRACE_EVENT_CLONE
	eventExec   eventKind = unix.PTRACE_EVENT_EXEC
	eventExit   eventKind = unix.PTRACE_EVENT_EXIT
	// eventTrap has SIGTRAP for a new, interrupted or continued thread, or else the signal that stopped its process.
	eventTrap eventKind = unix.PTRACE_EVENT_STOP
	// eventGone is the end of a thread.
	eventGone eventKind = -1
	// eventStopped is the stop, by job control, of a child that is not traced.
	eventStopped eventKind = -2
)

// event is one report from waitid.
type event struct {
	tid    int
	kind   eventKind
	signal unix.Signal
	// status is that of a thread that is gone, as a shell gives it.
	status int
}

// siginfo is the kernel's siginfo_t, with names for the members that a sender or a child fills in.
type siginfo struct {
	signal, _, code  int32
	_                [0]uintptr
	pid, uid, status int32
	_                [128 - 24]byte
}

// The values of si_code, from <asm-generic/siginfo.h>.
const (
	childExited  = 1
	childTrapped = 4
	childStopped = 5
	sentByTkill  = -6
)

func (i *siginfo) bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(i)), 128) }

// sender returns the process that sent the signal, or 0 if the kernel did.
func (i *siginfo) sender() int {
	if i.code > 0 {
		return 0
	}
	return int(i.pid)
}

// anyThread stands for every child and tracee of the calling thread.
const anyThread = 0

// peek returns a thread's next event without waiting, and leaves it with the
// kernel. A signal that was only peeked at is still delivered if we are killed.
func peek(tid int) (event, error) { return waitid(tid, unix.WNOHANG|unix.WNOWAIT) }

// take is like peek, but the event is not reported again.
func take(tid int) (event, error) { return waitid(tid, unix.WNOHANG) }

// waitid returns an event with a tid of 0 if there is none yet.
func waitid(tid, options int) (event, error) {
	which := unix.P_PID
	if tid == anyThread {
		which, options = unix.P_ALL, options|unix.WNOTHREAD
	}
	var info siginfo
	options |= unix.WEXITED | unix.WSTOPPED | unix.WALL
	if err := unix.Waitid(which, tid, (*unix.Siginfo)(unsafe.Pointer(&info)), options, nil); err != nil {
		return event{}, err
	}
	e := event{tid: int(info.pid), kind: eventGone, signal: unix.Signal(info.status & 0xff)}
	switch info.code {
	case childTrapped:
		e.kind = eventKind(info.status >> 8)
	case childStopped:
		e.kind = eventStopped
	case childExited:
		e.signal, e.status = 0, int(info.status)
	default:
		e.status = 128 + int(e.signal)
	}
	return e, nil
}

// ptrace makes a request whose data is a number. Any request may fail because
// the thread has just been killed; its end is then the next event.
func ptrace(request, tid int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// ptraceWith makes a request whose data is a pointer.
func ptraceWith[T any](request, tid int, address uintptr, data *T) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), address, uintptr(unsafe.Pointer(data)), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

func signalInfo(tid int) (*siginfo, error) {
	info := new(siginfo)
	return info, ptraceWith(unix.PTRACE_GETSIGINFO, tid, 0, info)
}

// asTracer runs work on a thread of its own, as ptrace demands. That thread
// then ends, which makes the kernel let go of every tracee, whatever its state.
func asTracer(work func() error) error {
	done := make(chan error)
	var tracer int
	go func() {
		runtime.LockOSThread()
		if tid := unix.Gettid(); tid != unix.Getpid() {
			tracer = tid
			done <- mapped.Guard(work)
			return
		}
		// Go never ends the main thread.
		defer runtime.UnlockOSThread()
		done <- asTracer(work)
	}()
	err := <-done
	// Until it has ended, no other thread can attach to those tracees.
	for tracer != 0 && unix.Tgkill(unix.Getpid(), tracer, 0) == nil {
		pause(20 * time.Microsecond)
	}
	return err
}

// pause sleeps for less time than Go's timers can.
func pause(d time.Duration) { _ = unix.Nanosleep(new(unix.NsecToTimespec(int64(d))), nil) }
