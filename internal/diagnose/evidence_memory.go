package diagnose

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/diagnose/culprit"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// use is one use of memory by the instruction at fault. No core says whether
// a fault was a read or a write, so the instruction has to.
type use struct {
	// access is a constant such as report.AccessRead, or empty if that is unknown.
	access  string
	address uint64
	// known is clear if the registers do not give the address.
	known bool
	// onStack is set if the address is counted from the stack pointer or the frame pointer.
	onStack bool
}

func (u use) covers(address uint64) bool {
	const widestAccess = 64
	return u.known && address-u.address < widestAccess
}

// finding gives a reason the facts of a use.
func (u use) finding(r Reason) *Finding {
	return &Finding{Reason: r, Access: u.access, Address: u.address, HasAddress: u.known}
}

func (e *evidence) readInstruction() {
	frame, arch := &e.frames[0], e.snapshot.Arch
	e.code = snapshot.Read(e.snapshot, e.pc(), cpu.MaxInstructionSize)
	if e.snapshot.Patched && frame.Module != nil {
		if own := frame.Module.Image().Bytes(e.pc() - frame.Module.Bias); len(own) > 0 {
			e.code = own[:min(len(own), cpu.MaxInstructionSize)]
		}
	}
	e.instruction, _ = arch.Decode(e.code, frame.PC.Place())
	for _, access := range arch.Accesses(&e.instruction) {
		u := use{access: report.AccessRead, onStack: access.Base == arch.SP || access.Base == arch.FP && access.Index == cpu.None}
		if access.Write {
			u.access = report.AccessWrite
		}
		u.address, u.known = access.Address(arch, e.registers())
		e.uses = append(e.uses, u)
	}
}

// registers returns those that the instruction at fault ran with. The walk mends a frame pointer that is wrong.
func (e *evidence) registers() *cpu.Registers {
	if e.frames[0].FoundBy == unwind.Context {
		return &e.stacks[0].Thread.Registers
	}
	return &e.frames[0].State.Registers
}

// doubtAddress drops an address that stands for none. Windows calls a general protection fault a
// read at -1. Where a dump has no si_code, it is at zero, and a signal that was sent is at its sender's ID.
func (e *evidence) doubtAddress() {
	address := e.fault.Address
	mayUse := slices.ContainsFunc(e.uses, func(u use) bool { return !u.known || u.covers(address) }) || e.overflowedInHook(address)
	if e.fault.Exception == exceptionAccessViolation && address == e.snapshot.Arch.Wrap(^uint64(0)) && address != e.pc() ||
		e.fault.Signal != 0 && e.fault.Code == 0 && e.instruction.Size > 0 && !mayUse && address != e.pc() {
		e.fault.Address, e.fault.HasAddress = 0, false
	}
}

// statedUse returns the use that the system names. Only Windows says what kind it was.
func (e *evidence) statedUse() use {
	u := use{address: e.fault.Address, known: e.fault.HasAddress}
	if e.fault.Exception != 0 && u.known {
		u.access = map[uint64]string{0: report.AccessRead, 1: report.AccessWrite, 8: report.AccessExecute}[e.parameter(0)]
	}
	return u
}

// failedUse returns the read or write that a memory fault came of, unless nothing shows that it came of one.
func (e *evidence) failedUse() (use, bool) {
	stated := e.statedUse()
	if !e.isMemoryFault() || stated.access != "" {
		return stated, e.isMemoryFault()
	}
	u, ok := e.likeliestUse()
	if stated.known {
		u.address, u.known = stated.address, true
	}
	return u, stated.known || e.instruction.Size == 0 ||
		ok && (!u.known || e.refuses(u) || e.overflowsStack(u) || e.isMisaligned(u) || e.isMissingPage(u))
}

