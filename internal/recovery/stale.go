package recovery

import (
	"slices"

	"github.com/backtrail/backtrail/internal/callgraph"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/system"
)

// This file holds the signs that a candidate's frame has returned, although its chain holds.

// hasLostGlobalPointer knows a stale frame by the copy of its module's global pointer, which later frames have overwritten.
func (r *recovery) hasLostGlobalPointer(c *candidate) bool {
	m := c.point.Module
	if m == nil || r.Arch.GlobalPointer == 0 || !c.point.PC.IsReturn() || r.Repaired[c.slot] != 0 {
		return false
	}
	offset, want, saves := m.Image().Code().SavedGlobalPointer(c.point.PC.Less(m.Bias).Place())
	stored, readable := r.Snapshot.Pointer(c.sp + uint64(offset))
	return saves && readable && stored != r.Arch.Wrap(want+m.Bias)
}

// mayHaveReturnedToLoader is for a frame in a loader whose file is missing. That calls constructors and destructors one after
// another at the same depth, and binds an import at the depth of the call before. Either way the earlier frames all look live.
func (g *gap) mayHaveReturnedToLoader(c *candidate) bool {
	loader := g.below.Module
	if g.damaged || loader == nil || !module.IsLoader(loader.Path) || c.chain.steps == 0 {
		return false
	}
	caller := c.chain.next.point
	isUnbound := g.TargetsOf(caller)[0] == callgraph.Target{Imported: true}
	return isUnbound || c.chain.proofs == 0 && caller.Module == loader
}

// hasLostFramePointer knows a stale frame by its frame pointer, which the unknown code below it would have had to keep.
func (g *gap) hasLostFramePointer(c *candidate) bool {
	cfa := c.point.Rule.CFA
	if !g.isSearchable(c) || c.chain.steps == 0 || !c.point.Checkable || c.point.Trampoline || cfa.Expression != nil || cfa.Register == g.Arch.SP {
		return false
	}
	want := g.Arch.Wrap(c.chain.next.sp - uint64(cfa.Offset))
	_, known := g.registers.Get(cfa.Register)
	return known && !g.mayHold(c, cfa.Register, func(word uint64) bool { return word == want })
}

// mayHaveReturned is for frames that a missing library called, as it does main. When they return, its next call, such as that of
// exit, puts a return address in the same slot, and may leave theirs untouched. So if they need make no further
// call to get back there, something must show that the library function which they called last is still running.
func (g *gap) mayHaveReturned(c *candidate) bool {
	// near allows for the function's size, and for a tail call within its source file.
	const near = 16 << 10
	to := g.TargetsOf(c.point)[0]
	// Many of Windows's exports only jump to another DLL.
	if !g.isSearchable(c) || to.Function != nil || to.Address == 0 || g.Snapshot.System == system.Windows {
		return false
	}
	// A function in another library may be no more than a tail call into this one, as operator delete is.
	if library := g.libraryAbove(c.frameID); library == nil || library != g.Snapshot.ModuleAt(to.Address) || !g.canLeaveUnseen(c.frameID) {
		return false
	}
	isNear := func(address uint64) bool { return address-to.Address+near < 2*near }
	// Binding the function leaves copies of its own address.
	returnsThere := func(word uint64) bool { return isNear(word) && g.Snapshot.PlaceOf(word).Address != to.Address }
	return !isNear(g.below.PC.Address()) && !g.mayHold(c, g.Arch.LR, returnsThere)
}

// mayBeAtOtherCall reports whether a candidate's frame is live, but its return address may be that of an earlier call.
// With the record at the bottom, each callee keeps that in a different place, so several survive.
func (g *gap) mayBeAtOtherCall(c *candidate) bool {
	f := g.FunctionOf(c.point)
	if !g.Arch.RecordAtBottom || !g.damaged || f == nil || c.disputed || c.chain.steps == 0 || c.paths.isProof() {
		return false
	}
	for slot, at := range g.ReturnAddresses(g.floor, c.sp) {
		if at != c.point && g.FunctionOf(at) == f && slices.Contains(g.stackPointers(slot, at), c.sp) && g.pathsFrom(frameID{at, c.sp}).fit != impossible {
			return true
		}
	}
	return false
}

// libraryAbove returns the module of the first frame on a chain whose code is missing, or nil.
func (r *recovery) libraryAbove(at frameID) *module.Module {
	for ; at.point.Checkable; at = r.chains.of(at).next {
		if r.chains.of(at).steps == 0 {
			return nil
		}
	}
	return at.point.Module
}

// canLeaveUnseen reports whether a chain's frames can pass control to missing code, by
// returning to it or by a tail call, without a call that would overwrite a return address.
func (r *recovery) canLeaveUnseen(at frameID) bool {
	for m := at.point.Module; m != nil; m = at.point.Module {
		if returns, jumps := m.Image().Code().LeavesWithoutCall(at.point.PC.Less(m.Bias).Place()); jumps || !returns {
			return jumps
		}
		at = r.chains.of(at).next
		if to := r.TargetsOf(at.point)[0]; !at.point.Checkable || to.Imported && to.Function == nil {
			return true
		}
	}
	return false
}

// isSearchable reports whether there is only unknown code below a candidate, and little enough that a word's absence says something.
func (g *gap) isSearchable(c *candidate) bool {
	const largest = 64 << 10
	return g.registers != nil && c.sp-g.floor <= largest
}

// mayHold reports whether the unknown code below a candidate has a wanted word, in a register or on the stack.
func (g *gap) mayHold(c *candidate, register cpu.Register, wanted func(uint64) bool) bool {
	if word, known := g.registers.Get(register); known && wanted(word) {
		return true
	}
	for slot := g.floor - g.Convention.RedZone; slot < c.sp; slot += g.word {
		if word, readable := g.Snapshot.Pointer(slot); wanted(word) || !readable && slot >= g.floor {
			return true
		}
	}
	return false
}
