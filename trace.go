package backtrail

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/trace"
)

// Call is one recorded call.
type Call struct {
	Process, Thread int
	// Depth is 0 for a call with no recorded caller.
	Depth int
	// Callee is where the function is defined, and CallSite where it was called from.
	Callee, CallSite Place
	// Start counts from the beginning of the trace. An imported log has no times.
	Start, Duration time.Duration
	// Ended is "return", "unwound" (by an exception or longjmp), "open" (it never ended)
	// or "inexact" (its exit could not be watched, so Duration may be too long).
	Ended string
}

// Place is a line in a function. What is not known is zero.
type Place struct {
	Function, File string
	Line           int
}

// Calls yields the calls in a trace, thread by thread and in order of entry, in
// constant memory. An error, if any, comes last. Options.Warn hears if the trace is incomplete.
func (r *Reader) Calls(ctx context.Context, path string) iter.Seq2[Call, error] {
	return func(yield func(Call, error) bool) {
		var t *trace.Trace
		err := mapped.Guard(func() (err error) {
			defer r.finder.Hold()()
			t, err = trace.Open(path, r.finder)
			return err
		})
		if err != nil {
			yield(Call{}, err)
			return
		}
		defer t.Close()
		for _, note := range t.Notes() {
			r.warn(note)
		}
		for _, thread := range t.Threads {
			for call, err := range t.Calls(thread, trace.Filter{}) {
				if err = cmp.Or(err, ctx.Err()); err != nil {
					yield(Call{}, err)
					return
				}
				if !yield(newCall(thread, call), nil) {
					return
				}
			}
		}
	}
}

func newCall(thread *trace.Thread, call *trace.Call) Call {
	return Call{
		Process: thread.Process, Thread: thread.ID, Depth: call.Depth,
		Callee:   Place{call.Function.Name, call.Function.File, call.Function.Line},
		CallSite: Place{call.Caller.Function, call.Caller.File, call.Caller.Line},
		Start:    time.Duration(call.Start), Duration: time.Duration(call.Duration), Ended: call.Ended.String(),
	}
}
