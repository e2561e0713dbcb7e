// Package ptrace stops, reads and resumes Linux threads. See ptrace(2).
//
// Any request may fail because its thread has just been killed. The thread's end
// is then the next event, so the requests that only resume it return no error.
package ptrace

import (
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/process/signals"
)

// Watch attaches to a process, and to every thread and child that it starts.
// There is no PTRACE_O_EXITKILL: if we are killed, they run on.
func Watch(pid int) error {
	return request(unix.PTRACE_SEIZE, pid, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACEFORK|
		unix.PTRACE_O_TRACEVFORK|unix.PTRACE_O_TRACEEXEC|unix.PTRACE_O_TRACEEXIT|unix.PTRACE_O_TRACESYSGOOD)
}

// Interrupt asks a thread that we trace to stop with a Trap.
func Interrupt(tid int) error { return request(unix.PTRACE_INTERRUPT, tid, 0) }

// Continue resumes a thread, with a signal unless that is 0.
func Continue(tid int, s unix.Signal) { _ = request(unix.PTRACE_CONT, tid, uintptr(s)) }

// ContinueToCall is like Continue, but the thread also stops as it enters or leaves a system call.
func ContinueToCall(tid int, s unix.Signal) { _ = request(unix.PTRACE_SYSCALL, tid, uintptr(s)) }

// Detach is like Continue, but lets go of the thread.
func Detach(tid int, s unix.Signal) { _ = request(unix.PTRACE_DETACH, tid, uintptr(s)) }

// Step runs one instruction.
func Step(tid int) { _ = request(unix.PTRACE_SINGLESTEP, tid, 0) }

// Listen leaves a thread stopped by job control, until its process is continued.
func Listen(tid int) { _ = request(unix.PTRACE_LISTEN, tid, 0) }

// NewThread returns the thread or process that a thread has just made, if it is stopped for that.
func NewThread(creator int) int {
	tid, _ := unix.PtraceGetEventMsg(creator)
	return int(tid)
}

// SignalInfo describes the signal that a thread is about to get.
func SignalInfo(tid int) (*signals.Info, error) {
	info := new(signals.Info)
	return info, requestWith(unix.PTRACE_GETSIGINFO, tid, 0, info)
}

// request makes one whose data is a number.
func request(kind, tid int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(kind), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// requestWith makes one whose data is a pointer.
func requestWith[T any](kind, tid int, address uintptr, data *T) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(kind), uintptr(tid), address, uintptr(unsafe.Pointer(data)), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// AsTracer runs work on a thread of its own, as ptrace demands. That thread
// then ends, which makes the kernel let go of every tracee, whatever its state.
func AsTracer(work func() error) error {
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
		done <- AsTracer(work)
	}()
	err := <-done
	// Until it has ended, no other thread can attach to those tracees.
	for tracer != 0 && unix.Tgkill(unix.Getpid(), tracer, 0) == nil {
		Pause(20 * time.Microsecond)
	}
	return err
}

// Pause sleeps for less time than Go's timers can.
func Pause(d time.Duration) { _ = unix.Nanosleep(new(unix.NsecToTimespec(int64(d))), nil) }
