package explain

import (
	"fmt"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// The exception codes that need more than a table to explain.
const (
	exceptionAccessViolation = 0xc0000005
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

// exception is what a Windows exception code means by itself.
type exception struct {
	name    string
	kind    Kind
	summary string
}

const (
	breakpointSummary = "it hit a breakpoint or a trap"
	stepSummary       = "it was single-stepped, or hit a debug trap"
	privilegedSummary = "it ran an instruction that only the kernel may run"
	shadowSummary     = "it returned to an address other than the one on its shadow stack"
	landingSummary    = "it jumped through a pointer to code that is not marked as a target for one"
	parameterSummary  = "it passed an invalid parameter to the C library"
)

func exceptionOf(code uint32) (exception, bool) {
	e, ok := map[uint32]exception{
		exceptionAccessViolation: {name: "EXCEPTION_ACCESS_VIOLATION"},
		exceptionInPageError:     {"EXCEPTION_IN_PAGE_ERROR", BadAccess, "it touched a mapped file whose contents could not be read"},
		exceptionStackOverflow:   {name: "EXCEPTION_STACK_OVERFLOW"},
		exceptionFastFail:        {name: "STATUS_STACK_BUFFER_OVERRUN"},
		exceptionIllegal:         {name: "EXCEPTION_ILLEGAL_INSTRUCTION"},
		exceptionAbort:           {name: "STATUS_FATAL_APP_EXIT"},
		exceptionMSVC:            {name: "MSVC_CPP_EXCEPTION"},
		exceptionGCC:             {name: "STATUS_GCC_THROW"},

		exceptionWOW64Breakpoint: {"STATUS_WX86_BREAKPOINT", Breakpoint, breakpointSummary},
		0x80000001:               {"EXCEPTION_GUARD_PAGE", BadAccess, "it touched a guard page"},
		0x80000002:               {"EXCEPTION_DATATYPE_MISALIGNMENT", BadAccess, "it touched an address that is not aligned as the instruction needs"},
		exceptionBreakpoint:      {"EXCEPTION_BREAKPOINT", Breakpoint, breakpointSummary},
		exceptionStep:            {"EXCEPTION_SINGLE_STEP", Breakpoint, stepSummary},
		0xc0000008:               {"EXCEPTION_INVALID_HANDLE", Other, "it used a handle that is closed or not valid"},
		0xc000000d:               {"STATUS_INVALID_PARAMETER", Abort, "it passed an invalid parameter to the C library or to Windows"},
		0xc0000017:               {"STATUS_NO_MEMORY", Other, "it ran out of memory"},
		0xc0000025:               {"EXCEPTION_NONCONTINUABLE_EXCEPTION", Other, "it tried to go on after an exception that does not allow that"},
		0xc0000026:               {"EXCEPTION_INVALID_DISPOSITION", Other, "it had an exception handler that gave an invalid answer"},
		0xc0000028:               {"STATUS_BAD_STACK", Other, "it unwound for an exception, and met a stack that is not valid"},
		0xc000008c:               {"EXCEPTION_ARRAY_BOUNDS_EXCEEDED", BadAccess, "it indexed past the bounds of an array"},
		0xc000008d:               {"EXCEPTION_FLT_DENORMAL_OPERAND", Arithmetic, "it used a denormal floating-point number"},
		0xc000008e:               {"EXCEPTION_FLT_DIVIDE_BY_ZERO", Arithmetic, floatDivision},
		0xc000008f:               {"EXCEPTION_FLT_INEXACT_RESULT", Arithmetic, floatInexact},
		0xc0000090:               {"EXCEPTION_FLT_INVALID_OPERATION", Arithmetic, floatInvalid},
		0xc0000091:               {"EXCEPTION_FLT_OVERFLOW", Arithmetic, floatOverflow},
		0xc0000092:               {"EXCEPTION_FLT_STACK_CHECK", Arithmetic, "it overran the floating-point register stack"},
		0xc0000093:               {"EXCEPTION_FLT_UNDERFLOW", Arithmetic, floatUnderflow},
		0xc0000094:               {"EXCEPTION_INT_DIVIDE_BY_ZERO", Arithmetic, integerDivision},
		0xc0000095:               {"EXCEPTION_INT_OVERFLOW", Arithmetic, integerOverflow + ", as dividing the most negative one by -1 does"},
		0xc0000096:               {"EXCEPTION_PRIV_INSTRUCTION", IllegalInstruction, privilegedSummary},
		0xc0000135:               {"STATUS_DLL_NOT_FOUND", Other, "it needs a DLL that was not found"},
		0xc0000139:               {"STATUS_ENTRYPOINT_NOT_FOUND", Other, "it needs a function that its DLL does not export"},
		0xc0000142:               {"STATUS_DLL_INIT_FAILED", Other, "it loaded a DLL that failed to start"},
		0xc0000194:               {"EXCEPTION_POSSIBLE_DEADLOCK", Other, "it waited too long for a critical section"},
		0xc00002b4:               {"STATUS_FLOAT_MULTIPLE_FAULTS", Arithmetic, "it did a floating-point operation that faulted"},
		0xc00002b5:               {"STATUS_FLOAT_MULTIPLE_TRAPS", Arithmetic, "it did a floating-point operation that trapped"},
		0xc0000374:               {"STATUS_HEAP_CORRUPTION", HeapCorruption, heapSummary},
		0xc0000417:               {"STATUS_INVALID_CRUNTIME_PARAMETER", Abort, parameterSummary},
		0xc000041d:               {"STATUS_FATAL_USER_CALLBACK_EXCEPTION", Other, "it let an exception escape from a callback"},
		0xc0000420:               {"STATUS_ASSERTION_FAILURE", Assertion, "it failed an assertion"},
		0xc0000602:               {"STATUS_FAIL_FAST_EXCEPTION", Abort, "it ended itself with RaiseFailFastException"},
		0xc06d007e:               {"DELAY_LOAD_MODULE_NOT_FOUND", Other, "it called into a delay-loaded DLL that was not found"},
		0xc06d007f:               {"DELAY_LOAD_PROCEDURE_NOT_FOUND", Other, "it called a function that a delay-loaded DLL does not export"},
		0xe0434352:               {"CLR_EXCEPTION", UncaughtException, "it threw a .NET exception that nothing caught"},
	}[code]
	return e, ok
}

// byException explains a Windows exception.
func (c *crash) byException() Cause {
	known, ok := exceptionOf(c.fault.Exception)
	if !ok {
		known = exception{fmt.Sprintf("%#08x", c.fault.Exception), Other, "it raised an exception that nothing handled"}
	}
	cause := Cause{Kind: known.kind, Summary: known.summary, Address: c.fault.Address, HasAddress: c.fault.HasAddress}
	if cause.HasAddress {
		cause.Access, cause.Pointer = c.windowsAccess(), c.fault.Exception != exceptionInPageError
	}
	switch c.fault.Exception {
	case exceptionAccessViolation:
		cause = c.accessViolation(cause)
	case exceptionStackOverflow:
		cause.Kind, cause.Summary = StackOverflow, c.describeOverflow()
	case exceptionFastFail:
		cause = c.fastFail()
	case exceptionIllegal:
		cause = c.illegalInstruction()
	case exceptionAbort:
		cause = c.windowsAbort()
	case exceptionMSVC:
		cause = uncaught(c.describeMSVCType(c.fault.Parameters))
	case exceptionGCC:
		cause = uncaught(c.describeGCCType())
	}
	if check := c.fault.Check; check != nil {
		cause = failedCheck(check)
	}
	cause.Signal = known.name
	return cause
}

// parameter returns one of the exception's parameters, or zero.
func (c *crash) parameter(index int) uint64 {
	if index < len(c.fault.Parameters) {
		return c.fault.Parameters[index]
	}
	return 0
}

func (c *crash) windowsAccess() Access {
	return map[uint64]Access{0: Read, 1: Write, 8: Execute}[c.parameter(0)]
}

// failedCheck explains an exception that Breakpad made up for a check of the C library.
func failedCheck(check *snapshot.FailedCheck) Cause {
	switch {
	case check.PureCall:
		return pureCall
	case !check.InvalidParameter:
		return Cause{Kind: Assertion, Summary: withDetail("it failed an assertion", check.Condition)}
	case check.Function == "" || check.Function == "(null)":
		return Cause{Kind: Abort, Summary: withDetail(parameterSummary, strings.TrimPrefix(check.Condition, "(null)"))}
	}
	return Cause{Kind: Abort, Summary: withDetail(parameterSummary+"'s "+check.Function, check.Condition)}
}

func (c *crash) accessViolation(cause Cause) Cause {
	switch {
	case cause.Access == Execute || cause.Access == Read && cause.Address == c.frames[0].PC.Address():
		return c.badJump()
	case !cause.HasAddress || cause.Address == c.snapshot.Arch.Wrap(^uint64(0)):
		// A general protection fault comes with no address, and is always called a read.
		c.dropAddress()
		return c.memoryFault()
	}
	// Most dumps have no memory map, but a module's sections tell as much.
	if m := c.snapshot.ModuleAt(cause.Address); m != nil && cause.Access == Write {
		if s := m.Image().Segment(cause.Address - m.Bias); s != nil && !s.Writable {
			cause.Kind, cause.Pointer, cause.Summary = BadAccess, true, "it wrote to a part of "+names.Base(m.Path)+", which is read-only"
			return cause
		}
	}
	return c.badAccess(use{access: cause.Access, address: cause.Address, known: true})
}

// fastFail explains __fastfail by its code, one of the FAST_FAIL_ constants of winnt.h.
// Whatever the code, Windows names the exception after the first of them.
func (c *crash) fastFail() Cause {
	switch code := c.parameter(0); code {
	case 0, 2:
		return Cause{Kind: StackSmash, Summary: "it overran a buffer on the stack, and the /GS check noticed"}
	case 1:
		return Cause{Kind: BadJump, Summary: "it used an object whose virtual table is damaged"}
	case 3:
		return Cause{Kind: HeapCorruption, Summary: "it corrupted a linked list, and the list's own check noticed"}
	case 5:
		return Cause{Kind: Abort, Summary: parameterSummary}
	case 7:
		return c.windowsAbort()
	case 8:
		return Cause{Kind: StackSmash, Summary: "it indexed past the end of a buffer on the stack, and the /GS check noticed"}
	case 10:
		return Cause{Kind: BadJump, Summary: "it called through a pointer that Control Flow Guard does not allow"}
	case 14:
		return Cause{Kind: Abort, Summary: "it let a reference count become invalid"}
	case 50:
		return Cause{Kind: HeapCorruption, Summary: heapSummary}
	case 57:
		return Cause{Kind: StackSmash, Summary: shadowSummary}
	default:
		return Cause{Kind: Abort, Summary: fmt.Sprintf("it ended itself with __fastfail(%d)", code)}
	}
}

// windowsAbort tells apart the reasons for which the C library calls abort.
func (c *crash) windowsAbort() Cause {
	if condition, failed := c.failedAssertion(); failed {
		return Cause{Kind: Assertion, Summary: withDetail("it failed an assertion", strings.TrimSpace(condition))}
	}
	switch {
	case c.isInside(canaryChecks...):
		return Cause{Kind: StackSmash, Summary: canarySummary}
	case c.isInside("_purecall", "purecall"):
		return pureCall
	case c.isInside("terminate", "__std_terminate", "__scrt_unhandled_exception_filter"):
		if parameters := c.dispatchedMSVCException(); parameters != nil {
			return uncaught(c.describeMSVCType(parameters))
		}
		return Cause{Kind: Abort, Summary: "it called std::terminate"}
	}
	if cause, ok := c.termination(); ok {
		return cause
	}
	return Cause{Kind: Abort, Summary: "it called abort"}
}
