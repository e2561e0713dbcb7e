package explain

import "github.com/backtrail/backtrail/internal/snapshot"

// The summaries that Linux's signals and Windows's exceptions share.
const (
	integerOverflow = "it overflowed an integer"
	integerDivision = "it divided an integer by zero"
	floatDivision   = "it divided a floating-point number by zero"
	floatOverflow   = "it overflowed a floating-point number"
	floatUnderflow  = "it underflowed a floating-point number"
	floatInexact    = "it got an inexact floating-point result"
	floatInvalid    = "it did an invalid floating-point operation"
)

func (c *crash) arithmetic() Cause {
	summary, ok := map[int]string{
		snapshot.FPEIntOvf: integerOverflow, snapshot.FPEFltDiv: floatDivision, snapshot.FPEFltOvf: floatOverflow,
		snapshot.FPEFltUnd: floatUnderflow, snapshot.FPEFltRes: floatInexact, snapshot.FPEFltInv: floatInvalid,
	}[c.fault.Code]
	switch {
	case ok:
	case c.isInside("__aeabi_idiv0", "__aeabi_ldiv0", "__div0", ".divsi3_skip_div0_test"):
		summary = integerDivision
	case c.wasRaised():
		summary = "it raised SIGFPE, as a division by zero does on some CPUs"
	case c.fault.Code > snapshot.FPEIntDiv:
		summary = "it did an arithmetic operation that trapped"
	case c.dividendIsLeast():
		summary = "it divided the most negative integer by -1, or by zero"
	default:
		summary = integerDivision
	}
	return Cause{Kind: Arithmetic, Summary: summary}
}

// dividendIsLeast reports whether x86's accumulator holds the one value whose quotient can overflow.
func (c *crash) dividendIsLeast() bool {
	dividend := c.frames[0].State.Registers.Value(0)
	return dividend == 1<<63 || uint32(dividend) == 1<<31
}
