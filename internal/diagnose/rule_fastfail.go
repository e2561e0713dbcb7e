package diagnose

import (
	"cmp"

	"github.com/backtrail/backtrail/report"
)

// fastFailAbort is the code with which the C library's abort calls __fastfail.
const fastFailAbort = 7

var (
	cookieFailed = Reason{report.KindStackSmash, "it overran a buffer on the stack, and the /GS check noticed"}
	failedFast   = Reason{report.KindAbort, "it ended itself with __fastfail({number})"}
)

// fastFail explains __fastfail by its code, one of the FAST_FAIL_ constants of winnt.h.
// Whatever the code, Windows names the exception after the first of them.
func fastFail(e *evidence) *Finding {
	if e.fault.Exception != exceptionFastFail {
		return nil
	}
	reason := map[uint64]Reason{
		0:  cookieFailed,
		1:  {report.KindBadJump, "it used an object whose virtual table is damaged"},
		2:  cookieFailed,
		3:  {report.KindHeapCorruption, "it corrupted a linked list, and the list's own check noticed"},
		5:  invalidParameter,
		8:  {report.KindStackSmash, "it indexed past the end of a buffer on the stack, and the /GS check noticed"},
		10: {report.KindBadJump, "it called through a pointer that Control Flow Guard does not allow"},
		14: {report.KindAbort, "it let a reference count become invalid"},
		50: heapMisused,
		57: shadowMismatch,
	}[e.parameter(0)]
	return &Finding{Reason: cmp.Or(reason, failedFast), Number: e.parameter(0)}
}
