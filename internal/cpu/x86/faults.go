package x86

import (
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
)

func (w *width) faults() cpu.Faults {
	return cpu.Faults{
		FailedChecks:      []string{"\x0f\x0b", "\x0f\xb9", "\x67\x0f\xb9"}, // ud2 and ud1
		PassedBreakpoints: []string{"\xcc", "\xcd\x03"},
		Alignment:         w.alignment, QuotientMayOverflow: dividendIsLeast,
	}
}

func (w *width) alignment(code []byte) uint64 {
	in := w.decode(code, 0, 0)
	if in.Size == 0 {
		return 1
	}
	// VEX and EVEX instructions have no text.
	switch text := w.text(code[:in.Size], 0); {
	case text == "", strings.HasPrefix(text, "xsave"), strings.HasPrefix(text, "xrstor"):
		return 64
	case strings.Contains(text, "xmm"), strings.Contains(text, "cmpxchg16b"), strings.HasPrefix(text, "fx"):
		return 16
	}
	return 1
}

// dividendIsLeast reports whether the accumulator holds the one value whose quotient can overflow.
func dividendIsLeast(registers *cpu.Registers) bool {
	dividend := registers.Value(rax)
	return dividend == 1<<63 || uint32(dividend) == 1<<31
}
