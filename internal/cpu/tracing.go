package cpu

import "slices"

// Tracing is what it takes to watch a CPU's programs while they run. It is zero where they cannot be watched.
type Tracing struct {
	// SetSize is that of Linux's NT_PRSTATUS register set. It tells a 32-bit thread from a 64-bit one.
	SetSize int
	// CallInstructions holds the instruction that makes a system call, for each Mode.
	CallInstructions []string
	// CallArguments has None for those that are on the stack.
	CallArguments [6]Register
	// CallNames is indexed by number, from FirstCall on. It has the calls that block or that a tracer deals with, under the kernel's names.
	CallNames []string
	FirstCall int64

	// A call's result overwrites its number or its first argument. If one of these is not zero, the kernel
	// keeps that in this word of the register set, or shows it in /proc while this set holds a call's number.
	NumberWord, FirstArgumentWord int
	NumberNote                    uint32
	// FirstArgumentInProc is set if /proc shows that in any case, and takes any thread that sleeps to be in a call.
	FirstArgumentInProc bool
	// Flagged is nil if a call that fails returns an errno negated.
	Flagged *FlaggedCalls

	// Breakpoint is an instruction of one byte that traps once it has run, or zero. A CPU that has one can be stepped.
	Breakpoint byte
	// Breaks holds, for each Mode, the instructions that call a debugger and trap before they have run.
	Breaks [][]string

	Hooks Hooks
	// Patching is nil unless a program without hooks can be traced.
	Patching *Patching

	// ContextSize is that of Windows's CONTEXT, and ContextFlags asks for its control, integer and vector registers.
	ContextSize  int
	ContextFlags uint32
	// ReturnsZero is a whole function.
	ReturnsZero string
	// WOW64 is the CPU of the 32-bit programs that Windows runs on this one.
	WOW64 *Arch
}

// CallName returns nothing for a number that CallNames lacks.
func (t *Tracing) CallName(number int64) string {
	if number -= t.FirstCall; uint64(number) < uint64(len(t.CallNames)) {
		return t.CallNames[number]
	}
	return ""
}

// NumberOf returns that of a call, and whether CallNames has it.
func (t *Tracing) NumberOf(name string) (uint64, bool) {
	i := slices.Index(t.CallNames, name)
	return uint64(int64(i) + t.FirstCall), i >= 0
}
