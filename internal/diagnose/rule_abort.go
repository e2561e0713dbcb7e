package diagnose

import "github.com/backtrail/backtrail/report"

var (
	nilPanic      = Reason{report.KindNullDereference, "it went through a nil pointer, and panicked"}
	panicked      = Reason{report.KindAbort, "it panicked, and aborted"}
	calledAbort   = Reason{report.KindAbort, "it called abort"}
	raisedSIGABRT = Reason{report.KindAbort, "it raised SIGABRT, as abort does"}
)

// abort tells an abort by who called it.
func abort(e *evidence) *Finding {
	switch {
	case !e.aborted():
		return nil
	case e.isInside("runtime.panicmem"):
		// Go's own fault is lost if the goroutine has since moved to another thread or stack.
		return nilPanic.found()
	case e.isInside("runtime.fatalpanic"):
		return panicked.found()
	case e.isInside("abort") || e.fault.Exception != 0:
		return calledAbort.found()
	case !e.hasNames():
		return raisedSIGABRT.found()
	}
	return e.selfSent(report.KindAbort)
}
