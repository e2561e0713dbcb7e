package record

import (
	"errors"
	"fmt"
	"strings"

	"github.com/backtrail/backtrail/internal/trace"
)

// whyNothing says why no call was recorded, and what to do about it.
func (r *Recorder) whyNothing() string {
	const rebuild, link = "compile it with -finstrument-functions (and -g, for lines)",
		"build it with -finstrument-functions and the backtrail.c that `backtrail runtime DIR` writes"
	name, p := r.options.Program, r.program
	refusal, planned := r.patcher.refusalOf(p.path), r.patcher.planned()
	switch {
	case p.isGo:
		return name + " is written in Go, which cannot be patched; use Go's own runtime/trace or pprof"
	case p.definesHooks && !p.static:
		return name + " was built without -finstrument-functions, or has hooks of its own; `backtrail trace import` reads what those print"
	case p.static:
		return name + " is static; link it dynamically, or " + link
	case p.musl && !p.importsHooks:
		return name + " uses musl, and only a program that uses glibc can be patched; " + link
	case r.preloadFor(p).err != nil:
		return r.preloadFor(p).err.Error()
	case refusal != nil && !errors.Is(refusal, errNoSymbols):
		return fmt.Sprintf("%s cannot be patched, as it %v; %s", name, refusal, rebuild)
	case len(r.audit.gaps) > 0:
		return trace.WhyIncomplete("", r.audit.gaps)
	case len(planned) > 0:
		return planned[0].describe() + ", and no patched function ran"
	case p.importsHooks:
		return name + " was built with -finstrument-functions, but none of those functions ran, or it is set-uid"
	case p.patching() == nil:
		return name + " is not for x86-64 or AArch64, so it cannot be patched; " + rebuild
	case r.selection.only != nil && !r.selection.matched.Load():
		return r.noMatch()
	case refusal != nil:
		return name + " is stripped; install its debug file or give its folder with --symbols, choose among what it exports with --only, or " + rebuild
	case !r.selection.isEmpty():
		return "--exclude left no function"
	}
	return name + " ran no program that has symbols or was compiled with -finstrument-functions"
}

func (r *Recorder) noMatch() string {
	return "no function matches --only " + strings.Join(r.options.Only, " or ")
}
