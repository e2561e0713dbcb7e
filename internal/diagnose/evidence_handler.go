package diagnose

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// behindHandler returns the evidence for the first fault, where the program's own
// handler took one and then ended the process or hung. Otherwise it returns e.
func (e *evidence) behindHandler() *evidence {
	if e.fault.Ending.Kind != 0 {
		return cmp.Or(e.firstStillOnStack(), e)
	}
	if e.fault.Signal == 0 || sentSignal(e) != nil || e.fault.Signal != snapshot.SIGABRT && !e.wasSent() {
		return e
	}
	if first := e.firstStillOnStack(); first != nil {
		return first
	}
	bare := snapshot.Fault{Thread: e.fault.Thread, Signal: e.fault.Signal}
	// A handler may fault in its turn, so the outermost is the first.
	for i := min(2*runtimeDepth, len(e.frames)) - 1; i > 0; i-- {
		if e.frames[i].FoundBy != unwind.Signal || e.frames[i].State == nil {
			continue
		}
		if first := e.from(i, bare); first.inferFault(&e.frames[i-1]) {
			return first
		}
	}
	// A signal that is raised in its own handler arrives once that has returned to the fault.
	if first := e.from(0, bare); !e.isRaising() && e.fault.Signal != snapshot.SIGABRT && first.inferFault(&unwind.Frame{}) {
		return first
	}
	return e
}

// firstStillOnStack picks, of the faults that were seen to be handled, the first that the thread never got past.
func (e *evidence) firstStillOnStack() (first *evidence) {
	arch := e.snapshot.Arch
	for fault := e.fault.Earlier; fault != nil; fault = fault.Earlier {
		// There need be no signal frame: Go's handler returns into a call of its own.
		i := slices.IndexFunc(e.frames[1:], func(f unwind.Frame) bool {
			return !f.PC.IsReturn() && f.PC.Address() == fault.Registers.Value(arch.PC) && f.SP == fault.Registers.Value(arch.SP) && f.State != nil
		})
		if i >= 0 {
			first = e.from(i+1, *fault)
		}
	}
	return first
}

// inferFault works out the fault that the innermost frame took, given the frame of the signal that
// interrupted it and the signal that the handler sent. It reports false if that may have been no fault.
func (e *evidence) inferFault(trampoline *unwind.Frame) bool {
	address, recorded := unwind.LastFaultAddress(e.snapshot, trampoline)
	address = e.snapshot.Arch.Untag(address)
	touched := recorded && (address == e.pc() || e.overflowedInHook(address) || slices.ContainsFunc(e.uses, func(u use) bool { return u.covers(address) }))
	refused := e.isOffCode(e.pc()) || slices.ContainsFunc(e.uses, e.refuses)
	if touched {
		e.fault.Address, e.fault.HasAddress = address, true
	}
	switch {
	case touched && !refused && e.isInFile(address), (touched || refused) && e.fault.Signal == snapshot.SIGBUS:
		// Only a file can fail a use that its mapping allows.
		e.fault.Signal = snapshot.SIGBUS
	case touched || refused:
		e.fault.Signal = snapshot.SIGSEGV
	case e.snapshot.Arch.Faults.IsFailedCheck(e.code):
		e.fault.Signal = snapshot.SIGILL
	case e.isRaising() && e.isInside("abort"):
		e.fault.Signal = snapshot.SIGABRT
	case e.isRaising():
		return e.fault.Signal != snapshot.SIGABRT
	default:
		return trampoline.Trampoline && e.mayHaveRaised()
	}
	return true
}

// mayHaveRaised reports whether the instruction can have raised the signal, which its handler then passed on.
func (e *evidence) mayHaveRaised() bool {
	if !snapshot.IsFault(e.fault.Signal) || e.isInSystemCall() {
		return false
	}
	_, failed := e.failedUse()
	return !e.isMemoryFault() || failed || e.halted() || invalidBranch(e) != nil
}

// isInSystemCall reports whether the innermost frame has just made a system call, or is about to make it again.
func (e *evidence) isInSystemCall() bool {
	return e.instruction.Flow == cpu.Syscall || e.snapshot.Arch.FollowsSystemCall(e.frames[0].PC.Place(), e.codeAt)
}

func (e *evidence) instructionAt(address uint64) cpu.Instruction {
	in, _ := e.snapshot.Arch.Decode(e.codeAt(address), e.frames[0].PC.Place().At(address))
	return in
}

func (e *evidence) codeAt(address uint64) []byte {
	return snapshot.Read(e.snapshot, address, cpu.MaxInstructionSize)
}
