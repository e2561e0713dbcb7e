package diagnose

import "github.com/backtrail/backtrail/report"

var timedOut = Reason{report.KindTimeout, "it was still running when its time ran out"}

func timeout(e *evidence) *Finding {
	if !e.fault.Timeout {
		return nil
	}
	return timedOut.found()
}
