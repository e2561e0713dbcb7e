// Package arm64 describes AArch64. The encoding is that of the Arm Architecture Reference
// Manual for A-profile, chapter C4, and the convention is the AAPCS64.
package arm64

import (
	"debug/elf"
	"debug/pe"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/minidump"
)

const (
	x0, x7, x8, x9, x16, x17, x19, x28 cpu.Register = 0, 7, 8, 9, 16, 17, 19, 28
	fp, lr, sp, pc, pstate             cpu.Register = 29, 30, 31, 32, 33

	none = cpu.None
)

// Arch is little-endian AArch64.
var Arch = &cpu.Arch{
	Name: "arm64", Title: "AArch64", PointerSize: 8, TagBits: 0xff << 56, SignedWidths: []uint{48, 47, 42, 39},
	RegisterNames: []string{
		"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
		"x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30",
		"sp", "pc", "pstate",
	},
	Display: slices.Concat([]cpu.Register{pc, sp, lr, fp, pstate}, cpu.Consecutive(x28)),
	PC:      pc, SP: sp, FP: fp, LR: lr, Flags: pstate,
	Vectors: cpu.Vectors{First: 64, Count: 32, Size: 16, Prefix: "d", SavedSize: 8, Preserved: 0xff << 8, Note: uint32(elf.NT_FPREGSET)},
	Sets: []cpu.InstructionSet{{
		Alignment: 4, Decode: decode, Text: text, FP: fp, CallSizes: []int{4},
		MayCall: mayCall, PreparesFrame: holdsFrameSize,
	}},

	Convention: cpu.Convention{
		Preserved: 0x7ff << x19, Arguments: cpu.Consecutive(x7), Result: x0, StackAlignment: 16,
		UnsignedChar: true,
		Exception:    cpu.ExceptionLayout{Unwind: 80, Object: 112},
	},
	Habits: cpu.Habits{
		FrameRecords: []cpu.FrameRecord{{Return: 8, CFA: 16}}, RecordAtBottom: true, ReturnsByLink: true,
		LoadsLiterals: true, SplitsAddresses: true, LinkerScratch: 1<<x16 | 1<<x17,
	},

	Linux: cpu.Linux{
		General:       cpu.Consecutive(pstate),
		SignalContext: slices.Concat([]cpu.Register{none}, cpu.Consecutive(pstate)),
		Threads:       threads,
		Trampolines:   []cpu.Trampoline{{Code: "\x68\x11\x80\xd2\x01\x00\x00\xd4", Context: 304}},
		CallNumber:    x8, CallResult: x0, FinalCalls: []int64{93, 94, 139},
		StartsContext: func(first, second cpu.Instruction, mayBeEntry bool) bool {
			// It takes the next context from x19.
			return mayBeEntry && (first.Padding || first.Landing) && first.Flow == cpu.Next && second.Copies(x0, x19)
		},
	},
	Faults:  cpu.Faults{AuthenticatesOperands: true, MissedLanding: missedLanding},
	Tracing: tracing,
	Passing: passing,
	ELF: cpu.ELF{
		Machine: elf.EM_AARCH64, JumpSlot: uint32(elf.R_AARCH64_JUMP_SLOT),
		GlobalData: uint32(elf.R_AARCH64_GLOB_DAT), Resolved: uint32(elf.R_AARCH64_IRELATIVE),
	},
	Minidump:  cpu.Minidump{Processors: []uint16{minidump.ARM64, minidump.OldARM64}, Name: "arm64", Layout: contextLayout},
	PEMachine: pe.IMAGE_FILE_MACHINE_ARM64,
}

func mayCall(code *cpu.Stretch, address uint64) bool {
	word := code.From(address)
	return len(word) >= 4 && word[3]&0xfc == 0x94
}

// holdsFrameSize knows the constant that a frame too large for one instruction starts with.
func holdsFrameSize(e cpu.Effect) bool {
	return e.Base == none && e.Register >= x9 && e.Register <= x17
}

// contextLayout tells Microsoft's from Breakpad's older one, whose ContextFlags has its top bit set.
func contextLayout(context []byte) *cpu.ContextLayout {
	layout := &cpu.ContextLayout{FlagsAt: 4, GeneralAt: 8, General: cpu.Consecutive(pc), VectorsAt: 272, HasVectors: 0x4}
	if len(context) > 3 && context[3] == 0x80 {
		layout.FlagsAt, layout.VectorsAt = 272, 284
	}
	return layout
}
