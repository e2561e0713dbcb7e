package x86

import "github.com/backtrail/backtrail/internal/cpu"

func (w *width) instructionSets(gotOffset func(cpu.Instruction) (int64, bool)) []cpu.InstructionSet {
	return []cpu.InstructionSet{{
		Alignment: 1, Decode: w.decode, Text: w.text, FP: w.fp, CallSizes: []int{5, 6, 2, 3, 7, 4},
		OpensCall: opensCall, JumpsToRegister: isRetpoline, GOTOffset: gotOffset, SkipsPadding: skipsPadding,
	}}
}

func opensCall(code []byte) bool { return code[0] == 0xe8 || code[0] == 0xff && code[1]&0x38 == 0x10 }

// isRetpoline knows the thunk by its short call over a loop that starts with pause.
func isRetpoline(helper []byte) bool {
	return len(helper) >= 7 && helper[0] == 0xe8 && string(helper[2:7]) == "\x00\x00\x00\xf3\x90"
}

// slotFromEBX asks for a 32-bit displacement, which a PLT always has and a virtual call seldom.
func slotFromEBX(jump cpu.Instruction) (int64, bool) {
	e := jump.First()
	return e.Offset, e.Action == cpu.Load && e.Base == ebx && e.Index == none && jump.Size == 6
}

func skipsPadding(code []byte, in cpu.Instruction) bool {
	const shortJump, nop = 0xeb, 0x90
	return code[0] == shortJump && len(code) > 2 && code[2] == nop && in.Target.Address%16 == 0
}
