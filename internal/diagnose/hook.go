package diagnose

import (
	"slices"

	"github.com/backtrail/backtrail/internal/origin"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/unwind"
)

// The functions that call what a program has given to std::set_terminate, and to Rust's set_hook.
var (
	terminators = []string{"std::terminate", "std::__terminate", "__cxa_throw"}
	hookCallers = []string{"std::panicking::rust_panic_with_hook", "std::panicking::panic_with_hook"}
)

// pastHook makes a rule blame the code that threw or panicked, where it was the program's own hook that then aborted.
func pastHook(try rule, callers []string) rule {
	return func(e *evidence) *Finding {
		f := try(e)
		if f == nil {
			return nil
		}
		frames := e.innermost()
		caller := slices.IndexFunc(frames, func(frame unwind.Frame) bool { return hasAny(frame.Names(), callers...) })
		if caller > 0 && slices.ContainsFunc(frames[:caller], e.isOwn) {
			f.Frame = caller
		}
		return f
	}
}

func (e *evidence) isOwn(frame unwind.Frame) bool {
	return slices.ContainsFunc(frame.Chain(), func(call symbol.Frame) bool { return e.snapshot.OriginOf(frame.Module, call) == origin.Own })
}
