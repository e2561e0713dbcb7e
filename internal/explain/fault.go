package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// nullReach is how far from zero an address still counts as a member of a null
// pointer. Neither Linux nor Windows maps anything below it.
const nullReach = 64 << 10

// memoryFault explains a SIGSEGV or a SIGBUS that the kernel raised.
func (c *crash) memoryFault() Cause {
	instruction, uses := c.instructionAt(&c.frames[0])
	c.doubtAddress(instruction, uses)
	if cause, ok := c.hardwareCheck(instruction); ok {
		return cause
	}
	if c.faultedOnFetch(uses) {
		return c.badJump()
	}
	if c.isInMuslHeapCheck() {
		return Cause{Kind: HeapCorruption, Summary: heapSummary, Address: c.fault.Address, HasAddress: c.fault.HasAddress}
	}
	u, used := c.faultingUse(uses)
	if c.fault.HasAddress {
		u.address, u.known = c.fault.Address, true
	}
	if c.fault.HasAddress || used && (!u.known || c.refuses(u) || c.overflowsStack(u) || c.isMisaligned(u) || c.isMissingPage(u)) {
		return c.badAccess(u)
	}
	switch target, known := c.branchTarget(instruction, uses); {
	case c.leavesNoRoomForSignal():
		return Cause{Kind: StackOverflow, Summary: c.describeOverflow() + ", and had no room for a signal handler"}
	case instruction.Flow == cpu.Traps:
		return c.halt()
	case instruction.Flow != cpu.Calls && instruction.Flow != cpu.Jumps && instruction.Flow != cpu.Returns:
	case !known || !c.isExecutable(target):
		// x86-64 faults on the instruction itself if its target cannot be an address at all.
		summary := "it jumped to an address that is not valid"
		if instruction.Flow == cpu.Returns {
			summary = "it returned to an address that is not valid"
		}
		return Cause{Kind: BadJump, Access: Execute, Summary: summary, Address: target, HasAddress: known}
	}
	if instruction.Size == 0 {
		return c.badAccess(use{})
	}
	return Cause{Kind: Other, Summary: "it ran an instruction that is not allowed, or the kernel could not enter or leave a signal handler"}
}

// doubtAddress drops an address that came with no si_code, unless the instruction may have used it.
// The faults that have no address are recorded as at zero, and a signal that was sent as at its sender's ID.
func (c *crash) doubtAddress(instruction cpu.Instruction, uses []use) {
	mayUse := func(u use) bool { return !u.known || u.covers(c.fault.Address) }
	if c.snapshot.System.HasSignals() && c.fault.Code == 0 && instruction.Size > 0 && !slices.ContainsFunc(uses, mayUse) && c.fault.Address != instruction.Address {
		c.dropAddress()
	}
}

func (c *crash) dropAddress() {
	fault := *c.fault
	fault.Address, fault.HasAddress, c.fault = 0, false, &fault
}

// branchTarget returns where an indirect branch leads.
func (c *crash) branchTarget(instruction cpu.Instruction, uses []use) (uint64, bool) {
	if target := instruction.Target.Address; instruction.Direct {
		return target, true
	}
	if source, ok := instruction.Source(c.snapshot.Arch.PC); ok && !source.Loads && source.Index == cpu.None && source.Displacement == 0 {
		return c.frames[0].State.Registers.Get(source.Base)
	}
	if len(uses) == 0 || uses[0].access != Read || !uses[0].known {
		return 0, false
	}
	return c.snapshot.Pointer(uses[0].address)
}

func (c *crash) isExecutable(address uint64) bool {
	return !c.isOffCode(address) && (len(c.snapshot.Regions) > 0 || c.snapshot.ModuleAt(address) != nil)
}

// hardwareCheck explains the faults whose si_code gives a reason that the memory map does not show.
func (c *crash) hardwareCheck(instruction cpu.Instruction) (Cause, bool) {
	type reason struct{ signal, code int }
	cause := Cause{Kind: BadAccess, Address: c.fault.Address, HasAddress: c.fault.HasAddress}
	switch (reason{c.fault.Signal, c.fault.Code}) {
	case reason{snapshot.SIGSEGV, snapshot.SegvCPErr}:
		if instruction.Flow == cpu.Returns {
			return Cause{Kind: StackSmash, Summary: shadowSummary}, true
		}
		cause.Kind, cause.Summary = BadJump, "it failed the CPU's check of its control flow"
	case reason{snapshot.SIGSEGV, snapshot.SegvMTEAErr}:
		cause.Summary = "it used a pointer whose tag is not that of its memory, at some point before it stopped here"
	case reason{snapshot.SIGBUS, snapshot.BusObjErr}:
		cause.Summary = "it touched memory or a device that reported a hardware error"
	case reason{snapshot.SIGBUS, snapshot.BusMCEErrAR}:
		cause.Summary = "it touched memory that the hardware has found to be corrupt"
	case reason{snapshot.SIGBUS, snapshot.BusMCEErrAO}:
		cause.Kind, cause.Summary = Other, "it was told that the hardware has found some of its memory to be corrupt"
	}
	return cause, cause.Summary != ""
}

// isInMuslHeapCheck reports whether the fault is in musl's check of a block that is
// being freed. That follows the block's header, so it faults as often as it halts.
func (c *crash) isInMuslHeapCheck() bool {
	m := c.frames[0].Module
	shared := m != nil && m.IsMusl()
	return (shared || slices.Contains(namesOf(&c.frames[0]), "get_meta")) && c.isInside("free", "__libc_free")
}

