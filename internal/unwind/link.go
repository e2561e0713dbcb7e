package unwind

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
)

// link is how well a return address fits the frame below it.
type link int

const (
	// broken means that it follows no call, or one that cannot have led there.
	broken link = iota
	// possible means that the call is through a pointer, or that nothing can be told.
	possible
	// certain means that the call leads to that very function.
	certain
)

type linkKey struct{ caller, callee *site }

// isReturnSite reports whether a call could have left a frame's pc. It is the
// cheap check that every step gets.
func (w *Walker) isReturnSite(at *site) bool {
	return !at.pc.IsReturn() || at.code && (!at.checkable || len(at.calls) > 0)
}

// linkOf grades the step from a frame to its caller.
func (w *Walker) linkOf(caller, callee *site) link {
	switch {
	case !w.isReturnSite(caller):
		return broken
	case w.snapshot.Windows && caller.module == callee.module && callsImport(caller):
		// An import is in another DLL, even if the dump does not say where.
		return broken
	case !caller.pc.IsReturn() || caller.module == nil || callee.stub:
		return possible
	case !caller.checkable && caller.module != callee.module:
		// The call cannot be read, but from another module it went through a pointer.
		return w.leadsTo(target{}, callee)
	case !caller.checkable:
		return possible
	case caller == callee && callsImport(caller) && w.targetsOf(caller)[0].function == nil:
		// A library that saves its return address makes a copy that would pass for recursion.
		return broken
	}
	key := linkKey{caller, callee}
	best, ok := w.links[key]
	if !ok {
		for _, to := range w.targetsOf(caller) {
			best = max(best, w.leadsTo(to, callee))
		}
		w.links[key] = best
	}
	return best
}

// leadsTo grades the claim that a call to a target is now running at a site.
func (w *Walker) leadsTo(to target, callee *site) link {
	f := w.functionOf(callee)
	if to.function != nil {
		// Bounds that come from the instructions may overlap, where assembly has several entries.
		if to.function == f || to.function.holds(callee.pc.Lookup()) || f != nil && f.holds(to.address) || slices.Contains(w.familyOf(to.function).members, f) {
			return certain
		}
		if to.imported && callee.module != nil && module.IsLoader(callee.module.Path) {
			// It may be binding that very import, whose slot is filled before it is done.
			return possible
		}
		// Code whose bounds are unknown may be a part of any function, but not of one in another module.
		boundsUnknown := f == nil && callee.checkable && slices.ContainsFunc(w.familyOf(to.function).members, func(member *function) bool {
			return member.module == callee.module
		})
		if !w.familyOf(to.function).open && !boundsUnknown {
			return broken
		}
	}
	switch {
	case f == nil, to.function == nil && to.address != 0 && w.snapshot.ModuleAt(to.address) == f.module:
		return possible
	case w.hasGeneratedCode && callee.method != CFI:
		// A JIT compiler calls its helpers, which have no tables, at addresses that it works out as it runs.
		return possible
	case w.isReachedIndirectly(f):
		return possible
	}
	return broken
}

// isSuspect reports whether a step is a direct call that leads elsewhere. Unlike
// linkOf, it never scans a whole module, so it suits a stack that is most likely whole.
func (w *Walker) isSuspect(caller, callee *site) bool {
	if !caller.pc.IsReturn() || len(caller.calls) != 1 || caller.calls[0].Kind != cpu.Direct || caller.module == nil || !mayHaveJumped(caller, callee) {
		return false
	}
	to := w.targetsOf(caller)[0].function
	return to != nil && to != w.functionOf(callee) && !w.familyOf(to).open && w.linkOf(caller, callee) == broken
}

// mayHaveJumped reports whether a call names something other than its callee's
// function, where a table or a symbol says which that is.
func mayHaveJumped(caller, callee *site) bool {
	return callee.start != 0 && (caller.module != callee.module || caller.calls[0].Target.Address != callee.start)
}

// isRefuted reports whether a broken link is past excuse. Hand-written code falls
// through into the next function, and changes return addresses to jump. above is
// the link from the caller to its own.
func (w *Walker) isRefuted(caller, callee *site, above link) bool {
	const padding = 64
	f := w.functionOf(callee)
	if f == nil {
		return true
	}
	for _, to := range w.targetsOf(caller) {
		if to.function == nil {
			continue
		}
		for _, member := range w.familyOf(to.function).members {
			if member.module == f.module && member.Start < f.Start && f.Start <= member.End+padding && w.fallsThrough(member) {
				return false
			}
		}
	}
	// Without symbols or tables, such code may have been taken for a part of its neighbour.
	return above != certain && !w.isReachedIndirectly(f) || callee.start != 0 && w.callsDirectly(w.functionOf(caller), f)
}

// fallsThrough reports whether control can run off the end of a function.
func (w *Walker) fallsThrough(f *function) bool {
	var last cpu.Instruction
	for at, ok := f.Start, true; at < f.End && ok; at = last.End() {
		if last, ok = w.arch.Decode(f.module.Image().Bytes(at), f.at(at)); !ok {
			return true
		}
	}
	return last.Flow == cpu.Next || last.Flow == cpu.Syscall
}

func (w *Walker) callsDirectly(caller, callee *function) bool {
	return caller != nil && slices.ContainsFunc(caller.calls(), func(call cpu.Call) bool {
		return w.targetOf(caller.module, call).function == callee
	})
}
