package diagnose

import (
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/report"
)

var (
	integerDivision  = Reason{report.KindArithmetic, "it divided an integer by zero"}
	integerOverflow  = Reason{report.KindArithmetic, "it overflowed an integer"}
	quotientOverflow = Reason{report.KindArithmetic, "it divided the most negative integer by -1, or by zero"}
	floatDivision    = Reason{report.KindArithmetic, "it divided a floating-point number by zero"}
	floatOverflow    = Reason{report.KindArithmetic, "it overflowed a floating-point number"}
	floatUnderflow   = Reason{report.KindArithmetic, "it underflowed a floating-point number"}
	floatInexact     = Reason{report.KindArithmetic, "it got an inexact floating-point result"}
	floatInvalid     = Reason{report.KindArithmetic, "it did an invalid floating-point operation"}
	raisedSIGFPE     = Reason{report.KindArithmetic, "it raised SIGFPE, as a division by zero does on some CPUs"}
	someArithmetic   = Reason{report.KindArithmetic, "it did an arithmetic operation that trapped"}
)

func arithmetic(e *evidence) *Finding {
	if e.fault.Signal != snapshot.SIGFPE {
		return nil
	}
	reason, stated := map[int]Reason{
		snapshot.FPEIntOvf: integerOverflow, snapshot.FPEFltDiv: floatDivision, snapshot.FPEFltOvf: floatOverflow,
		snapshot.FPEFltUnd: floatUnderflow, snapshot.FPEFltRes: floatInexact, snapshot.FPEFltInv: floatInvalid,
	}[e.fault.Code]
	switch mayOverflow := e.snapshot.Arch.Faults.QuotientMayOverflow; {
	case stated:
		return reason.found()
	case e.isInside("__aeabi_idiv0", "__aeabi_ldiv0", "__div0", ".divsi3_skip_div0_test"):
		// With no instruction to divide, libgcc raises the signal.
	case e.wasSent():
		return raisedSIGFPE.found()
	case e.fault.Code > snapshot.FPEIntDiv:
		return someArithmetic.found()
	case mayOverflow != nil && mayOverflow(e.registers()):
		return quotientOverflow.found()
	}
	return integerDivision.found()
}
