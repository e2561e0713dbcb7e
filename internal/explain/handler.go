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
	for i := 1; i < min(2*runtimeDepth, len(c.frames)); i++ {
		frame := &c.frames[i]
		if frame.FoundBy != unwind.Signal || frame.State == nil {
			continue
		}
		if earlier := c.fault.Earlier; earlier != nil {
			if earlier.Registers.Value(c.snapshot.Arch.PC) == frame.PC.Address() && earlier.Registers.Value(c.snapshot.Arch.SP) == frame.SP {
				return earlier, i
			}
		} else if fault := c.faultInContext(&c.frames[i-1], frame); fault != nil {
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
