package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/explain"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// signatureDepth is how many functions tell one crash from another.
const signatureDepth = 5

// runtimeLibraries start the names of the libraries that deliver a crash, but are rarely its cause.
var runtimeLibraries = []string{
	"libc.", "libc-", "libuclibc", "ld-", "libpthread", "libgcc_s", "libstdc++", "libc++", "libasan", "libubsan", snapshot.VDSO,
	"ntdll.", "kernel32.", "kernelbase.", "ucrtbase", "msvcrt.", "vcruntime", "msvcp",
}

// runtimeFunctions start the names of the same code, where it is linked into the program.
var runtimeFunctions = []string{
	"__", "_start", "_Unwind_", "std::terminate", "std::rethrow_exception", "core::panicking", "std::panicking",
	"std::sys::", "std::process::abort", "std::rt::", "panic_abort::", "rust_panic", "rust_begin_unwind", "malloc_printerr", "_int_",
}

// Signature names a snapshot's crash by its kind and its innermost functions. It holds
// no address or line, so it is the same wherever the program was loaded, and after a rebuild.
func Signature(s *snapshot.Snapshot) string {
	stack := unwind.New(s).Walk(s.Threads[0])
	kind, frames := "no-crash", stack.Frames
	if s.Fault != nil && !explain.IsPause(s, &stack) {
		cause := explain.Crash(s, &stack)
		overflow := explain.NewInspector(s, explain.Options{}).FindOverflow(&stack, cause)
		if overflow != nil && overflow.Explains(&stack, cause) {
			// How many callers were destroyed depends on the input.
			return fmt.Sprintf("%s: %s in %s", module.BaseName(s.Program), explain.StackSmash, cmp.Or(overflow.Function, "??"))
		}
		kind, frames = string(cause.Kind), frames[cause.Frame:]
	}
	return fmt.Sprintf("%s: %s in %s", module.BaseName(s.Program), kind, strings.Join(telltales(frames, kind), " < "))
}

func telltales(frames []unwind.Frame, kind string) []string {
	recursion := slices.IndexFunc(frames, func(f unwind.Frame) bool { return f.Cycle.Times > 0 })
	if recursion >= 0 && kind == string(explain.StackOverflow) {
		// Which function of the cycle ran out of stack is chance.
		names := ownFunctions(frames[recursion:][:frames[recursion].Cycle.Frames], len(frames))
		slices.Sort(names)
		return slices.Compact(names)
	}
	if names := ownFunctions(frames, signatureDepth); len(names) > 0 {
		return names
	}
	return []string{"??"}
}

// ownFunctions names the first frames that are not a runtime's. One that has no name goes by its offset.
func ownFunctions(frames []unwind.Frame, most int) []string {
	startsWithAny := func(name string, starts []string) bool {
		return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(name, start) })
	}
	var names []string
	for i := 0; i < len(frames) && len(names) < most; i++ {
		frame := &frames[i]
		if frame.Module == nil || startsWithAny(strings.ToLower(module.BaseName(frame.Module.Path)), runtimeLibraries) {
			continue
		}
		chain := frame.Chain()
		if len(chain) == 0 {
			names = append(names, fmt.Sprintf("%s+%#x", module.BaseName(frame.Module.Path), frame.PC.Address()-frame.Module.Bias))
		}
		for _, call := range chain {
			if name := call.Function; !startsWithAny(name, runtimeFunctions) && name != "raise" && name != "abort" {
				names = append(names, name)
			}
		}
		if names = slices.Compact(names); slices.Contains(names, "main") {
			break
		}
	}
	return names[:min(len(names), most)]
}
