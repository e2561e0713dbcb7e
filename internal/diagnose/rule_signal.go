package diagnose

import (
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/report"
)

var (
	toldToQuit      = Reason{report.KindOther, "it was told to quit"}
	raisedItself    = Reason{report.KindOther, "it raised the signal itself"}
	sentFromWithin  = Reason{report.KindOther, "it was sent {signal} from within its own process"}
	refusedSilently = Reason{report.KindOther, "it ran an instruction that is not allowed, or the kernel could not enter or leave a signal handler"}
	unexplained     = Reason{report.KindOther, "it got the signal, and nothing shows why"}
)

// bareSignal says what was observed of a fault that no other rule explains.
func bareSignal(e *evidence) *Finding {
	switch {
	case e.isMemoryFault():
		return refusedSilently.found()
	case e.fault.Signal == 0:
		return nil
	case e.fault.Signal == snapshot.SIGQUIT:
		return toldToQuit.found()
	case e.wasSent():
		return e.selfSent(report.KindOther)
	}
	return unexplained.found()
}

// selfSent is the finding for a signal that the process sent to itself.
func (e *evidence) selfSent(kind string) *Finding {
	f := sentFromWithin.found()
	if e.isRaising() {
		f.Reason = raisedItself
	}
	f.Kind = kind
	return f
}
