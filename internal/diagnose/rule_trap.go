package diagnose

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// boardNullReach is nullReach for firmware, whose own code may start at zero. It is the size of a large table of vectors.
const boardNullReach = 1 << 10

const took, basis = "it took {name}", "[ ({text})]"

var (
	refusedOnBoard = Reason{report.KindBadAccess, took + " on {using} {address}" + basis}
	nullOnBoard    = Reason{report.KindNullDereference, took + " on {using} {address}, through a null pointer" + basis}
	// An instruction that uses memory may have been stopped for another reason.
	trapAtAccess = Reason{report.KindOther, took + " at an instruction for {using} {address}, and nothing says why" + basis}

	trapReasons = [...]Reason{
		cpu.Unexplained:          {report.KindOther, took + basis},
		cpu.RefusedAccess:        {report.KindBadAccess, took + " on {using} memory" + basis},
		cpu.LateAccess:           {report.KindBadAccess, took + " on a write that it made some instructions before it stopped" + basis},
		cpu.MisalignedAccess:     {report.KindBadAccess, took + " on {using} an address that is not aligned as the instruction needs[, {address}]" + basis},
		cpu.RefusedFetch:         {report.KindBadJump, took + " on going to an address where no code may run[, {address}]" + basis},
		cpu.WrongSet:             {report.KindBadJump, took + " on going through a null or damaged pointer to code, which lacked the Thumb bit[, to {address}]" + basis},
		cpu.UndefinedInstruction: {report.KindIllegalInstruction, took + " on an instruction that the CPU does not know" + basis},
		cpu.DisabledUnit:         {report.KindIllegalInstruction, took + " on an instruction for an FPU or a coprocessor that is off or absent" + basis},
		cpu.DivisionByZero:       {report.KindArithmetic, took + " on dividing by zero" + basis},
		cpu.BadExceptionReturn:   {report.KindBadJump, took + " on returning from an exception whose saved state is not valid" + basis},
		cpu.FailedStacking:       {report.KindBadAccess, took + " on saving its registers, as the stack had overflowed or its pointer was wrong" + basis},
		cpu.FailedUnstacking:     {report.KindBadAccess, took + " on restoring its registers after an exception, as the stack pointer was wrong" + basis},
		cpu.FailedLazyStacking:   {report.KindBadAccess, took + " on saving the FPU's registers to the stack" + basis},
		cpu.StackLimit:           {report.KindStackOverflow, took + " on a stack overflow, past the limit that was set for the stack" + basis},
		cpu.FailedVector:         {report.KindBadAccess, took + " on reading the table of vectors" + basis},
		cpu.BadCrossing:          {report.KindBadJump, took + " on going between secure and non-secure code in a way that is not allowed" + basis},
		cpu.Breakpoint:           {report.KindBreakpoint, took + " on a breakpoint, with no debugger to stop at it" + basis},
		cpu.SystemCall:           {report.KindOther, took + " that nothing handled" + basis},
	}
)

// Fit says whether the instruction at fault bears a trap out.
type Fit uint8

// The fits.
const (
	Untested Fit = iota
	// Contradicted means that it uses no memory, or other memory than was refused.
	Contradicted
	// UsesMemory means that it may have made the access, and UsesAddress that its registers lead to that very address.
	UsesMemory
	UsesAddress
)

// OfTrap explains the trap in a snapshot of firmware. The stack may have no frames. The finding is nil if nothing is known.
func OfTrap(s *snapshot.Snapshot, stack unwind.Stack) (*Finding, Fit) {
	e := &evidence{snapshot: s, fault: *s.Fault}
	if len(stack.Frames) > 0 {
		e = newEvidence(s, []unwind.Stack{stack}).behindTrap()
	}
	finding := trapped(e)
	if finding == nil {
		return nil, Untested
	}
	_, fit := e.trappedUse()
	finding.Signal = e.faultName()
	return finding, fit
}

// behindTrap returns the evidence for the code that trapped, if the thread is in the handler. Otherwise it returns e.
func (e *evidence) behindTrap() *evidence {
	i := slices.IndexFunc(e.frames, func(f unwind.Frame) bool { return f.FoundBy == unwind.Signal })
	if i < 0 || !e.isHandlingTrap() {
		return e
	}
	return e.from(i, e.fault)
}

func (e *evidence) isHandlingTrap() bool {
	if e.fault.Trap == nil || len(e.frames) == 0 || e.frames[0].FoundBy != unwind.Context {
		return false
	}
	handling := e.snapshot.Arch.Firmware.Handling
	return handling != nil && handling(e.registers()).Name != ""
}

// trapped words what a CPU with no operating system says of its fault.
func trapped(e *evidence) *Finding {
	trap := e.fault.Trap
	if trap == nil || trap.Name == "" {
		return nil
	}
	cause := e.trapCause()
	f := trapReasons[cause].found()
	switch u, fit := e.trappedUse(); cause {
	case cpu.RefusedAccess:
		if f = u.finding(f.Reason); u.known && u.address < boardNullReach {
			f.Reason = nullOnBoard
		} else if u.known {
			f.Reason = refusedOnBoard
		}
	case cpu.MisalignedAccess:
		f = u.finding(f.Reason)
	case cpu.RefusedFetch, cpu.WrongSet:
		if f.Access, f.Address, f.HasAddress = report.AccessExecute, trap.Address, trap.HasAddress; !f.HasAddress && len(e.frames) > 0 && !e.isHandlingTrap() {
			f.Address, f.HasAddress = e.pc(), true
		}
	case cpu.Unexplained:
		if fit == UsesMemory && u.known && !u.onStack {
			f = u.finding(trapAtAccess)
		}
	}
	f.Name, f.Text = trap.Called, trap.Basis
	return f
}

// trapCause adds what the registers and the instruction prove, where the CPU has no status to give.
func (e *evidence) trapCause() cpu.Cause {
	switch strayed := e.snapshot.Arch.Firmware.Strayed; {
	case e.fault.Trap.Cause != cpu.Unexplained || len(e.frames) == 0 || e.isHandlingTrap():
	case strayed != nil && strayed(e.registers()):
		return cpu.WrongSet
	case e.snapshot.Arch.Faults.IsFailedCheck(e.code):
		return cpu.UndefinedInstruction
	}
	return e.fault.Trap.Cause
}

// trappedUse joins what the CPU says of an access with what the instruction does.
func (e *evidence) trappedUse() (use, Fit) {
	trap := e.fault.Trap
	stated := use{address: trap.Address, known: trap.HasAddress}
	if trap.Reads {
		stated.access = report.AccessRead
	} else if trap.Writes {
		stated.access = report.AccessWrite
	}
	isAccess := trap.Cause == cpu.RefusedAccess || trap.Cause == cpu.MisalignedAccess
	if e.instruction.Size == 0 || e.isHandlingTrap() || !isAccess && (trap.Cause != cpu.Unexplained || len(e.uses) == 0) {
		return stated, Untested
	}
	// An instruction that moves many registers may fail at any of them.
	const widest = 128
	for _, u := range e.uses {
		switch {
		case stated.access != "" && u.access != stated.access && len(e.uses) > 1:
		case !stated.known:
			return u, UsesMemory
		case !u.known:
			u.address, u.known = stated.address, true
			return u, UsesMemory
		case stated.address-u.address+widest < 2*widest:
			u.address = stated.address
			return u, UsesAddress
		}
	}
	return stated, Contradicted
}
