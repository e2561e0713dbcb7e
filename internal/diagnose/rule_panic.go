package diagnose

import (
	"fmt"
	"slices"

	"github.com/backtrail/backtrail/internal/diagnose/lastwords"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

var (
	rustPanicked   = Reason{report.KindAbort, "it panicked[ at {where}]" + saying}
	couldNotUnwind = Reason{report.KindAbort, "it panicked, and the panic reached a function that cannot unwind" + saying}
	panickedTwice  = Reason{report.KindAbort, "a destructor panicked while another panic was unwinding" + saying}
	ranOutOfMemory = Reason{report.KindAbort, "it ran out of memory" + saying}
)

// rustPanic finds a panic or a failed allocation that Rust's runtime aborted for. It
// does so with a trap instruction in old releases, and with __fastfail on Windows.
func rustPanic(e *evidence) *Finding {
	if !e.aborted() && !e.trapped() {
		return nil
	}
	frames := e.innermost()
	if e.isInside("std::alloc::rust_oom", "rust_oom", "alloc::alloc::handle_alloc_error") {
		return &Finding{Reason: ranOutOfMemory, Message: e.failedAllocation()}
	}
	found, ok := lastwords.PanicIn(e.snapshot, frames)
	if !ok {
		return e.panicByName()
	}
	// The runtime refuses a panic with one of its own, which says nothing of the first.
	reason, refused := map[string]Reason{
		"panic in a function that cannot unwind": couldNotUnwind,
		"panic in a destructor during cleanup":   panickedTwice,
	}[found.Message]
	if !refused {
		f := &Finding{Reason: rustPanicked, Message: found.Message}
		// Where frames have lines, they tell the place.
		if !slices.ContainsFunc(frames, func(f unwind.Frame) bool { return isAtLine(&f, found) }) {
			f.Where = fmt.Sprintf("%s:%d", names.Base(found.File), found.Line)
		}
		return f
	}
	if first, ok := lastwords.PanicUnwinding(e.snapshot, e.frames); ok && first.Message != "" {
		return &Finding{Reason: reason, Message: first.Message}
	}
	return &Finding{Reason: rustPanicked, Message: found.Message}
}

func isAtLine(frame *unwind.Frame, panicked lastwords.Panic) bool {
	for _, call := range frame.Chain() {
		if call.Line == panicked.Line && names.Base(call.File) == names.Base(panicked.File) {
			return true
		}
	}
	return false
}

// panicByName finds a panic whose hook's frame has been used again, as old releases do for one that began while another was unwinding.
func (e *evidence) panicByName() *Finding {
	if i, _ := e.frameNamed("std::panicking::rust_panic_with_hook"); i >= 0 {
		low, high := e.boundsOf(i + 1)
		return &Finding{Reason: rustPanicked, Message: lastwords.PanicPayloadIn(e.snapshot, low, high)}
	}
	if e.isInside("rust_panic", "__rustc::rust_panic", "core::panicking::panic_fmt", "core::panicking::panic_nounwind_fmt") {
		return rustPanicked.found()
	}
	return nil
}

// failedAllocation returns what the runtime printed, where its frame has kept the size.
func (e *evidence) failedAllocation() string {
	if i, _ := e.frameNamed("std::alloc::rust_oom"); i >= 0 {
		low, high := e.boundsOf(i)
		if size, ok := lastwords.FailedAllocation(e.snapshot, low, high); ok {
			return fmt.Sprintf("memory allocation of %d bytes failed", size)
		}
	}
	return ""
}
