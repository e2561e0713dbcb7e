package diagnose

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/backtrail/backtrail/internal/anatomy"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// runtimeDepth is how many frames a language's runtime can have between a failed check and
// its signal. Rust's path from a panic to abort, which is the longest, has about 15.
const runtimeDepth = 24

// evidence is what the rules look at.
type evidence struct {
	snapshot *snapshot.Snapshot
	stacks   []unwind.Stack
	inside   *anatomy.Process
	// fault is zero if nothing crashed.
	fault snapshot.Fault
	// frames are the first thread's, from the one at fault on.
	frames []unwind.Frame
	// instruction is the one at fault, which starts code, and uses are what it does with memory.
	instruction cpu.Instruction
	code        []byte
	uses        []use
	// functions names those that the innermost frames are in or are calling.
	functions    func() []string
	abortMessage func() string

	untried []rule
	found   *Finding
	notes   []Finding
}

func newEvidence(s *snapshot.Snapshot, stacks []unwind.Stack) *evidence {
	first := evidence{snapshot: s, stacks: stacks, frames: stacks[0].Frames}
	return first.from(0, *cmp.Or(s.Fault, &snapshot.Fault{}))
}

// from returns the evidence for a fault that one of the frames took.
func (e *evidence) from(frame int, fault snapshot.Fault) *evidence {
	e = &evidence{snapshot: e.snapshot, stacks: e.stacks, fault: fault, frames: e.frames[frame:]}
	e.functions = sync.OnceValue(func() []string { return functionsOf(e.innermost()) })
	e.abortMessage = sync.OnceValue(e.readAbortMessage)
	e.readInstruction()
	return e
}

func (e *evidence) pc() uint64 { return e.frames[0].PC.Address() }
func (e *evidence) sp() uint64 { return e.frames[0].SP }

// parameter returns one of the fault's parameters, or zero.
func (e *evidence) parameter(index int) uint64 {
	if index < len(e.fault.Parameters) {
		return e.fault.Parameters[index]
	}
	return 0
}

// word returns one of the pointer-sized fields of a structure, or zero.
func (e *evidence) word(structure uint64, index int) uint64 {
	word, _ := e.snapshot.Pointer(structure + uint64(index*e.snapshot.Arch.PointerSize))
	return word
}

// is reports whether the fault is a signal with some si_code.
func (e *evidence) is(signal, code int) bool { return e.fault.Signal == signal && e.fault.Code == code }

// took reports whether the fault is a signal that no process sent.
func (e *evidence) took(signal int) bool { return e.fault.Signal == signal && !e.wasSent() }

// wasSent reports whether a process sent the signal, perhaps to itself. QEMU's cores do not say.
func (e *evidence) wasSent() bool {
	if e.fault.HasCode || e.fault.Code != 0 {
		return e.fault.Code <= 0
	}
	return e.isRaising()
}

func (e *evidence) isMemoryFault() bool {
	return e.took(snapshot.SIGSEGV) || e.took(snapshot.SIGBUS) || e.fault.Exception == exceptionAccessViolation
}

// halted reports whether the instruction at fault is one that only the kernel may run. musl ends a failed check so.
func (e *evidence) halted() bool {
	return e.isMemoryFault() && !e.fault.HasAddress && e.instruction.Flow == cpu.Traps
}

func (e *evidence) aborted() bool {
	return e.fault.Signal == snapshot.SIGABRT || e.fault.Exception == exceptionAbort ||
		e.fault.Exception == exceptionFastFail && e.parameter(0) == fastFailAbort
}

func (e *evidence) faultName() string {
	switch {
	case e.fault.Signal != 0:
		return cmp.Or(signalNames[min(uint(e.fault.Signal), uint(len(signalNames)-1))], fmt.Sprintf("signal %d", e.fault.Signal))
	case e.fault.Trap != nil:
		return e.fault.Trap.Name
	case e.fault.Exception != 0:
		return e.exception().name
	}
	return ""
}

var signalNames = [65]string{
	snapshot.SIGQUIT: "SIGQUIT", snapshot.SIGILL: "SIGILL", snapshot.SIGTRAP: "SIGTRAP", snapshot.SIGABRT: "SIGABRT",
	snapshot.SIGBUS: "SIGBUS", snapshot.SIGFPE: "SIGFPE", snapshot.SIGSEGV: "SIGSEGV", snapshot.SIGXCPU: "SIGXCPU",
	snapshot.SIGXFSZ: "SIGXFSZ", snapshot.SIGSYS: "SIGSYS",
}
