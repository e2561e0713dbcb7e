package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/terminal"
)

// nullReach is how far from zero an address still counts as a member of a null
// pointer. Neither Linux nor Windows maps anything below it.
const nullReach = 64 << 10

// memoryFault explains a SIGSEGV or a SIGBUS that an instruction caused.
func (c *crash) memoryFault() Cause {
	frame := &c.frames[0]
	if pc := frame.PC.Address(); c.fault.HasAddress && c.fault.Address == pc || !c.isExecutable(pc) {
		return c.badJump(pc)
	}
	cause := Cause{Address: c.fault.Address, HasAddress: c.fault.HasAddress}
	if c.isInMuslHeapCheck() {
		cause.Kind, cause.Summary = HeapCorruption, heapSummary
		return cause
	}
	instruction, uses := c.instructionAt(frame)
	if use, ok := c.faultingUse(uses); ok {
		cause.Access = use.access
		if !cause.HasAddress {
			cause.Address, cause.HasAddress = use.address, use.known
		}
		return c.badAccess(cause)
	}
	// x86-64 faults on the instruction itself if its target cannot be an address at all.
	if flow := instruction.Flow; !cause.HasAddress && (flow == cpu.Calls || flow == cpu.Jumps || flow == cpu.Returns) {
		cause = Cause{Kind: BadJump, Access: Execute, Summary: "it jumped to an address that is not valid"}
		if len(uses) > 0 && uses[0].access == Read && uses[0].known {
			cause.Address, cause.HasAddress = c.snapshot.Pointer(uses[0].address)
		}
		return cause
	}
	if !cause.HasAddress && instruction.Flow == cpu.Traps {
		return c.halt()
	}
	return c.badAccess(cause)
}

// isInMuslHeapCheck reports whether the fault is in musl's check of a block that is
// being freed. That follows the block's header, so it faults as often as it halts.
func (c *crash) isInMuslHeapCheck() bool {
	m := c.frames[0].Module
	shared := m != nil && module.IsMusl(m.Path)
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
	return Cause{Kind: IllegalInstruction, Summary: "it ran an instruction that only the kernel may run"}
}

func (c *crash) isExecutable(address uint64) bool {
	if region := c.snapshot.RegionAt(address); region != nil {
		return region.Executable || region.Unlisted
	}
	return c.snapshot.ModuleAt(address) != nil
}

// badJump explains an attempt to run code at an address.
func (c *crash) badJump(target uint64) Cause {
	cause := Cause{Kind: BadJump, Access: Execute, Address: target, HasAddress: true}
	switch {
	case target == 0:
		cause.Summary = "it called through a null function pointer"
	case c.snapshot.RegionAt(target) == nil:
		cause.Summary = "it jumped to an address where nothing is mapped"
	default:
		cause.Summary = "it jumped into " + c.describeRegion(target) + ", which is not code"
	}
	return cause
}

// badAccess fills in the kind and summary of a cause whose access and address are set, where they are known.
func (c *crash) badAccess(cause Cause) Cause {
	verb := cmp.Or(map[Access]string{Read: "read", Write: "wrote"}[cause.Access], "reached")
	towards := cmp.Or(map[Access]string{Read: "read from", Write: "wrote to"}[cause.Access], "touched")
	region := c.snapshot.RegionAt(cause.Address)
	cause.Kind = BadAccess
	switch {
	case !cause.HasAddress:
		cause.Summary = "it " + towards + " an address that is not valid"
	case c.overflowsStack(cause.Address):
		cause.Kind, cause.Summary = StackOverflow, c.describeOverflow()
	case cause.Address < nullReach && region == nil:
		cause.Kind, cause.Summary = NullDereference, "it "+verb+" through a null pointer"
	case c.fault.Signal == snapshot.SIGBUS && region != nil && region.Path != "" && c.fault.Code != busMisaligned:
		cause.Summary = "it " + towards + " a mapping of " + region.Path + ", past the end of the file"
	case region == nil && len(c.snapshot.Regions) > 0:
		cause.Summary = "it " + towards + " an address where nothing is mapped"
	case region == nil:
		cause.Summary = "it " + towards + " an address that is not valid"
	case !region.Readable:
		cause.Summary = "it " + towards + " a guard page, or other memory that allows no access"
	case !region.Writable && cause.Access != Read:
		cause.Access, cause.Summary = Write, "it wrote to "+c.describeRegion(cause.Address)+", which is read-only"
	case c.fault.Signal == snapshot.SIGBUS && c.fault.Code == busMisaligned, c.fault.Code == snapshot.CodeKernel:
		cause.Summary = "it " + towards + " an address that is not aligned as the instruction needs"
	default:
		cause.Summary = "it " + towards + " memory that it may not use"
	}
	return cause
}

const busMisaligned = 1

func (c *crash) describeRegion(address uint64) string {
	if m := c.snapshot.ModuleAt(address); m != nil {
		return "a part of " + module.BaseName(m.Path)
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

// overflowsStack reports whether an address is where the innermost frame was
// growing to, beyond the end of the stack that its callers are on.
func (c *crash) overflowsStack(address uint64) bool {
	// Code may use a red zone, or probe a page or more, below the stack pointer.
	const reach = 64 << 10
	if region := c.snapshot.RegionAt(address); region != nil && region.Writable || address < nullReach {
		return false
	}
	sp := c.frames[0].SP
	for _, frame := range c.innermost() {
		if len(c.snapshot.Memory.View(frame.SP)) > 0 && (len(c.snapshot.Regions) == 0 || c.isWritable(frame.SP)) {
			return address < frame.SP && address+reach >= sp
		}
	}
	return false
}

func (c *crash) isWritable(address uint64) bool {
	region := c.snapshot.RegionAt(address)
	return region != nil && region.Writable
}

func (c *crash) describeOverflow() string {
	depth := len(c.frames)
	for _, frame := range c.frames {
		depth += frame.Cycle.Frames * max(frame.Cycle.Times-1, 0)
	}
	if depth < 100 {
		return "it ran out of stack"
	}
	return fmt.Sprintf("it ran out of stack, %s calls deep", terminal.Number(depth))
}
