package diagnose

import (
	"slices"

	"github.com/backtrail/backtrail/internal/recovery"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/system"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

var (
	thrownEarlier = Reason{wording: "The exception was first thrown elsewhere: `backtrail run --throws` shows where."}
	throwUnknown  = Reason{wording: "Where the exception was first thrown is not on record: " +
		"its C++ runtime has no symbols, or exceptions at hundreds of other addresses have come since."}
)

// Raised is the stack of a thread as it threw or panicked.
type Raised struct {
	Throw *snapshot.Throw
	// Then is the process as it was.
	Then *snapshot.Snapshot
	unwind.Stack
}

func raisedBy(s *snapshot.Snapshot, t *snapshot.Throw) *Raised {
	then := s.At(t)
	return &Raised{t, then, recovery.NewWalker(then).Walk(then.Threads[0])}
}

// findFirstThrow gives a cause the stack where its exception began, or notes why there is none.
func (e *evidence) findFirstThrow(cause *Finding) {
	s := e.snapshot
	if cause.Reason == couldNotUnwind || cause.Reason == panickedTwice {
		cause.FirstThrow = e.lastPanicSaying(cause.Message)
	}
	if cause.Thrown == 0 || s.System != system.Linux {
		return
	}
	i := slices.IndexFunc(s.Throws, func(t *snapshot.Throw) bool { return !t.IsPanic() && t.Object == cause.Thrown })
	switch {
	case i >= 0 && e.isOfSameRuntime(s.Throws[i]):
		cause.FirstThrow = raisedBy(s, s.Throws[i])
	case e.isInside("__cxa_throw") || cause.Kind != report.KindUncaughtException:
	case s.RecordsThrows:
		e.notes = append(e.notes, *throwUnknown.found())
	case e.hasNames():
		e.notes = append(e.notes, *thrownEarlier.found())
	}
}

// lastPanicSaying returns the crashed thread's last panic, if that has some message.
func (e *evidence) lastPanicSaying(message string) *Raised {
	s := e.snapshot
	i := slices.IndexFunc(s.Throws, func(t *snapshot.Throw) bool {
		return t.IsPanic() && s.RegionAt(t.Registers.Value(s.Arch.SP)) == s.RegionAt(e.sp())
	})
	if i < 0 || s.Throws[i].Message != message {
		return nil
	}
	return raisedBy(s, s.Throws[i])
}

// isOfSameRuntime guards against a second runtime in the process, which is not hooked
// and has used the address again. An exception points to its own runtime's code for freeing it.
func (e *evidence) isOfSameRuntime(t *snapshot.Throw) bool {
	const classSize = 8
	s, layout := e.snapshot, e.snapshot.Convention().Exception
	cleanup := e.word(t.Object-layout.Object+layout.Unwind+classSize, 0)
	return s.ModuleAt(cleanup) == s.ModuleAt(t.Registers.Value(s.Arch.PC))
}
