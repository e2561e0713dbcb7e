package diagnose

import (
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/report"
)

var (
	fileTooLarge  = Reason{report.KindOther, "it wrote a file past its limit on file size"}
	outOfCPULimit = Reason{report.KindOther, "it used up its limit of processor time"}
)

func resourceLimit(e *evidence) *Finding {
	switch {
	case e.fault.Signal == snapshot.SIGXFSZ && e.fault.Code >= 0 && !e.isRaising():
		// The kernel sends this one as if the process had.
		return fileTooLarge.found()
	case e.is(snapshot.SIGXCPU, snapshot.CodeKernel):
		return outOfCPULimit.found()
	}
	return nil
}
