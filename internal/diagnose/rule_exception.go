package diagnose

import (
	"cmp"
	"fmt"

	"github.com/backtrail/backtrail/report"
)

// The exception codes that other rules look for.
const (
	exceptionAccessViolation = 0xc0000005
	exceptionGuardPage       = 0x80000001
	exceptionInPageError     = 0xc0000006
	exceptionStackOverflow   = 0xc00000fd
	exceptionFastFail        = 0xc0000409
	exceptionIllegal         = 0xc000001d
	exceptionBreakpoint      = 0x80000003
	exceptionStep            = 0x80000004
	exceptionWOW64Breakpoint = 0x4000001f
	exceptionWOW64Step       = 0x4000001e
	exceptionAbort           = 0x40000015
	exceptionMSVC            = 0xe06d7363
	exceptionGCC             = 0x20474343
)

// windowsException says what an exception's code means by itself.
func windowsException(e *evidence) *Finding {
	reason := e.exception().reason
	if e.fault.Exception == 0 || reason == (Reason{}) {
		return nil
	}
	f := e.statedUse().finding(reason)
	if e.fault.Exception == exceptionGuardPage {
		return e.blame(f)
	}
	return f
}

// exception is a code's name, and its reason unless that is left to another rule.
type exception struct {
	name   string
	reason Reason
}

func (e *evidence) exception() exception {
	unknown := exception{fmt.Sprintf("%#08x", e.fault.Exception), Reason{report.KindOther, "it raised an exception that nothing handled"}}
	return cmp.Or(map[uint32]exception{
		exceptionAccessViolation: {name: "EXCEPTION_ACCESS_VIOLATION"},
		exceptionInPageError:     {"EXCEPTION_IN_PAGE_ERROR", Reason{report.KindBadAccess, "it touched a mapped file whose contents could not be read"}},
		exceptionStackOverflow:   {name: "EXCEPTION_STACK_OVERFLOW"},
		exceptionFastFail:        {name: "STATUS_STACK_BUFFER_OVERRUN"},
		exceptionIllegal:         {name: "EXCEPTION_ILLEGAL_INSTRUCTION"},
		exceptionAbort:           {name: "STATUS_FATAL_APP_EXIT"},
		exceptionMSVC:            {name: "MSVC_CPP_EXCEPTION"},
		exceptionGCC:             {name: "STATUS_GCC_THROW"},

		exceptionWOW64Breakpoint: {"STATUS_WX86_BREAKPOINT", hitBreakpoint},
		exceptionGuardPage:       {"EXCEPTION_GUARD_PAGE", Reason{report.KindBadAccess, "it touched a guard page" + throughPointer}},
		0x80000002:               {"EXCEPTION_DATATYPE_MISALIGNMENT", Reason{report.KindBadAccess, "it touched an address that is not aligned as the instruction needs"}},
		exceptionBreakpoint:      {"EXCEPTION_BREAKPOINT", hitBreakpoint},
		exceptionStep:            {"EXCEPTION_SINGLE_STEP", stepped},
		0xc0000008:               {"EXCEPTION_INVALID_HANDLE", Reason{report.KindOther, "it used a handle that is closed or not valid"}},
		0xc000000d:               {"STATUS_INVALID_PARAMETER", Reason{report.KindAbort, "it passed an invalid parameter to the C library or to Windows"}},
		0xc0000017:               {"STATUS_NO_MEMORY", Reason{report.KindOther, "it ran out of memory"}},
		0xc0000025:               {"EXCEPTION_NONCONTINUABLE_EXCEPTION", Reason{report.KindOther, "it tried to go on after an exception that does not allow that"}},
		0xc0000026:               {"EXCEPTION_INVALID_DISPOSITION", Reason{report.KindOther, "it had an exception handler that gave an invalid answer"}},
		0xc0000028:               {"STATUS_BAD_STACK", Reason{report.KindOther, "it unwound for an exception, and met a stack that is not valid"}},
		0xc000008c:               {"EXCEPTION_ARRAY_BOUNDS_EXCEEDED", Reason{report.KindBadAccess, "it indexed past the bounds of an array"}},
		0xc000008d:               {"EXCEPTION_FLT_DENORMAL_OPERAND", Reason{report.KindArithmetic, "it used a denormal floating-point number"}},
		0xc000008e:               {"EXCEPTION_FLT_DIVIDE_BY_ZERO", floatDivision},
		0xc000008f:               {"EXCEPTION_FLT_INEXACT_RESULT", floatInexact},
		0xc0000090:               {"EXCEPTION_FLT_INVALID_OPERATION", floatInvalid},
		0xc0000091:               {"EXCEPTION_FLT_OVERFLOW", floatOverflow},
		0xc0000092:               {"EXCEPTION_FLT_STACK_CHECK", Reason{report.KindArithmetic, "it overran the floating-point register stack"}},
		0xc0000093:               {"EXCEPTION_FLT_UNDERFLOW", floatUnderflow},
		0xc0000094:               {"EXCEPTION_INT_DIVIDE_BY_ZERO", integerDivision},
		0xc0000095:               {"EXCEPTION_INT_OVERFLOW", Reason{report.KindArithmetic, "it overflowed an integer, as dividing the most negative one by -1 does"}},
		0xc0000096:               {"EXCEPTION_PRIV_INSTRUCTION", privileged},
		0xc0000135:               {"STATUS_DLL_NOT_FOUND", Reason{report.KindOther, "it needs a DLL that was not found"}},
		0xc0000139:               {"STATUS_ENTRYPOINT_NOT_FOUND", Reason{report.KindOther, "it needs a function that its DLL does not export"}},
		0xc0000142:               {"STATUS_DLL_INIT_FAILED", Reason{report.KindOther, "it loaded a DLL that failed to start"}},
		0xc0000194:               {"EXCEPTION_POSSIBLE_DEADLOCK", Reason{report.KindOther, "it waited too long for a critical section"}},
		0xc00002b4:               {"STATUS_FLOAT_MULTIPLE_FAULTS", Reason{report.KindArithmetic, "it did a floating-point operation that faulted"}},
		0xc00002b5:               {"STATUS_FLOAT_MULTIPLE_TRAPS", Reason{report.KindArithmetic, "it did a floating-point operation that trapped"}},
		0xc0000374:               {"STATUS_HEAP_CORRUPTION", heapMisused},
		0xc0000417:               {"STATUS_INVALID_CRUNTIME_PARAMETER", invalidParameter},
		0xc000041d:               {"STATUS_FATAL_USER_CALLBACK_EXCEPTION", Reason{report.KindOther, "it let an exception escape from a callback"}},
		0xc0000420:               {"STATUS_ASSERTION_FAILURE", Reason{report.KindAssertion, "it failed an assertion"}},
		0xc0000602:               {"STATUS_FAIL_FAST_EXCEPTION", Reason{report.KindAbort, "it ended itself with RaiseFailFastException"}},
		0xc06d007e:               {"DELAY_LOAD_MODULE_NOT_FOUND", Reason{report.KindOther, "it called into a delay-loaded DLL that was not found"}},
		0xc06d007f:               {"DELAY_LOAD_PROCEDURE_NOT_FOUND", Reason{report.KindOther, "it called a function that a delay-loaded DLL does not export"}},
		0xe0434352:               {"CLR_EXCEPTION", Reason{report.KindUncaughtException, "it threw a .NET exception that nothing caught"}},
	}[e.fault.Exception], unknown)
}
