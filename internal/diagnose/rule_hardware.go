package diagnose

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/report"
)

var (
	shadowMismatch = Reason{report.KindStackSmash, "it returned to an address other than the one on its shadow stack"}
	controlFlow    = Reason{report.KindBadJump, "it failed the CPU's check of its control flow"}
	wrongTag       = Reason{report.KindBadAccess, "it {touched} memory whose tag is not the pointer's, as after a free or past the end of a block" + throughPointer}
	wrongTagBefore = Reason{report.KindBadAccess, "it used a pointer whose tag is not that of its memory, at some point before it stopped here"}
	wrongKey       = Reason{report.KindBadAccess, "it {touched} memory that its protection key forbids" + throughPointer}
	outOfBounds    = Reason{report.KindBadAccess, "it failed the CPU's check of a pointer's bounds" + throughPointer}
	deviceError    = Reason{report.KindBadAccess, "it touched memory or a device that reported a hardware error"}
	usedBadMemory  = Reason{report.KindBadAccess, "it touched memory that the hardware has found to be corrupt"}
	hasBadMemory   = Reason{report.KindOther, "it was told that the hardware has found some of its memory to be corrupt"}
)

// hardwareCheck finds the faults whose si_code gives a reason that the memory map does not show.
func hardwareCheck(e *evidence) *Finding {
	blame := func(r Reason) *Finding {
		u, _ := e.failedUse()
		return e.blame(u.finding(r))
	}
	switch stated := e.statedUse(); {
	case e.is(snapshot.SIGSEGV, snapshot.SegvCPErr) && e.instruction.Flow == cpu.Returns:
		return shadowMismatch.found()
	case e.is(snapshot.SIGSEGV, snapshot.SegvCPErr):
		return controlFlow.found()
	case e.is(snapshot.SIGSEGV, snapshot.SegvMTEAErr):
		return wrongTagBefore.found()
	case e.is(snapshot.SIGSEGV, snapshot.SegvMTESErr):
		return blame(wrongTag)
	case e.is(snapshot.SIGSEGV, snapshot.SegvPKUErr):
		return blame(wrongKey)
	case e.is(snapshot.SIGSEGV, snapshot.SegvBndErr):
		return blame(outOfBounds)
	case e.is(snapshot.SIGBUS, snapshot.BusObjErr):
		return stated.finding(deviceError)
	case e.is(snapshot.SIGBUS, snapshot.BusMCEErrAR):
		return stated.finding(usedBadMemory)
	case e.is(snapshot.SIGBUS, snapshot.BusMCEErrAO):
		return stated.finding(hasBadMemory)
	}
	return nil
}
