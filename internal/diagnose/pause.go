package diagnose

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// Crashed reports whether a process crashed, given its first thread's stack. A timeout is no
// crash, and nor is the event with which a debugger or a dumping tool paused it.
func Crashed(s *snapshot.Snapshot, first *unwind.Stack) bool {
	if s.Fault == nil || s.Fault.Timeout {
		return false
	}
	return !s.Fault.MayBePause || !newEvidence(s, []unwind.Stack{*first}).isPause()
}

func (e *evidence) isPause() bool {
	switch e.fault.Exception {
	case exceptionStep, exceptionWOW64Step:
		return true
	case exceptionBreakpoint, exceptionWOW64Breakpoint:
		return e.isBreakIn() || !hasAny(e.frames[0].Names(), "RaiseException", "RtlRaiseException") && !e.mayBeOnTrap()
	}
	return e.took(snapshot.SIGTRAP) && !e.mayBeOnTrap()
}

// mayBeOnTrap reports whether the program's own code has a trap where the thread stopped.
// Debuggers take their breakpoints out of a dump, and other tools never set any.
func (e *evidence) mayBeOnTrap() bool {
	if len(e.code) == 0 {
		// A record that a tool made up has no parameters.
		return e.fault.Signal != 0 || len(e.fault.Parameters) > 0
	}
	return e.instruction.Flow == cpu.Traps || e.isPastBreakpoint() && !e.isAtFunctionStart()
}

func (e *evidence) isPastBreakpoint() bool {
	return slices.ContainsFunc(e.snapshot.Arch.Faults.PassedBreakpoints, func(code string) bool {
		return string(snapshot.Read(e.snapshot, e.pc()-uint64(len(code)), len(code))) == code
	})
}

// isAtFunctionStart matters because linkers fill the room before a function with breakpoints.
func (e *evidence) isAtFunctionStart() bool {
	frame := &e.frames[0]
	if frame.Module == nil {
		return false
	}
	start, _, ok := frame.Module.Image().Extent(frame.Offset())
	return ok && start == frame.Offset()
}

// isBreakIn recognizes the threads on which Windows itself breaks for a debugger: as a
// process starts, and on a new thread when one attaches. They run none of the program's code.
func (e *evidence) isBreakIn() bool {
	if e.isInside("DbgUiRemoteBreakin", "LdrpDoDebuggerBreak") {
		return true
	}
	leavesWindows := slices.ContainsFunc(e.frames, func(f unwind.Frame) bool {
		return f.Module == nil || !slices.Contains([]string{"ntdll.dll", "kernel32.dll"}, strings.ToLower(names.Base(f.Module.Path)))
	})
	// DbgBreakPoint only breaks and returns, and is the fourth frame from the thread's start.
	onlyBreaks := e.instruction.Flow == cpu.Traps && e.instructionAt(e.instruction.End()).Flow == cpu.Returns ||
		e.instruction.Flow == cpu.Returns && e.isPastBreakpoint()
	return len(e.frames) > 1 && !leavesWindows && (onlyBreaks || len(e.code) == 0 && len(e.frames) <= 4)
}
