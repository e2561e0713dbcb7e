// Package arm describes 32-bit ARM, in ARM and in Thumb state. The encodings are those of the
// ARMv7-A Architecture Reference Manual, chapters A5 and A6, and the convention is the AAPCS.
package arm

import (
	"debug/elf"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/minidump"
)

const (
	r0, r1, r2, r3, r4, r7, fp, ip cpu.Register = 0, 1, 2, 3, 4, 7, 11, 12
	sp, lr, pc, cpsr               cpu.Register = 13, 14, 15, 16

	none = cpu.None
	// noteVFP is NT_ARM_VFP.
	noteVFP = 0x400
)

var registerNames = []string{
	"r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "sp", "lr", "pc", "cpsr",
}

// Arch is little-endian ARM.
var Arch = &cpu.Arch{
	Name: "arm", Title: "ARM", PointerSize: 4,
	RegisterNames: registerNames,
	Display:       slices.Concat([]cpu.Register{pc, sp, lr, cpsr}, cpu.Consecutive(ip)),
	PC:            pc, SP: sp, FP: fp, LR: lr, Flags: cpsr,
	Vectors: cpu.Vectors{
		First: 256, Count: 32, Size: 8, Prefix: "d", SavedSize: 8, Preserved: 0xff << 8,
		FirstHalf: 64, HalfPrefix: "s", Note: noteVFP,
	},
	Sets: []cpu.InstructionSet{
		cpu.Standard: {
			Alignment: 4, Decode: decodeARM, Text: armText, FP: fp, CallSizes: []int{4, 8},
			MayCall: mayCallInARM, SwitchTable: armSwitchTable, PreparesFrame: keepsSPInIP,
		},
		cpu.Compact: {
			Alignment: 2, Decode: decodeThumb, Text: thumbText, FP: r7, CallSizes: []int{4, 2},
			MayCall: mayCallInThumb, SwitchTable: thumbSwitchTable, PreparesFrame: keepsSPInIP,
			BlockSize: 14, JumpReach: 2048, SavesByCopy: true, JumpsToRegister: isCallVia,
		},
	},
	ModeFlag: 1 << 5,

	Convention: cpu.Convention{
		Preserved: 0xff << r4, Arguments: []cpu.Register{r0, r1, r2, r3}, Result: r0, StackAlignment: 8,
		UnsignedChar: true,
		Exception:    cpu.ExceptionLayout{Unwind: 32, Object: 120, ClassIsText: true},
	},
	Habits: cpu.Habits{
		// Clang's, the old APCS's, and GCC's.
		FrameRecords:     []cpu.FrameRecord{{Return: 4, CFA: 8}, {SavedFP: -12, Return: -4, CFA: 4}, {SavedFP: -4, CFA: 4}},
		WordsAboveReturn: 4, SpillsLink: true, PushesForRoom: true, PairsRegisters: true, TablesOmitVectors: true,
		LoadsLiterals: true, LiteralPools: true, SplitsAddresses: true, LinkerScratch: 1 << ip,
	},

	Linux: cpu.Linux{
		Compilers:     [][]string{{"arm-linux-gnueabihf-gcc"}},
		General:       cpu.Consecutive(cpsr),
		SignalContext: slices.Concat([]cpu.Register{none, none, none}, cpu.Consecutive(cpsr)),
		Threads:       threads,
		FaultWord:     20,
		// Each of sigreturn and rt_sigreturn, for the EABI, the old ABI, Thumb and Thumb-2.
		Trampolines: []cpu.Trampoline{
			{Code: "\x77\x70\xa0\xe3\x00\x00\x00\xef", Context: 20},
			{Code: "\x77\x70\xa0\xe3\x77\x00\x90\xef", Context: 20},
			{Code: "\x77\x27\x00\xdf", Context: 20},
			{Code: "\x4f\xf0\x77\x07\x00\xdf", Context: 20},
			{Code: "\xad\x70\xa0\xe3\x00\x00\x00\xef", Context: 148},
			{Code: "\xad\x70\xa0\xe3\xad\x00\x90\xef", Context: 148},
			{Code: "\xad\x27\x00\xdf", Context: 148},
			{Code: "\x4f\xf0\xad\x07\x00\xdf", Context: 148},
		},
		CallNumber: r7, CallResult: r0, FinalCalls: []int64{1, 248, 119, 173},
		StartsContext: func(first, second cpu.Instruction, mayBeEntry bool) bool {
			// It goes on to the next context, if r4 holds one.
			return mayBeEntry && first.Copies(r0, r4) && (second.Condition != cpu.Always || second.Block != 0)
		},
	},
	// udf, as GCC and clang write it in ARM and in Thumb code.
	Faults:  cpu.Faults{FailedChecks: []string{"\xf0\x00\xf0\xe7", "\xfe\xde\xff\xe7", "\xff\xde", "\xfe\xde"}},
	Tracing: tracing,
	ELF: cpu.ELF{
		Machine: elf.EM_ARM, JumpSlot: uint32(elf.R_ARM_JUMP_SLOT),
		GlobalData: uint32(elf.R_ARM_GLOB_DAT), Resolved: uint32(elf.R_ARM_IRELATIVE),
	},
	Minidump: cpu.Minidump{
		Processors: []uint16{minidump.ARM}, Name: "arm",
		Layout: func([]byte) *cpu.ContextLayout { return &context },
	},
}

var context = cpu.ContextLayout{FlagsAt: 68, GeneralAt: 4, General: cpu.Consecutive(pc), VectorsAt: 80, HasVectors: 0x4}
