package diagnose

import (
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/report"
)

var (
	privileged           = Reason{report.KindIllegalInstruction, "it ran an instruction that only the kernel may run"}
	noSuchCall           = Reason{report.KindIllegalInstruction, "it made a system call that does not exist"}
	unseenInstruction    = Reason{report.KindIllegalInstruction, "it ran an instruction that the CPU refused"}
	trapInstruction      = Reason{report.KindIllegalInstruction, "it ran a trap instruction, which marks a failed check or code that should be unreachable"}
	invalidInstruction   = Reason{report.KindIllegalInstruction, "it ran an instruction that is not valid on this CPU"}
	failedAuthentication = Reason{report.KindBadJump, "it used a return address or another pointer that failed authentication"}
	missedLanding        = Reason{report.KindBadJump, "it jumped through a pointer to code that is not marked as a target for one"}
)

func illegalInstruction(e *evidence) *Finding {
	switch faults, code := &e.snapshot.Arch.Faults, e.fault.Code; {
	case e.halted():
		return privileged.found()
	case !e.took(snapshot.SIGILL) && e.fault.Exception != exceptionIllegal:
		return nil
	case code == snapshot.IllIllOpN && faults.AuthenticatesOperands:
		return failedAuthentication.found()
	case code == snapshot.IllIllTrp:
		return noSuchCall.found()
	case code == snapshot.IllPrvOpc, code == snapshot.IllPrvReg:
		return privileged.found()
	case len(e.code) == 0:
		return unseenInstruction.found()
	case faults.IsFailedCheck(e.code):
		return trapInstruction.found()
	case faults.MissedLanding != nil && faults.MissedLanding(e.code, e.registers()):
		return missedLanding.found()
	}
	return invalidInstruction.found()
}

// trapped reports whether the fault came of the instruction with which compilers end a failed check.
func (e *evidence) trapped() bool {
	return e.took(snapshot.SIGILL) && e.snapshot.Arch.Faults.IsFailedCheck(e.code) || e.took(snapshot.SIGTRAP) ||
		e.fault.Exception == exceptionIllegal || e.fault.Exception == exceptionBreakpoint
}
