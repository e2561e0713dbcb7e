package explain

import (
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// faultedOnFetch reports whether the fault came of fetching the instruction, and not of running it.
func (c *crash) faultedOnFetch(uses []use) bool {
	pc := c.frames[0].PC.Address()
	if c.isOffCode(pc) {
		return true
	}
	if !c.fault.HasAddress {
		return len(c.snapshot.Regions) == 0 && c.snapshot.ModuleAt(pc) == nil && len(c.snapshot.View(pc)) == 0
	}
	// An instruction can run over into the next page, and code can write to itself.
	straddles := c.fault.Address-pc < longestInstruction && c.fault.Address%module.PageSize == 0
	u, used := c.faultingUse(uses)
	return (c.fault.Address == pc || straddles) && (!used || !u.covers(c.fault.Address) || u.access != Write)
}

// isOffCode reports whether the memory map rules out that there is code at an address.
func (c *crash) isOffCode(address uint64) bool {
	if region := c.snapshot.RegionAt(address); region != nil {
		return !region.Executable && !region.Unlisted
	}
	return len(c.snapshot.Regions) > 0 && c.snapshot.ModuleAt(address) == nil
}

// badJump explains a failure to fetch the instruction at the pc.
func (c *crash) badJump() Cause {
	const stackReach = 1 << 20
	target := c.frames[0].PC.Address()
	cause := Cause{Kind: BadJump, Access: Execute, Address: target, HasAddress: true, Pointer: c.wasCalled()}
	verb := "it jumped"
	if !cause.Pointer && c.wasReturnedTo() {
		verb = "it returned"
	}
	region, unloaded := c.snapshot.RegionAt(target), c.snapshot.UnloadedAt(target)
	switch {
	case target == 0 && cause.Pointer:
		cause.Summary = "it called through a null function pointer"
	case target == 0:
		cause.Summary = "it jumped to address zero, as a call through a null function pointer does"
	case unloaded != "":
		cause.Summary = verb + " into " + names.Base(unloaded) + ", which had been unloaded"
	case c.fault.Signal == snapshot.SIGBUS && c.fault.Code == snapshot.BusAdrAln:
		cause.Summary = verb + " to an address that is not aligned as code must be"
	case c.fault.Signal == snapshot.SIGBUS && isFile(region):
		cause.Kind, cause.Pointer = BadAccess, false
		cause.Summary = "it ran code in " + c.describeMissingPage(region)
	case region == nil && c.snapshot.Vacated(target) && !cause.Pointer:
		cause.Summary = verb + " to an address where nothing is mapped, as when a library is unloaded while its code is in use"
	case region == nil && len(c.snapshot.Regions) > 0:
		cause.Summary = verb + " to an address where nothing is mapped"
	case region != nil && region.Executable:
		cause.Pointer, cause.Summary = false, "it could not fetch an instruction from "+c.describeRegion(target)
	case region != nil && region.Path == "" && c.describeRegion(target) == "memory":
		cause.Summary = verb + " into memory that is not executable"
	case region != nil || c.snapshot.ModuleAt(target) != nil:
		cause.Summary = verb + " into " + c.describeRegion(target) + ", which is not code"
	case target-c.frames[0].SP < stackReach && len(c.snapshot.Memory.View(target)) > 0:
		cause.Summary = verb + " into the stack, which is not code"
	default:
		cause.Summary = verb + " to an address that holds no code"
	}
	return cause
}

// wasCalled reports whether the innermost frame is as a call leaves it.
func (c *crash) wasCalled() bool {
	if len(c.frames) < 2 || c.frames[0].Damage != nil {
		return false
	}
	caller := &c.frames[1]
	return caller.FoundBy != unwind.Inferred && caller.LostBytes == 0 && caller.Module != nil &&
		(caller.FoundBy == unwind.TailCall || caller.SP-c.frames[0].SP <= uint64(c.snapshot.Arch.PointerSize))
}

// wasReturnedTo reports whether the pc is still where a return takes it from.
func (c *crash) wasReturnedTo() bool {
	// ARM drops the low bit of an address that it returns to.
	frame, arch := &c.frames[0], c.snapshot.Arch
	popped, onStack := c.snapshot.Pointer(frame.SP - uint64(arch.PointerSize))
	linked, inRegister := frame.State.Registers.Get(arch.LR)
	return onStack && popped|1 == frame.PC.Address()|1 || inRegister && linked|1 == frame.PC.Address()|1
}
