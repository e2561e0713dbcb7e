package explain

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// IsPause reports whether a snapshot's fault is only how a debugger or a dumping
// tool stopped a process that had not crashed.
func IsPause(s *snapshot.Snapshot, stack *unwind.Stack) bool {
	c := crash{snapshot: s, stack: stack, fault: s.Fault, frames: stack.Frames}
	if !c.fault.MayBePause {
		return false
	}
	switch c.fault.Exception {
	case exceptionStep, exceptionWOW64Step:
		return true
	case exceptionBreakpoint, exceptionWOW64Breakpoint:
		return c.isBreakIn() || !c.isInside("RaiseException", "RtlRaiseException") && !c.mayBeOnTrap()
	}
	return c.fault.Signal == snapshot.SIGTRAP && !c.wasRaised() && !c.mayBeOnTrap()
}

// mayBeOnTrap reports whether the program's own code has a trap at the pc, or just before it, where
// x86 leaves it. Debuggers take their breakpoints out of a dump, and other tools never set any.
func (c *crash) mayBeOnTrap() bool {
	frame := &c.frames[0]
	if len(c.snapshot.View(frame.PC.Address())) == 0 {
		// A record that a tool made up has no parameters.
		return c.snapshot.System.HasSignals() || len(c.fault.Parameters) > 0
	}
	instruction, _ := c.instructionAt(frame)
	if instruction.Flow == cpu.Traps {
		return true
	}
	for _, trap := range []string{"\xcc", "\xcd\x03"} {
		start := frame.PC.Address() - uint64(len(trap))
		if c.snapshot.Arch.CallPushes() && string(snapshot.Read(c.snapshot, start, len(trap))) == trap && !c.isAtFunctionStart() {
			return true
		}
	}
	return false
}

// isAtFunctionStart matters because linkers fill the room before a function with traps.
func (c *crash) isAtFunctionStart() bool {
	frame := &c.frames[0]
	if frame.Module == nil {
		return false
	}
	start, _, ok := frame.Module.Image().Extent(frame.Offset())
	return ok && start == frame.Offset()
}

// isBreakIn recognizes the threads on which Windows itself breaks for a debugger: as a
// process starts, and on a new thread when one attaches. They run none of the program's code.
func (c *crash) isBreakIn() bool {
	if c.isInside("DbgUiRemoteBreakin", "LdrpDoDebuggerBreak") {
		return true
	}
	return len(c.frames) > 1 && !slices.ContainsFunc(c.frames, func(f unwind.Frame) bool {
		return f.Module == nil || !slices.Contains([]string{"ntdll.dll", "kernel32.dll"}, strings.ToLower(names.Base(f.Module.Path)))
	}) && c.isInBreakFunction()
}

// isInBreakFunction reports whether the thread is in a function that only breaks and returns, as DbgBreakPoint does.
func (c *crash) isInBreakFunction() bool {
	code := string(snapshot.Read(c.snapshot, c.frames[0].PC.Address()-1, 3))
	return strings.Contains(code, "\xcc\xc3") || code == "" && len(c.frames) <= 4
}
