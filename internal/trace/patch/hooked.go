package patch

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
)

// A function whose calls are not recorded by probes may still have some: for its library calls, and, if it has hooks, for its values.

// dropOwnProbes leaves such a function those that it needs.
func (f *function) dropOwnProbes() {
	callsLibraries := slices.ContainsFunc(f.probes, func(p placedProbe) bool { return p.hook == libraryHook || p.hook == returnedHook })
	f.probes = slices.DeleteFunc(f.probes, func(p placedProbe) bool {
		switch p.hook {
		case enterHook:
			return f.data == nil
		case exitHook, tailHook:
			return f.data == nil || f.instructions[p.instruction].Flow != cpu.Returns
		case resumeHook:
			return !callsLibraries
		}
		return false
	})
	if f.data != nil {
		f.probes[0].hook = argumentsHook
	}
}

// knownToHooks returns the address by which the function's hooks name it. A clone's give that of its original.
func (f *function) knownToHooks() uint64 {
	if own := f.own(); len(own.names) > 0 {
		original, suffix, _ := strings.Cut(own.names[0], ".")
		if named := f.image.Symbols().Named(original); suffix != "" && !strings.Contains(suffix, "part") && len(named) == 1 {
			return named[0].Address
		}
	}
	return f.own().Address
}
