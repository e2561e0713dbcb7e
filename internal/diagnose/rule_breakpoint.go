package diagnose

import (
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/report"
)

var (
	hitBreakpoint = Reason{report.KindBreakpoint, "it hit a breakpoint or a trap"}
	// x86 reports its int1 instruction as a step.
	stepped       = Reason{report.KindBreakpoint, "it was single-stepped, or hit a debug trap"}
	hitWatchpoint = Reason{report.KindBreakpoint, "it hit a hardware breakpoint or watchpoint"}
	sentByCounter = Reason{report.KindOther, "it was sent {signal} by a performance counter"}
)

func breakpoint(e *evidence) *Finding {
	switch {
	case e.fault.Signal != snapshot.SIGTRAP:
		return nil
	case e.wasSent():
		return e.selfSent(report.KindBreakpoint)
	case e.fault.Code == snapshot.TrapTrace:
		return stepped.found()
	case e.fault.Code == snapshot.TrapHWBkpt:
		return hitWatchpoint.found()
	case e.fault.Code == snapshot.TrapPerf:
		return sentByCounter.found()
	}
	return hitBreakpoint.found()
}
