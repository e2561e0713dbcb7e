package diagnose

import (
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/report"
)

// nullReach is how far from zero an address still counts as a member of a null
// pointer. Neither Linux nor Windows maps anything below it.
const nullReach = 64 << 10

// cutShort is a page of code or data that a file could not supply. The kernel does not say why.
const cutShort = "a part of {file} that is past the end of the file, or cannot be read, as when a file is cut short while it is mapped"

var (
	nullPointer    = Reason{report.KindNullDereference, "it {used} through a null pointer" + namedPointer}
	belowNull      = Reason{report.KindBadAccess, "it {touched} an address just below zero" + throughPointer + ", as when back() is called on an empty vector, or mmap has failed"}
	misaligned     = Reason{report.KindBadAccess, "it {touched} an address that is not aligned as the instruction needs" + throughPointer}
	invalidAddress = Reason{report.KindBadAccess, "it {touched} an address that is not valid" + throughPointer}
	dataCutShort   = Reason{report.KindBadAccess, "it {touched} " + cutShort + throughPointer}
	pastEndOfFile  = Reason{report.KindBadAccess, "it {touched} {place}, past the end of the file or where its disk is full or failing" + throughPointer}
	unloadedData   = Reason{report.KindBadAccess, "it {touched} {place}, which had been unloaded" + throughPointer}
	stackUnmapped  = Reason{report.KindBadAccess, "it {touched} its stack, which is not mapped for use, as when a fiber's is freed while it runs"}
	unmapped       = Reason{report.KindBadAccess, "it {touched} an address where nothing is mapped" + throughPointer}
	noAccess       = Reason{report.KindBadAccess, "it {touched} a guard page, or other memory that allows no access" + throughPointer}
	readOnly       = Reason{report.KindBadAccess, "it wrote to {place}, which is read-only" + throughPointer}
	forbidden      = Reason{report.KindBadAccess, "it {touched} memory that it may not use" + throughPointer}
)

// badAccess finds a read or write that was refused.
func badAccess(e *evidence) *Finding {
	u, failed := e.failedUse()
	if !failed {
		return nil
	}
	f := u.finding(e.whyRefused(u))
	switch f.Place = e.placeOf(u.address); f.Reason {
	case stackUnmapped:
		return f
	case readOnly:
		f.Access = report.AccessWrite
	}
	return e.blame(f)
}

func (e *evidence) whyRefused(u use) Reason {
	m, region := e.snapshot.ModuleAt(u.address), e.snapshot.RegionAt(u.address)
	switch {
	case e.isMisaligned(u):
		return misaligned
	case !u.known:
		return invalidAddress
	case u.address < nullReach && region == nil:
		return nullPointer
	case e.snapshot.Arch.Wrap(-u.address) <= module.PageSize && region == nil:
		return belowNull
	case e.isMissingPage(u) && (region.Executable || m != nil):
		return dataCutShort
	case e.isMissingPage(u):
		return pastEndOfFile
	case e.snapshot.UnloadedAt(u.address) != "":
		return unloadedData
	case e.snapshot.Vacated(e.sp()) && u.address-e.sp()+module.PageSize < 2*module.PageSize:
		return stackUnmapped
	case region == nil && m != nil && u.access == report.AccessWrite && isConstant(m, u.address):
		// Most minidumps have no memory map, but a module's sections tell as much.
		return readOnly
	case region == nil && e.hasMap():
		return unmapped
	case region == nil:
		return invalidAddress
	case !region.Readable, e.is(snapshot.SIGSEGV, snapshot.SegvMapErr):
		return noAccess
	case !region.Writable && !region.Unlisted && u.access != report.AccessRead:
		return readOnly
	}
	return forbidden
}

func isConstant(m *module.Module, address uint64) bool {
	segment := m.Image().Segment(address - m.Bias)
	return segment != nil && !segment.Writable
}

// isMisaligned reports whether a use faulted for its alignment. For a vector, x86 gives neither reason nor address.
func (e *evidence) isMisaligned(u use) bool {
	alignment := e.snapshot.Arch.Faults.Alignment
	return e.is(snapshot.SIGBUS, snapshot.BusAdrAln) ||
		!e.fault.HasAddress && u.known && !e.refuses(u) && alignment != nil && u.address%alignment(e.code) != 0
}

func (e *evidence) isMissingPage(u use) bool {
	return e.fault.Signal == snapshot.SIGBUS && u.known && e.isInFile(u.address)
}
