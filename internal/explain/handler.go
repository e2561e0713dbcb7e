package explain

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// faultBehindHandler returns the first fault and its frame, where the program's
// own handler took a fault and then ended the process with a signal.
func (c *crash) faultBehindHandler() (*snapshot.Fault, int) {
	if _, sent := c.sentFromOutside(); sent || c.fault.Signal != snapshot.SIGABRT && !c.wasRaised() {
		return nil, 0
	}
	if fault, i := c.stillOnStack(c.fault.Earlier); fault != nil {
		return fault, i
	}
	// A handler may fault in its turn, so the outermost is the first.
	for i := min(2*runtimeDepth, len(c.frames)) - 1; i > 0; i-- {
		if frame := &c.frames[i]; frame.FoundBy == unwind.Signal && frame.State != nil {
			if fault := c.from(i).interruption(&c.frames[i-1]); fault != nil {
				return fault, i
			}
		}
	}
	// A signal that is raised in its own handler arrives once that has returned to the fault.
	if !c.isRaising() && c.fault.Signal != snapshot.SIGABRT {
		return c.from(0).interruption(&unwind.Frame{}), 0
	}
	return nil, 0
}

// from returns the evidence of the frames from one on, with nothing known of the fault but its signal.
func (c *crash) from(frame int) *crash {
	fault := &snapshot.Fault{Thread: c.fault.Thread, Signal: c.fault.Signal}
	return &crash{snapshot: c.snapshot, stack: c.stack, fault: fault, frames: c.frames[frame:]}
}

// stillOnStack returns the first of a chain of faults that the thread never got past.
func (c *crash) stillOnStack(fault *snapshot.Fault) (first *snapshot.Fault, index int) {
	for ; fault != nil; fault = fault.Earlier {
		pc, sp := fault.Registers.Value(c.snapshot.Arch.PC), fault.Registers.Value(c.snapshot.Arch.SP)
		// There need be no signal frame: Go's handler returns into a call of its own.
		i := slices.IndexFunc(c.frames[1:], func(f unwind.Frame) bool { return f.PC == cpu.Exact(pc) && f.SP == sp && f.State != nil })
		if i >= 0 {
			first, index = fault, i+1
		}
	}
	return first, index
}

// interruption returns the fault that the innermost frame took, given the frame of
// the signal that interrupted it, or nil if that signal may have been for anything else.
func (c *crash) interruption(trampoline *unwind.Frame) *snapshot.Fault {
	fault, frame := c.fault, &c.frames[0]
	address, recorded := unwind.LastFaultAddress(c.snapshot, trampoline)
	instruction, uses := c.instructionAt(frame)
	switch address = c.snapshot.Arch.Untag(address); {
	case recorded && c.touches(frame, address):
		fault.Address, fault.HasAddress = address, true
		if fault.Signal != snapshot.SIGBUS {
			fault.Signal = c.signalFor(address, uses)
		}
	case c.isOffCode(frame.PC.Address()), slices.ContainsFunc(uses, c.refuses):
		if fault.Signal != snapshot.SIGBUS {
			fault.Signal = snapshot.SIGSEGV
		}
	case c.isDeliberateTrap(snapshot.Read(c.snapshot, frame.PC.Address(), instruction.Size)):
		fault.Signal = snapshot.SIGILL
	case c.isRaising():
		// The handler passed on what the program had raised.
		if fault.Signal != snapshot.SIGABRT && c.isInside("abort") {
			fault.Signal = snapshot.SIGABRT
		}
		if fault.Signal == snapshot.SIGABRT && !c.isInside("abort") {
			return nil
		}
	case trampoline.Trampoline && snapshot.IsFault(fault.Signal) && !c.isInSystemCall() && c.bySignal().Kind != Other:
		// A handler that raises such a signal is passing on what it was given.
	default:
		return nil
	}
	return fault
}

// signalFor tells which signal a page fault at an address gave. Only a file can fail a use that its mapping allows.
func (c *crash) signalFor(address uint64, uses []use) int {
	region := c.snapshot.RegionAt(address)
	if isFile(region) && !slices.ContainsFunc(uses, c.refuses) && !c.isOffCode(c.frames[0].PC.Address()) {
		return snapshot.SIGBUS
	}
	return snapshot.SIGSEGV
}

// isInSystemCall reports whether the innermost frame has just made a system call, or is about to make it again.
func (c *crash) isInSystemCall() bool {
	frame := &c.frames[0]
	return slices.ContainsFunc([]uint64{0, 2, 4}, func(back uint64) bool {
		address := frame.PC.Address() - back
		in, ok := c.snapshot.Arch.Decode(snapshot.Read(c.snapshot, address, cpu.MaxInstructionSize), frame.PC.Place().At(address))
		return ok && in.Flow == cpu.Syscall && (back == 0 || in.End() == frame.PC.Address())
	})
}
