package diagnose

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/report"
)

var jumpToInvalid = Reason{report.KindBadJump, "it {went} to an address that is not valid"}

// invalidBranch finds a branch to what cannot be an address at all, for which x86-64 faults on the branch itself.
func invalidBranch(e *evidence) *Finding {
	flow := e.instruction.Flow
	if !e.isMemoryFault() || flow != cpu.Calls && flow != cpu.Jumps && flow != cpu.Returns {
		return nil
	}
	target, known := e.branchTarget()
	if known && !e.isOffCode(target) && (e.hasMap() || e.snapshot.ModuleAt(target) != nil) {
		return nil
	}
	return &Finding{Reason: jumpToInvalid, Returned: flow == cpu.Returns, Access: report.AccessExecute, Address: target, HasAddress: known}
}

func (e *evidence) branchTarget() (uint64, bool) {
	switch source, plain := e.instruction.Source(e.snapshot.Arch.PC); {
	case e.instruction.Direct:
		return e.instruction.Target.Address, true
	case plain && e.instruction.Copies(e.snapshot.Arch.PC, source.Base):
		return e.registers().Get(source.Base)
	case len(e.uses) > 0 && e.uses[0].access == report.AccessRead && e.uses[0].known:
		return e.snapshot.Pointer(e.uses[0].address)
	}
	return 0, false
}
