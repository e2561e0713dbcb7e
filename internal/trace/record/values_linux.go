package record

import (
	"slices"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/trace/patch"
	"github.com/backtrail/backtrail/internal/trace/values"
)

// arguments is --args. It is safe for concurrent use.
type arguments struct {
	// pattern is nil if no values are wanted.
	pattern *names.Pattern

	mu sync.Mutex
	// layouts are in the trace up to written.
	layouts values.Layouts
	written int
	// matched is set once the pattern has, and described once debug info has such a function.
	matched, described bool
}

// steps returns what the runtime needs to record a function's values, or nil.
func (a *arguments) steps(plans *valuePlans, f patch.Function) []byte {
	if !a.wants(f.Names...) {
		return nil
	}
	return a.note(plans.of(f.Address))
}

// stepsOfCall is steps for a call into a library.
func (a *arguments) stepsOfCall(image *module.Image, caller uint64, linkage string) []byte {
	if !a.wants(linkage) {
		return nil
	}
	return a.note(values.PlanCall(image, caller, linkage))
}

func (a *arguments) note(plan values.Plan) []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.matched, a.described = true, a.described || plan != nil
	return a.layouts.Steps(plan)
}

func (a *arguments) wants(linkage ...string) bool {
	return a.pattern != nil && slices.ContainsFunc(linkage, func(name string) bool { return a.pattern.Match(symbol.Demangle(name)) })
}

// writeNew defines the layouts that the trace lacks.
func (a *arguments) writeNew(w *tracefile.Writer) { a.written = a.writeFrom(a.written, w) }

// writeFrom defines the layouts after the first few, and returns how many there are.
func (a *arguments) writeFrom(first int, w *tracefile.Writer) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, layout := range a.layouts.All[first:] {
		w.Layout(layout)
	}
	return len(a.layouts.All)
}

// whyNoValues says why --args or --libcalls has had no effect, or less than it should.
func (r *Recorder) whyNoValues() []string {
	var flags []string
	if r.arguments.pattern != nil {
		flags = append(flags, "--args")
	}
	if r.options.Libcalls {
		flags = append(flags, "--libcalls")
	}
	ignored, a, p := strings.Join(flags, " and ")+" had no effect: ", r.arguments, r.program
	switch refusal := r.patcher.refusalOf(p.path); {
	case a.described && r.arena.couldNotRead.Load() != 0:
		return []string{"some strings and referenced values were left out: they cannot be read safely in a program that has threads, and is in a seccomp sandbox or an emulator"}
	case flags == nil, a.described:
	case p.static || p.musl || p.definesHooks || p.importsHooks && p.patching() == nil:
		return []string{ignored + "the program must be for x86-64 or AArch64, be linked dynamically with glibc, and not link the runtime"}
	case p.importsHooks && refusal != nil:
		return []string{ignored + r.options.Program + " " + refusal.Error()}
	case a.matched:
		return []string{"no arguments were recorded: the functions that match --args have no debug info; build with -g"}
	case a.pattern != nil:
		return []string{"no arguments were recorded: no recorded function matches --args " + strings.Join(r.options.Args, " or ")}
	}
	return nil
}
