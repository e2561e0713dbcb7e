package step

import (
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/x86"
)

// registerPart is some bytes of a general register, from the bit shift up.
type registerPart struct {
	register    cpu.Register
	size, shift int
}

func (in *instruction) registerPart(operand int) registerPart {
	r, _ := in.decoded.Args[operand].(x86asm.Reg)
	return in.partNamed(r)
}

func (in *instruction) partNamed(r x86asm.Reg) registerPart {
	var size, shift int
	switch {
	case r >= x86asm.AL && r <= x86asm.BL:
		r, size = r-x86asm.AL, 1
	case r >= x86asm.AH && r <= x86asm.BH:
		r, size, shift = r-x86asm.AH, 1, 8
	case r >= x86asm.SPB && r <= x86asm.R15B:
		r, size = r-x86asm.AH, 1
	case r >= x86asm.AX && r <= x86asm.R15:
		r, size = (r-x86asm.AX)%16, 2<<((r-x86asm.AX)/16)
	default:
		return registerPart{register: cpu.None}
	}
	return registerPart{x86.Numbered(in.arch, byte(r)), size, shift}
}

// accumulatorPair returns the registers that hold the low and high halves of a product, a dividend or a wide result.
func accumulatorPair(size int) (low, high x86asm.Reg) {
	switch size {
	case 1:
		return x86asm.AL, x86asm.AH
	case 2:
		return x86asm.AX, x86asm.DX
	case 4:
		return x86asm.EAX, x86asm.EDX
	}
	return x86asm.RAX, x86asm.RDX
}

// nameOf returns a register's usual name. x86asm has its own for some, but not in an instruction's text.
func nameOf(r x86asm.Reg) string {
	return strings.TrimPrefix(x86asm.IntelSyntax(x86asm.Inst{Op: x86asm.NOT, Args: x86asm.Args{r}}, 0, nil), "not ")
}
