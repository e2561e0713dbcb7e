package cpu

import (
	"bytes"
	"slices"
)

// Faults is what tells apart the faults that a CPU reports alike. Any of it may be left out.
type Faults struct {
	// FailedChecks start the invalid instructions that compilers make of __builtin_trap and of a sanitizer's check.
	FailedChecks []string
	// PassedBreakpoints are the breakpoint instructions that leave the pc after themselves.
	PassedBreakpoints []string
	// Alignment returns what the instruction at the start of code may need its operand to
	// be a multiple of, on a CPU that reports that failure with no reason.
	Alignment func(code []byte) uint64
	// QuotientMayOverflow reports whether a division that trapped may have had a divisor other than zero.
	QuotientMayOverflow func(registers *Registers) bool
	// AuthenticatesOperands is set if Linux's ILL_ILLOPN means that a pointer failed authentication.
	AuthenticatesOperands bool
	// MissedLanding reports whether an instruction was refused because an indirect branch may not lead to it.
	MissedLanding func(code []byte, registers *Registers) bool
}

// IsFailedCheck reports whether code starts with one of FailedChecks.
func (f *Faults) IsFailedCheck(code []byte) bool {
	return slices.ContainsFunc(f.FailedChecks, func(check string) bool { return bytes.HasPrefix(code, []byte(check)) })
}
