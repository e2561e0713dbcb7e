package unwind

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/origin"
	"github.com/backtrail/backtrail/internal/system"
)

// IsStale reports whether a return address cannot have been left by the library that is now around it. When one
// is unloaded in the middle of a call, the next that is loaded takes its place, and may have a call just there by chance.
func (w *Walker) IsStale(caller, callee *Point) bool {
	if m := caller.Module; m == callee.Module || m == nil || m.Main || len(caller.Calls) == 0 {
		return false
	}
	key := linkKey{caller, callee}
	stale, ok := w.stale[key]
	if !ok {
		stale = w.mayBeReplacement(caller, callee) && (w.followsNoInstruction(caller) || w.callsElsewhere(caller, callee))
		w.stale[key] = stale
	}
	return stale
}

// mayBeReplacement leaves out the libraries that stay loaded, and the code that runs between a call and its target.
func (w *Walker) mayBeReplacement(caller, callee *Point) bool {
	return w.Snapshot.System == system.Linux && caller.Method == CFI && !origin.IsRuntime(caller.Module.Path) &&
		callee.Module != nil && callee.Start != 0 && !callee.stub && !callee.Trampoline && !module.IsLoader(callee.Module.Path)
}

// followsNoInstruction reports whether the bytes that read as a call are only the ends of other instructions.
func (w *Walker) followsNoInstruction(at *Point) bool {
	if w.Arch.Set(cpu.Standard).Alignment > 1 {
		return false
	}
	f := w.FunctionOf(at)
	return f != nil && !slices.ContainsFunc(f.Branches(), func(call cpu.Call) bool { return call.Return == at.Calls[0].Return })
}

// callsElsewhere reports whether a direct call cannot have led to a point, or has never been made.
func (w *Walker) callsElsewhere(caller, callee *Point) bool {
	if len(caller.Calls) > 1 {
		return false
	}
	to := w.TargetsOf(caller)[0]
	if to.Imported && to.Address == 0 {
		// Its first call would have bound the import, unless LD_BIND_NOT or an auditor prevents that.
		name, named := caller.Module.Image().Import(caller.Calls[0].Target.Address)
		return named && !callee.Module.Image().Defines(name)
	}
	// A function that was patched in memory starts with a jump that its file lacks.
	return !w.Graph.MayLeadAnywhere(to) && w.LeadsTo(to, callee) == Broken && w.Snapshot.InstructionAt(to.Function.Entry()).Flow != cpu.Jumps
}
