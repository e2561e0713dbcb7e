package riscv

import (
	"strings"
	"sync"

	"golang.org/x/arch/riscv64/riscv64asm"
)

// textLock guards riscv64asm, which notes in a global table each form that it meets.
var textLock sync.Mutex

// registerText turns the numbers that riscv64asm writes into the ABI's names, and puts a space after each comma.
var registerText = sync.OnceValue(func() *strings.Replacer {
	pairs := []string{",", ", ", "0x", "0x"}
	for r := t6; r != 0; r-- {
		pairs = append(pairs, strings.ToLower(riscv64asm.Reg(r).String()), registerNames[r])
	}
	return strings.NewReplacer(append(pairs, "x0", "zero")...)
})

func (size width) text(code []byte, _ uint64) string {
	// The library knows only RV64, to which a few of the 16-bit encodings mean something else.
	if quadrant, function := code[0]&3, code[1]>>5; size == 4 && quadrant == 1 && function == 1 {
		return "jal ."
	} else if size == 4 && quadrant&1 == 0 && function&3 == 3 {
		return ""
	}
	textLock.Lock()
	defer textLock.Unlock()
	decoded, err := riscv64asm.Decode(code)
	if err != nil {
		return ""
	}
	mnemonic, operands, _ := strings.Cut(riscv64asm.GNUSyntax(decoded), " ")
	return mnemonic + " " + registerText().Replace(operands)
}
