package explain

import (
	"fmt"
	"slices"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/terminal"
)

// overflowsStack reports whether a use of memory that faulted is where the innermost
// frame was growing to, beyond the end of the stack that its callers are on.
func (c *crash) overflowsStack(u use) bool {
	// Code uses a red zone below the stack pointer, and probes further down from it.
	const redZone, probeReach, largestFrame = module.PageSize, 1 << 20, 8 << 20
	sp, reach := c.frames[0].SP, uint64(redZone)
	if u.onStack || u.access == "" {
		reach = probeReach
	}
	if u.address < nullReach || u.address+reach < sp || c.isWritable(u.address) && !c.isGuard(u.address) {
		return false
	}
	frames := c.innermost()
	for i, frame := range frames {
		if frame.SP <= u.address || !c.isStack(frame.SP) || frame.SP/module.PageSize == u.address/module.PageSize && c.isWritable(u.address) {
			continue
		}
		// A frame can leap a guard into a neighbour, but callers may also be on another stack altogether.
		return i == 0 || u.onStack || !c.isStack(sp) || frame.SP-sp < largestFrame && u.address-sp < redZone
	}
	return false
}

// leavesNoRoomForSignal reports whether the kernel can have failed to put a signal's frame on the stack.
func (c *crash) leavesNoRoomForSignal() bool {
	// With the vector registers, that frame takes most of a page.
	below := c.frames[0].SP - module.PageSize
	region := c.snapshot.RegionAt(c.frames[0].SP)
	return c.fault.Signal == snapshot.SIGSEGV && c.fault.Code == snapshot.CodeKernel &&
		region != nil && region.Writable && region.Path != "[stack]" && c.snapshot.RegionAt(below) != nil && !c.isWritable(below)
}

// isGuard reports whether an address that faulted, though its mapping is writable, is in
// a guard page that madvise made there, as glibc 2.42 does. Cores show one as zeros.
func (c *crash) isGuard(address uint64) bool {
	if c.fault.HasAddress {
		return c.fault.Signal == snapshot.SIGSEGV
	}
	page := snapshot.Read(c.snapshot.Memory, address&^(module.PageSize-1), module.PageSize)
	return !slices.ContainsFunc(page, func(b byte) bool { return b != 0 })
}

func (c *crash) isStack(address uint64) bool {
	return len(c.snapshot.Memory.View(address)) > 0 && (len(c.snapshot.Regions) == 0 || c.isWritable(address))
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
