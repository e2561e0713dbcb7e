// Package signals lets this process stand in for a program: it knows how signals
// stood before Go took them over, hears each with its sender, and passes it on.
package signals

import (
	"math"
	"math/bits"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// SetSize is the size of a Set, which the kernel asks for.
	SetSize = Max / 8
	// firstRealTime is the kernel's SIGRTMIN. Signals from there on are queued, not merged.
	firstRealTime = 32
	// SentByTkill is the si_code of a signal that was sent to one thread.
	SentByTkill = -6
)

// Set is the kernel's sigset_t, which has bit 0 of its first word for signal 1.
type Set [Max / bits.UintSize]uint

// SetOf returns the set of one signal.
func SetOf(s unix.Signal) (set Set) {
	set.add(s)
	return set
}

// All returns the set of every signal.
func All() (set Set) {
	for i := range set {
		set[i] = math.MaxUint
	}
	return set
}

func (set *Set) add(s unix.Signal) { set[(s-1)/bits.UintSize] |= 1 << ((s - 1) % bits.UintSize) }

// Bytes returns the structure as the kernel lays it out.
func (i *Info) Bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(i)), 128) }

// sender returns the process that sent the signal, or 0 if the kernel did.
func (i *Info) sender() int {
	if i.Code > 0 {
		return 0
	}
	return int(i.PID)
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
	defer SetMask(SetMask(Set{}))
	previous := swapAction(s, &Action{})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), s)
	swapAction(s, &previous)
}
