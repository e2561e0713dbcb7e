package diagnose

import (
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/report"
)

var (
	filteredCall      = Reason{report.KindOther, "it made system call {number}, which its seccomp filter forbids"}
	someFilteredCall  = Reason{report.KindOther, "it made a system call that its seccomp filter forbids"}
	dispatchedCall    = Reason{report.KindOther, "it made a system call that it had asked to handle itself"}
	someForbiddenCall = Reason{report.KindOther, "it made a system call that is forbidden, most likely by a seccomp filter"}
)

func forbiddenCall(e *evidence) *Finding {
	switch {
	case !e.took(snapshot.SIGSYS):
		return nil
	case e.fault.Code == snapshot.SysSeccomp && len(e.fault.Parameters) > 0:
		return &Finding{Reason: filteredCall, Number: e.parameter(0)}
	case e.fault.Code == snapshot.SysSeccomp:
		return someFilteredCall.found()
	case e.fault.Code == snapshot.SysUserDispatch:
		return dispatchedCall.found()
	}
	return someForbiddenCall.found()
}
