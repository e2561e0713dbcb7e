//go:build linux && (mips || mipsle)

package signals

// Max is the highest signal.
const Max = 128

// Info is the kernel's siginfo_t, with names for the members that a sender or a child fills in.
type Info struct {
	Signal, Code, _  int32
	PID, UID, Status int32
	_                [128 - 24]byte
}

// Action is the kernel's struct sigaction.
type Action struct {
	flags, Handler uintptr
	mask           Set
}