// halt explains the privileged instruction that musl runs when one of its own checks fails.
func (c *crash) halt() Cause {
	switch {
	case c.isInside("free", "__libc_free", "realloc", "__libc_realloc", "malloc", "__libc_malloc_impl", "calloc"):
		return Cause{Kind: HeapCorruption, Summary: heapSummary}
	case c.isInside(canaryChecks...):
		return Cause{Kind: StackSmash, Summary: canarySummary}
	}
	return Cause{Kind: IllegalInstruction, Summary: privilegedSummary}
}

// badAccess explains a use of memory that faulted.
func (c *crash) badAccess(u use) Cause {
	cause := Cause{Kind: BadAccess, Access: u.access, Address: u.address, HasAddress: u.known, Pointer: true}
	verb := cmp.Or(map[Access]string{Read: "read", Write: "wrote"}[u.access], "reached")
	towards := "it " + cmp.Or(map[Access]string{Read: "read from", Write: "wrote to"}[u.access], "touched")
	region, code := c.snapshot.RegionAt(u.address), 0
	if c.fault.Signal == snapshot.SIGSEGV {
		code = c.fault.Code
	}
	switch unloaded := c.snapshot.UnloadedAt(u.address); {
	case code == snapshot.SegvMTESErr:
		cause.Summary = towards + " memory whose tag is not the pointer's, as after a free or past the end of a block"
	case code == snapshot.SegvPKUErr:
		cause.Summary = towards + " memory that its protection key forbids"
	case code == snapshot.SegvBndErr:
		cause.Summary = "it failed the CPU's check of a pointer's bounds"
	case c.isMisaligned(u):
		cause.Summary = towards + " an address that is not aligned as the instruction needs"
	case !u.known:
		cause.Summary = towards + " an address that is not valid"
	case c.overflowsStack(u):
		cause.Kind, cause.Summary, cause.Pointer = StackOverflow, c.describeOverflow(), false
	case u.address < nullReach && region == nil:
		cause.Kind, cause.Summary = NullDereference, "it "+verb+" through a null pointer"
	case c.isMissingPage(u):
		cause.Summary = towards + " " + c.describeMissingPage(region)
	case unloaded != "":
		cause.Summary = towards + " a part of " + names.Base(unloaded) + ", which had been unloaded"
	case c.snapshot.Vacated(c.frames[0].SP) && u.address-c.frames[0].SP+module.PageSize < 2*module.PageSize:
		cause.Summary, cause.Pointer = towards+" its stack, which is not mapped for use, as when a fiber's is freed while it runs", false
	case region == nil && len(c.snapshot.Regions) > 0:
		cause.Summary = towards + " an address where nothing is mapped"
	case region == nil:
		cause.Summary = towards + " an address that is not valid"
	case !region.Readable, code == snapshot.SegvMapErr:
		cause.Summary = towards + " a guard page, or other memory that allows no access"
	case !region.Writable && !region.Unlisted && u.access != Read:
		cause.Access, cause.Summary = Write, "it wrote to "+c.describeRegion(u.address)+", which is read-only"
	default:
		cause.Summary = towards + " memory that it may not use"
	}
	return cause
}

// isMisaligned reports whether a use faulted for its alignment. For a vector, x86 gives no reason.
func (c *crash) isMisaligned(u use) bool {
	if c.fault.Signal == snapshot.SIGBUS && c.fault.Code == snapshot.BusAdrAln {
		return true
	}
	if c.fault.HasAddress || !u.known || c.refuses(u) && len(c.snapshot.Regions) > 0 || len(c.snapshot.View(u.address)) == 0 {
		return false
	}
	text := c.instructionText(&c.frames[0])
	for sign, alignment := range map[string]uint64{"xmm": 16, "ymm": 32, "zmm": 64, "cmpxchg16b": 16, "fx": 16, "xsave": 64, "xrstor": 64} {
		if strings.Contains(text, sign) && u.address%alignment != 0 {
			return true
		}
	}
	// The newer vector instructions have no name in the listing.
	return strings.HasPrefix(text, "(") && u.address%64 != 0
}

func (c *crash) isMissingPage(u use) bool {
	return c.fault.Signal == snapshot.SIGBUS && u.known && isFile(c.snapshot.RegionAt(u.address))
}

func isFile(region *snapshot.Region) bool {
	return region != nil && region.Path != "" && region.Path[0] != '['
}

// describeMissingPage describes a page that a file could not supply. The kernel does not say why.
func (c *crash) describeMissingPage(region *snapshot.Region) string {
	if region.Executable || c.snapshot.ModuleAt(region.Start) != nil {
		return "a part of " + names.Base(region.Path) + " that is past the end of the file, or cannot be read, as when a file is cut short while it is mapped"
	}
	return "a mapping of " + region.Path + ", past the end of the file or where its disk is full or failing"
}

func (c *crash) describeRegion(address uint64) string {
	if m := c.snapshot.ModuleAt(address); m != nil {
		return "a part of " + names.Base(m.Path)
	}
	switch region := c.snapshot.RegionAt(address); {
	case region == c.snapshot.RegionAt(c.frames[0].SP):
		return "the stack"
	case region.Path == "[heap]":
		return "the heap"
	case region.Path != "":
		return "a mapping of " + region.Path
	}
	return "memory"
}
