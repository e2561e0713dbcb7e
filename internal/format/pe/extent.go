package pe

import "golang.org/x/arch/x86/x86asm"

// maxFunctionSize bounds the code that FunctionSize reads.
const maxFunctionSize = 64 << 10

// FunctionSize returns how much of some x86 or x64 code belongs to the function at
// its start: up to the first return or jump that no earlier branch leads past.
func FunctionSize(code []byte, pointerSize int) uint64 {
	const breakpoint = 0xcc
	code = code[:min(len(code), maxFunctionSize)]
	at, reached := 0, 0
	for at < len(code) {
		instruction, err := x86asm.Decode(code[at:], 8*pointerSize)
		if err != nil || code[at] == breakpoint && at > reached {
			break
		}
		at += instruction.Len
		distance, branches := instruction.Args[0].(x86asm.Rel)
		// Only a conditional or a short jump is sure not to be a tail call.
		if branches && instruction.Op != x86asm.CALL && (instruction.Op != x86asm.JMP || instruction.Len == 2) && int(distance) < len(code)-at {
			reached = max(reached, at+int(distance))
		}
		if op := instruction.Op; (op == x86asm.RET || op == x86asm.JMP || op == x86asm.UD2) && at > reached {
			break
		}
	}
	return uint64(at)
}
