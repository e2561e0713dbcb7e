//go:build !mips && !mipsle

package signals

// Max is the highest signal.
const Max = 64

// Info is the kernel's siginfo_t, with names for the members that a sender or a child fills in.
type Info struct {
	Signal, _, Code  int32
	_                [0]uintptr
	PID, UID, Status int32
	_                [128 - 24]byte
}

// Action is the kernel's struct sigaction, which on some CPUs has no restorer, and so is shorter.
type Action struct {
	Handler, flags, restorer uintptr
	mask                     Set
}
