package diagnose

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

var (
	nullCall       = Reason{report.KindBadJump, "it called through a null function pointer" + namedPointer}
	jumpToZero     = Reason{report.KindBadJump, "it jumped to address zero, as a call through a null function pointer does"}
	jumpToUnloaded = Reason{report.KindBadJump, "it {went} into {file}, which had been unloaded" + throughPointer}
	jumpMisaligned = Reason{report.KindBadJump, "it {went} to an address that is not aligned as code must be" + throughPointer}
	jumpToVacated  = Reason{report.KindBadJump, "it {went} to an address where nothing is mapped, as when a library is unloaded while its code is in use"}
	jumpToUnmapped = Reason{report.KindBadJump, "it {went} to an address where nothing is mapped" + throughPointer}
	jumpToUnknown  = Reason{report.KindBadJump, "it {went} to an address that holds no code" + throughPointer}
	jumpToMemory   = Reason{report.KindBadJump, "it {went} into memory that is not executable" + throughPointer}
	jumpToData     = Reason{report.KindBadJump, "it {went} into {place}, which is not code" + throughPointer}
	codeUnfetched  = Reason{report.KindBadJump, "it could not fetch an instruction from {place}"}
	codeCutShort   = Reason{report.KindBadAccess, "it ran code in " + cutShort}
)

// badJump finds a failure to fetch the instruction at the pc.
func badJump(e *evidence) *Finding {
	if !e.isMemoryFault() || !e.faultedOnFetch() {
		return nil
	}
	target, called := e.pc(), e.wasCalled()
	f := &Finding{Access: report.AccessExecute, Address: target, HasAddress: true, Place: e.placeOf(target), Returned: !called && e.wasReturnedTo()}
	switch region := e.snapshot.RegionAt(target); {
	case target == 0 && called:
		f.Reason = nullCall
	case target == 0:
		f.Reason = jumpToZero
	case e.snapshot.UnloadedAt(target) != "":
		f.Reason = jumpToUnloaded
	case e.is(snapshot.SIGBUS, snapshot.BusAdrAln):
		f.Reason = jumpMisaligned
	case e.fault.Signal == snapshot.SIGBUS && e.isInFile(target):
		f.Reason, called = codeCutShort, false
	case region == nil && e.snapshot.Vacated(target) && !called:
		f.Reason = jumpToVacated
	case region == nil && e.hasMap():
		f.Reason = jumpToUnmapped
	case region != nil && region.Executable:
		f.Reason, called = codeUnfetched, false
	case f.Place.Kind == report.RegionAnonymous:
		f.Reason = jumpToMemory
	case f.Place.Kind != "":
		f.Reason = jumpToData
	default:
		f.Reason = jumpToUnknown
	}
	if !called {
		return f
	}
	if trail, ok := e.trail(1); ok {
		f.Pointer = trail.Called(e.frames[0].State.Registers)
	}
	return f
}

// faultedOnFetch reports whether the fault came of fetching the instruction, and not of running it.
func (e *evidence) faultedOnFetch() bool {
	stated := e.statedUse()
	switch {
	case stated.access != "":
		return stated.access == report.AccessExecute || stated.access == report.AccessRead && stated.address == e.pc()
	case e.isOffCode(e.pc()):
		return true
	case !stated.known:
		return !e.hasMap() && e.snapshot.ModuleAt(e.pc()) == nil && len(e.code) == 0
	}
	// An instruction can run over into the next page, and code can write to itself.
	straddles := stated.address-e.pc() < cpu.MaxInstructionSize && stated.address%module.PageSize == 0
	writes := slices.ContainsFunc(e.uses, func(u use) bool { return u.covers(stated.address) && u.access == report.AccessWrite })
	return (stated.address == e.pc() || straddles) && !writes
}

// wasCalled reports whether the innermost frame is as a call leaves it.
func (e *evidence) wasCalled() bool {
	if len(e.frames) < 2 || e.frames[0].Damage != nil {
		return false
	}
	caller := &e.frames[1]
	return caller.FoundBy != unwind.Inferred && caller.LostBytes == 0 && caller.Module != nil &&
		(caller.FoundBy == unwind.TailCall || caller.SP-e.sp() <= uint64(e.snapshot.Arch.PointerSize))
}

// wasReturnedTo reports whether the pc is still where a return takes it from.
func (e *evidence) wasReturnedTo() bool {
	arch := e.snapshot.Arch
	linked, hasLink := e.registers().Get(arch.LR)
	return arch.PlaceOf(e.word(e.sp(), -1)).Address == e.pc() || hasLink && arch.PlaceOf(linked).Address == e.pc()
}
