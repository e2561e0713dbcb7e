// Package explain says what a snapshot means: why it crashed, what its variables
// hold, and what each slot of a frame is.
package explain

import (
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/system"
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
	// HandlerAborted means that this handler ended the process with SIGABRT.
	HandlerAborted bool
	// Pointer means that the instruction at fault, or the call that led to a bad jump, went through a bad pointer.
	Pointer bool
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
	if s.System == system.Windows {
		return c.byException()
	}
	if earlier, frame := c.faultBehindHandler(); earlier != nil {
		c.fault, c.frames = earlier, stack.Frames[frame:]
	}
	cause := c.bySignal()
	cause.Signal, cause.Frame = signalName(c.fault.Signal), len(stack.Frames)-len(c.frames)
	cause.HandlerAborted = s.Fault.Signal == snapshot.SIGABRT && c.fault.Signal != snapshot.SIGABRT
	return cause
}
