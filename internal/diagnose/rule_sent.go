package diagnose

import (
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/report"
)

var (
	sentByTimer      = Reason{report.KindOther, "it was sent {signal} by a timer that it had set"}
	sentByDescriptor = Reason{report.KindOther, "it was sent {signal} because a descriptor was ready"}
	sentByUnknown    = Reason{report.KindOther, "it was sent {signal} from outside its container, or by the kernel"}
	sentByProcess    = Reason{report.KindOther, "it was sent {signal} by process {number}"}
)

// sentSignal finds a signal that neither an instruction nor a call of the program's raised.
func sentSignal(e *evidence) *Finding {
	var f Finding
	switch sender := e.fault.Sender; {
	case e.fault.Code == snapshot.CodeTimer:
		f.Reason = sentByTimer
	case e.fault.Code == snapshot.CodeIO:
		f.Reason = sentByDescriptor
	case !e.fault.HasCode || e.fault.Code > 0 || e.isRaising():
		return nil
	case sender == 0:
		f.Reason = sentByUnknown
	case sender != e.snapshot.Process && e.snapshot.Process != 0:
		f.Reason, f.Number = sentByProcess, uint64(sender)
	default:
		return nil
	}
	if e.aborted() {
		f.Kind = report.KindAbort
	}
	return &f
}