// likeliestUse picks among the instruction's uses.
func (e *evidence) likeliestUse() (use, bool) {
	for _, u := range e.uses {
		if e.fault.HasAddress && u.covers(e.fault.Address) || !e.fault.HasAddress && e.refuses(u) {
			return u, true
		}
	}
	if len(e.uses) == 0 || slices.ContainsFunc(e.uses, func(u use) bool { return u.access != e.uses[0].access }) {
		return use{}, false
	}
	// A branch may as well have failed for its target.
	return e.uses[0], e.fault.HasAddress || e.instruction.Flow == cpu.Next || e.uses[0].access == report.AccessWrite
}

// refuses reports whether a use must fault, as far as the snapshot shows.
func (e *evidence) refuses(u use) bool {
	if !e.hasMap() {
		return u.known && len(e.snapshot.View(u.address)) == 0
	}
	region := e.snapshot.RegionAt(u.address)
	return u.known && (region == nil || !region.Unlisted && !region.Writable && (!region.Readable || u.access == report.AccessWrite))
}

func (e *evidence) hasMap() bool { return len(e.snapshot.Regions) > 0 }

// isOffCode reports whether the memory map rules out that there is code at an address.
func (e *evidence) isOffCode(address uint64) bool {
	if region := e.snapshot.RegionAt(address); region != nil {
		return !region.Executable && !region.Unlisted
	}
	return e.hasMap() && e.snapshot.ModuleAt(address) == nil
}

func (e *evidence) isWritable(address uint64) bool {
	region := e.snapshot.RegionAt(address)
	return region != nil && region.Writable
}

func (e *evidence) isInFile(address uint64) bool {
	region := e.snapshot.RegionAt(address)
	return region != nil && region.Path != "" && region.Path[0] != '['
}

// placeOf returns what is at an address, or was.
func (e *evidence) placeOf(address uint64) Place {
	// stackReach is the size of a Windows thread's stack, for the dumps that have no map.
	const stackReach = 1 << 20
	m, region := e.snapshot.ModuleAt(address), e.snapshot.RegionAt(address)
	switch unloaded := e.snapshot.UnloadedAt(address); {
	case m != nil && region != nil && region.Path != "" && len(m.Image().Segments) > 0 && isBetweenSegments(m, region):
		return Place{report.RegionFile, region.Path}
	case m != nil:
		return Place{report.RegionLibrary, m.Path}
	case unloaded != "":
		return Place{report.RegionLibrary, unloaded}
	case region == nil && (address-e.sp() >= stackReach || len(e.snapshot.Memory.View(address)) == 0):
		return Place{}
	case region == e.snapshot.RegionAt(e.sp()) || region == nil:
		return Place{Kind: report.RegionStack}
	case region.Path == "[heap]":
		return Place{Kind: report.RegionHeap}
	case region.Path != "":
		return Place{report.RegionFile, region.Path}
	}
	return Place{Kind: report.RegionAnonymous}
}

// isBetweenSegments reports whether another file is mapped in a hole that a module has left, as MIPS's loader does.
func isBetweenSegments(m *module.Module, region *snapshot.Region) bool {
	return region.Offset == 0 && region.Start != m.Base && m.Image().Segment(region.End-1-m.Bias) == nil && m.Image().Segment(region.Start-m.Bias) == nil
}

// trail returns the way to a frame's instruction, by which a bad pointer can be named.
func (e *evidence) trail(frame int) (*culprit.Trail, bool) {
	stack := &e.stacks[0]
	index := len(stack.Frames) - len(e.frames) + frame
	through, after := e.inside.LeadUp(&stack.Frames[index])
	return culprit.NewTrail(e.snapshot, e.inside.Values.Stack(stack).Frame(index, debuginfo.Locals), through, after)
}

// blame names the pointer that a finding's access went through.
func (e *evidence) blame(f *Finding) *Finding {
	if trail, ok := e.trail(0); ok {
		f.Pointer = trail.Accessed(culprit.Fault{Address: f.Address, HasAddress: f.HasAddress, Null: f.Kind == report.KindNullDereference})
	}
	return f
}

// These end the wording of a reason that can name a pointer.
const (
	namedPointer   = "[, `{pointer}`][ in {whose}]"
	throughPointer = "[, through `{pointer}`][ in {whose}]"
)
