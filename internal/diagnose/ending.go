package diagnose

import (
	"fmt"
	"slices"

	"github.com/backtrail/backtrail/internal/recovery"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// Prove takes a process whose Fault has only an Ending, and the Earlier faults that its first thread handled.
// It returns the snapshot to report if one of those, or a panic, brought that ending about. Otherwise it returns nil.
func Prove(s *snapshot.Snapshot) *snapshot.Snapshot {
	if s.Fault.Earlier != nil {
		e := newEvidence(s, []unwind.Stack{recovery.NewWalker(s).Walk(s.Threads[0])})
		if first := e.firstStillOnStack(); first != nil && e.isHandling(first) {
			s.Fault.Signal = first.fault.Signal
			return s
		}
	}
	return atFatalPanic(s)
}

// isHandling reports whether the thread is in the handler of a fault that is still on its stack. Go's handler
// returns at once, and the fault stays there while a deferred function that has recovered from it goes on.
func (e *evidence) isHandling(first *evidence) bool {
	above := e.frames[:len(e.frames)-len(first.frames)]
	return first.frames[0].FoundBy == unwind.Signal && above[len(above)-1].Function() != "runtime.sigpanic" ||
		slices.ContainsFunc(above, func(f unwind.Frame) bool { return hasAny(f.Names(), "runtime.fatalpanic", "runtime.fatalthrow") })
}

// sequel says what followed the signal of a fault, given the process's last.
func sequel(last snapshot.Fault, signal int) string {
	switch ending := last.Ending; {
	case last.Signal == snapshot.SIGABRT && signal != last.Signal:
		return ", and its handler then aborted"
	case ending.Panic != nil:
	case ending.Kind == snapshot.Exited:
		return fmt.Sprintf(", and its handler then exited with status %d", ending.Number)
	case ending.Kind == snapshot.Killed:
		return fmt.Sprintf(", and signal %d then killed it in its handler", ending.Number)
	case ending.Kind == snapshot.Hung:
		return ", and its handler has not returned"
	}
	return ""
}
