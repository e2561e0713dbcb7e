package explain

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
	// The FPE_ codes of <signal.h>.
	summaries := map[int]string{2: integerOverflow, 3: floatDivision, 4: floatOverflow, 5: floatUnderflow, 6: floatInexact, 7: floatInvalid}
	summary, ok := summaries[c.fault.Code]
	switch {
	case ok:
	case c.wasRaised() && !c.isInside("__aeabi_idiv0", "__aeabi_ldiv0", "__div0", ".divsi3_skip_div0_test"):
		summary = "it raised SIGFPE, as a division by zero does on some CPUs"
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
	return dividend == 1<<63 || dividend == 1<<31
}
