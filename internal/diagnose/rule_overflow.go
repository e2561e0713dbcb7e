package diagnose

import (
	"slices"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

var (
	outOfStack       = Reason{report.KindStackOverflow, "it ran out of stack[, {count} calls deep]"}
	frameTooLarge    = Reason{report.KindStackOverflow, "it ran out of stack, of which {where} takes {text}"}
	noRoomForHandler = Reason{report.KindStackOverflow, outOfStack.wording + ", and had no room for a signal handler"}
)

func stackOverflow(e *evidence) *Finding {
	var f *Finding
	switch u, failed := e.failedUse(); {
	case e.fault.Exception == exceptionStackOverflow:
		f = outOfStack.found()
	case failed && u.known && !e.isMisaligned(u) && e.overflowsStack(u):
		f = u.finding(outOfStack)
	case !failed && e.leavesNoRoomForSignal():
		f = noRoomForHandler.found()
	default:
		return nil
	}
	depth, whole := e.depth()
	if depth >= manyCalls && whole {
		f.Number = depth
	} else if frame, size := e.largestFrame(); depth < manyCalls && size >= largeFrame && f.Reason == outOfStack {
		f.Reason, f.Where, f.Text = frameTooLarge, names.Short(frame.Chain()[len(frame.Chain())-1].Function), terminal.Size(size)
	}
	return f
}

// With fewer than manyCalls, it is their size that matters.
const manyCalls = 100

// depth counts the calls that were found, and reports whether those are all.
func (e *evidence) depth() (calls uint64, whole bool) {
	whole = e.stacks[0].End == unwind.Complete
	for _, frame := range e.frames {
		calls += uint64(1 + frame.Cycle.Frames*max(frame.Cycle.Times-1, 0))
		whole = whole && frame.LostBytes == 0
	}
	return calls, whole
}

// largeFrame is the size from which a frame is worth naming: half of the stack that musl gives a thread.
const largeFrame = 64 << 10

// largestFrame returns the frame with a name that takes the most stack, and how much.
func (e *evidence) largestFrame() (largest *unwind.Frame, size uint64) {
	for i := range e.innermost() {
		if low, high := e.boundsOf(i); high-low > size && e.frames[i].Function() != "" {
			largest, size = &e.frames[i], high-low
		}
	}
	return largest, size
}

// overflowsStack reports whether a use of memory that faulted is where the innermost
// frame was growing to, beyond the end of the stack that its callers are on.
func (e *evidence) overflowsStack(u use) bool {
	// Code uses a red zone below the stack pointer, and probes further down from it.
	// The largest frame is as large as a thread's whole stack by default.
	const redZone, probeReach, largestFrame = module.PageSize, 1 << 20, 8 << 20
	sp, reach := e.sp(), uint64(redZone)
	if u.onStack || u.access == "" {
		reach = probeReach
	}
	if u.address < nullReach || u.address+reach < sp || e.isWritable(u.address) && !e.isGuard(u.address) {
		return false
	}
	for i, frame := range e.innermost() {
		inGuard := frame.SP/module.PageSize == u.address/module.PageSize && e.isWritable(u.address)
		if frame.SP > u.address && e.isStack(frame.SP) && !inGuard {
			// A frame can leap a guard into a neighbour, but callers may also be on another stack altogether.
			return i == 0 || u.onStack || !e.isStack(sp) || frame.SP-sp < largestFrame && u.address-sp < redZone
		}
	}
	return false
}

// overflowedInHook reports whether a tracer's hook, which is shown as no frame, may have run out of stack at an address.
func (e *evidence) overflowedInHook(address uint64) bool {
	return e.snapshot.Patched && e.overflowsStack(use{address: address})
}

// isGuard reports whether an address that faulted, though its mapping is writable, is in
// a guard page that madvise made there, as glibc 2.42 does. Cores show one as zeros.
func (e *evidence) isGuard(address uint64) bool {
	if e.fault.HasAddress {
		return e.fault.Signal == snapshot.SIGSEGV
	}
	page := snapshot.Read(e.snapshot.Memory, address&^(module.PageSize-1), module.PageSize)
	return !slices.ContainsFunc(page, func(b byte) bool { return b != 0 }) && invalidBranch(e) == nil
}

func (e *evidence) isStack(address uint64) bool {
	return len(e.snapshot.Memory.View(address)) > 0 && (!e.hasMap() || e.isWritable(address))
}

// leavesNoRoomForSignal reports whether the kernel can have failed to put a signal's frame,
// which with the vector registers takes most of a page, on a stack that cannot grow.
func (e *evidence) leavesNoRoomForSignal() bool {
	below := e.sp() - module.PageSize
	return e.is(snapshot.SIGSEGV, snapshot.CodeKernel) && e.isWritable(e.sp()) && e.snapshot.RegionAt(below) != nil && !e.isWritable(below)
}
