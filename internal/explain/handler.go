package explain

import (
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// faultBehindHandler returns the first fault and its frame, where the program's
// own handler took a fault and then ended the process with a signal.
func (c *crash) faultBehindHandler() (*snapshot.Fault, int) {
	if c.fault.Signal != snapshot.SIGABRT && !c.wasRaised() {
		return nil, 0
	}
	if c.fault.Earlier != nil {
		return c.stillOnStack(c.fault.Earlier)
	}
	for i := 1; i < min(2*runtimeDepth, len(c.frames)); i++ {
		if frame := &c.frames[i]; frame.FoundBy == unwind.Signal && frame.State != nil {
			if fault := c.faultInContext(&c.frames[i-1], frame); fault != nil {
				return fault, i
			}
		}
	}
	return nil, 0
}

// stillOnStack returns the first of a chain of faults that the thread never got
// past. There need be no signal frame: Go's handler returns into a call of its own.
func (c *crash) stillOnStack(fault *snapshot.Fault) (*snapshot.Fault, int) {
	if fault.Earlier != nil {
		if first, i := c.stillOnStack(fault.Earlier); first != nil {
			return first, i
		}
	}
	pc, sp := fault.Registers.Value(c.snapshot.Arch.PC), fault.Registers.Value(c.snapshot.Arch.SP)
	for i := 1; i < len(c.frames); i++ {
		if frame := &c.frames[i]; frame.PC.Address() == pc && frame.SP == sp && frame.State != nil {
			return fault, i
		}
	}
	return nil, 0
}

// faultInContext works out from a signal's frame what fault the signal was for, if it was for one.
func (c *crash) faultInContext(trampoline, interrupted *unwind.Frame) *snapshot.Fault {
	fault := &snapshot.Fault{Thread: c.fault.Thread, Signal: c.fault.Signal}
	address, known := unwind.LastFaultAddress(c.snapshot, trampoline)
	if known && c.touches(interrupted, address) {
		const mapError = 1
		fault.Code, fault.Address, fault.HasAddress = mapError, address, true
		if fault.Signal != snapshot.SIGBUS {
			fault.Signal = snapshot.SIGSEGV
		}
		return fault
	}
	// A handler that raises the signal again is passing on what it was given.
	if fault.Signal != snapshot.SIGABRT || c.isInside("raise") && !c.isInside("abort") {
		return fault
	}
	return nil
}
