// Package explain says what a snapshot means: why it crashed, what its variables
// hold, and what each slot of a frame is.
package explain

import (
	"fmt"
	"slices"

	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// Kind is a class of crash.
type Kind string

// The kinds.
const (
	NullDereference    Kind = "null-dereference"
	BadAccess          Kind = "bad-access"
	BadJump            Kind = "bad-jump"
	StackOverflow      Kind = "stack-overflow"
	StackSmash         Kind = "stack-smash"
	Abort              Kind = "abort"
	Assertion          Kind = "assertion"
	UncaughtException  Kind = "uncaught-exception"
	HeapCorruption     Kind = "heap-corruption"
	Arithmetic         Kind = "arithmetic"
	IllegalInstruction Kind = "illegal-instruction"
	Breakpoint         Kind = "breakpoint"
	Timeout            Kind = "timeout"
	Other              Kind = "other"
)

// Access is what an instruction tried to do with memory, or empty if that is unknown.
type Access string

// The accesses.
const (
	Read    Access = "read"
	Write   Access = "write"
	Execute Access = "execute"
)

// Cause is why a process stopped.
type Cause struct {
	// Signal is the name of the signal or the Windows exception.
	Signal     string
	Kind       Kind
	Access     Access
	Address    uint64
	HasAddress bool
	// Summary is a clause that starts with "it".
	Summary string
	// Frame is the index of the frame at fault: 0, unless a handler ran on top of it.
	Frame int
}

// crash is the evidence for a cause.
type crash struct {
	snapshot *snapshot.Snapshot
	stack    *unwind.Stack
	fault    *snapshot.Fault
	// frames starts at the frame at fault.
	frames []unwind.Frame
}

// Crash explains a snapshot's fault, given the stack of the thread that took it.
func Crash(s *snapshot.Snapshot, stack *unwind.Stack) Cause {
	if s.Fault.Timeout {
		return Cause{Kind: Timeout, Summary: "it was still running when its time ran out"}
	}
	c := crash{snapshot: s, stack: stack, fault: s.Fault, frames: stack.Frames}
	if s.Windows {
		return c.byException()
	}
	if earlier, frame := c.faultBehindHandler(); earlier != nil {
		c.fault, c.frames = earlier, stack.Frames[frame:]
	}
	cause := c.bySignal()
	cause.Signal, cause.Frame = signalName(s.Fault.Signal), len(stack.Frames)-len(c.frames)
	return cause
}

func (c *crash) bySignal() Cause {
	if sender := c.fault.Sender; sender != 0 && sender != c.snapshot.Process && c.snapshot.Process != 0 {
		cause := Cause{Kind: Other, Summary: fmt.Sprintf("it was sent the signal by process %d", sender)}
		if c.fault.Signal == snapshot.SIGABRT {
			cause.Kind = Abort
		}
		return cause
	}
	switch c.fault.Signal {
	case snapshot.SIGSEGV, snapshot.SIGBUS:
		if !c.wasRaised() {
			return c.memoryFault()
		}
	case snapshot.SIGABRT:
		return c.abort()
	case snapshot.SIGFPE:
		return c.arithmetic()
	case snapshot.SIGILL:
		if !c.wasRaised() {
			return c.illegalInstruction()
		}
	case snapshot.SIGTRAP:
		return Cause{Kind: Breakpoint, Summary: breakpointSummary}
	case snapshot.SIGSYS:
		return Cause{Kind: Other, Summary: "it made a system call that is forbidden, most likely by a seccomp filter"}
	case snapshot.SIGXCPU:
		return Cause{Kind: Other, Summary: "it used up its limit of processor time"}
	case snapshot.SIGXFSZ:
		return Cause{Kind: Other, Summary: "it wrote a file past its limit on file size"}
	case snapshot.SIGQUIT:
		return Cause{Kind: Other, Summary: "it was told to quit"}
	}
	return Cause{Kind: Other, Summary: "it raised the signal itself"}
}

// wasRaised reports whether the program sent itself the signal. QEMU's cores do not say who did.
func (c *crash) wasRaised() bool {
	if c.fault.Sender != 0 || c.fault.Code != 0 {
		return c.fault.Code <= 0
	}
	return slices.ContainsFunc(c.frames[:min(3, len(c.frames))], func(f unwind.Frame) bool {
		return slices.Contains(namesOf(&f), "raise") || slices.Contains(namesOf(&f), "gsignal")
	})
}

func (c *crash) illegalInstruction() Cause {
	// What __builtin_trap is on x86, ARM and Thumb.
	for _, trap := range []string{"\x0f\x0b", "\xf0\x00\xf0\xe7", "\xfe\xde\xff\xe7", "\xff\xde", "\xfe\xde"} {
		if string(snapshot.Read(c.snapshot, c.frames[0].PC.Address(), len(trap))) == trap {
			return Cause{Kind: IllegalInstruction, Summary: "it ran a trap instruction, which marks a failed check or code that should be unreachable"}
		}
	}
	return Cause{Kind: IllegalInstruction, Summary: "it ran an instruction that is not valid on this CPU"}
}

func signalName(signal int) string {
	names := map[int]string{
		snapshot.SIGQUIT: "SIGQUIT", snapshot.SIGILL: "SIGILL", snapshot.SIGTRAP: "SIGTRAP",
		snapshot.SIGABRT: "SIGABRT", snapshot.SIGBUS: "SIGBUS", snapshot.SIGFPE: "SIGFPE",
		snapshot.SIGSEGV: "SIGSEGV", snapshot.SIGXCPU: "SIGXCPU", snapshot.SIGXFSZ: "SIGXFSZ",
		snapshot.SIGSYS: "SIGSYS",
	}
	if name, ok := names[signal]; ok {
		return name
	}
	return fmt.Sprintf("signal %d", signal)
}
