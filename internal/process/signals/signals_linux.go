// Package signals lets this process stand in for a program: it knows how signals
// stood before Go took them over, hears each with its sender, and passes it on.
package signals

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// Max is the highest signal.
	Max = 64
	// SetSize is the size of a Set, which the kernel asks for.
	SetSize = Max / 8
	// firstRealTime is the kernel's SIGRTMIN. Signals from there on are queued, not merged.
	firstRealTime = 32
	// SentByTkill is the si_code of a signal that was sent to one thread.
	SentByTkill = -6
)

// Set has bit 0 for signal 1.
type Set uint64

// Info is the kernel's siginfo_t, with names for the members that a sender or a child fills in.
type Info struct {
	Signal, _, Code  int32
	_                [0]uintptr
	PID, UID, Status int32
	_                [128 - 24]byte
}

// Bytes returns the structure as the kernel lays it out.
func (i *Info) Bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(i)), 128) }

// sender returns the process that sent the signal, or 0 if the kernel did.
func (i *Info) sender() int {
	if i.Code > 0 {
		return 0
	}
	return int(i.PID)
}

// Action is the kernel's struct sigaction.
type Action struct {
	Handler, flags, restorer uintptr
	mask                     [2]uint32
}

// swapAction returns a signal's action, and sets another unless that is nil.
func swapAction(s unix.Signal, action *Action) (previous Action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(&previous)), SetSize, 0, 0)
	return previous
}

// SetMask sets the signals that this thread blocks.
func SetMask(mask Set) (previous Set) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK,
		uintptr(unsafe.Pointer(&mask)), uintptr(unsafe.Pointer(&previous)), SetSize, 0, 0)
	return previous
}

// Raise has a signal take its default action on this process. It returns if that is a stop, once we are continued.
func Raise(s unix.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer SetMask(SetMask(0))
	previous := swapAction(s, &Action{})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), s)
	swapAction(s, &previous)
}
