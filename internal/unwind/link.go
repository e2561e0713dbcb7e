package unwind

import (
	"slices"

	"github.com/backtrail/backtrail/internal/callgraph"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/system"
)

// Link is how well a return address fits the frame below it.
type Link int

// The grades.
const (
	// Broken means that it follows no call, or one that cannot have led there.
	Broken Link = iota
	// Possible means that the call is through a pointer, or that nothing can be told.
	Possible
	// Certain means that the call leads to that very function.
	Certain
)

type linkKey struct{ caller, callee *Point }

// LinkOf grades the step from a frame to its caller.
func (w *Walker) LinkOf(caller, callee *Point) Link {
	switch {
	case !caller.MayBeReturnedTo(), w.IsStale(caller, callee):
		return Broken
	case w.Snapshot.System == system.Windows && caller.Module == callee.Module && callsImport(caller):
		// An import is in another DLL, even if the dump does not say where.
		return Broken
	case !caller.PC.IsReturn() || caller.Module == nil || callee.stub:
		return Possible
	case !caller.Checkable && caller.Module != callee.Module:
		// The call cannot be read, but from another module it went through a pointer.
		return w.LeadsTo(callgraph.Target{}, callee)
	case !caller.Checkable:
		return Possible
	case callsImport(caller) && w.TargetsOf(caller)[0].Function == nil && w.inOneFunction(caller, callee):
		// A function's call of a missing library cannot lead straight back into that function. The word is a
		// copy of the return address that the library made, or was left by an earlier call.
		return Broken
	}
	key := linkKey{caller, callee}
	best, ok := w.links[key]
	if !ok {
		for _, to := range w.TargetsOf(caller) {
			best = max(best, w.LeadsTo(to, callee))
		}
		w.links[key] = best
	}
	return best
}

func (w *Walker) inOneFunction(a, b *Point) bool {
	return a == b || a.Module == b.Module && w.FunctionOf(a) != nil && w.FunctionOf(a) == w.FunctionOf(b)
}

// callsImport reports whether a point's call goes to another module.
func callsImport(at *Point) bool {
	return at.Module != nil && slices.ContainsFunc(at.Calls, func(call cpu.Call) bool {
		_, imported := at.Module.Image().Import(call.Target.Address)
		return imported && call.Kind != cpu.Indirect
	})
}

// LeadsTo grades the claim that a call to a target is now running at a point.
func (w *Walker) LeadsTo(to callgraph.Target, callee *Point) Link {
	f := w.FunctionOf(callee)
	if to.Function != nil {
		// Bounds that come from the instructions may overlap, where assembly has several entries.
		if to.Function == f || to.Function.Holds(callee.PC.Lookup()) || f != nil && f.Holds(to.Address) || slices.Contains(w.Graph.TailGroup(to.Function).Members, f) {
			return Certain
		}
		if to.Imported && callee.Module != nil && module.IsLoader(callee.Module.Path) {
			// It may be binding that very import, whose slot is filled before it is done.
			return Possible
		}
		// Code whose bounds are unknown may be a part of any function, but not of one in another module.
		boundsUnknown := f == nil && callee.Checkable && slices.ContainsFunc(w.Graph.TailGroup(to.Function).Members, func(member *callgraph.Function) bool {
			return member.Module == callee.Module
		})
		if !w.Graph.TailGroup(to.Function).Open && !boundsUnknown {
			return Broken
		}
	}
	switch {
	case f == nil, to.Function == nil && to.Address != 0 && w.Snapshot.ModuleAt(to.Address) == f.Module:
		return Possible
	case w.hasGeneratedCode && callee.Method != CFI:
		// A JIT compiler calls its helpers, which have no tables, at addresses that it works out as it runs.
		return Possible
	case w.Graph.IsReachedIndirectly(f):
		return Possible
	}
	return Broken
}

// isSuspect reports whether a step is stale, or a direct call that leads elsewhere. Unlike
// LinkOf, it never scans a whole module, so it suits a stack that is most likely whole.
func (w *Walker) isSuspect(caller, callee *Point) bool {
	if w.IsStale(caller, callee) {
		return true
	}
	if !caller.PC.IsReturn() || len(caller.Calls) != 1 || caller.Calls[0].Kind != cpu.Direct || caller.Module == nil {
		return false
	}
	// After a return to a wild address the link register still holds that of some earlier call.
	if !callee.Code && !w.Arch.CallPushes() {
		return true
	}
	if !mayHaveJumped(caller, callee) {
		return false
	}
	to := w.TargetsOf(caller)[0].Function
	return to != nil && to != w.FunctionOf(callee) && !w.Graph.TailGroup(to).Open && w.LinkOf(caller, callee) == Broken
}

// mayHaveJumped reports whether a call names something other than its callee's
// function, where a table or a symbol says which that is.
func mayHaveJumped(caller, callee *Point) bool {
	return callee.Start != 0 && (caller.Module != callee.Module || caller.Calls[0].Target.Address != callee.Start)
}
