// Package riscv describes 64-bit and 32-bit RISC-V, with compressed instructions. The encoding is that of
// the RISC-V Instruction Set Manual, volume I, and the convention is the RISC-V ELF psABI's.
package riscv

import (
	"debug/elf"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

const (
	ra, sp, tp, t0, t1, t2, s0, s1 cpu.Register = 1, 2, 4, 5, 6, 7, 8, 9
	a0, a7, s2, t3, t6, pc         cpu.Register = 10, 17, 18, 28, 31, 32

	none = cpu.None
	// resolved is R_RISCV_IRELATIVE.
	resolved = 58
)

// RV64 and RV32 are little-endian, with any floating-point ABI.
var (
	RV64 = newArch("riscv64", 8, elf.R_RISCV_64, 304, cpu.ExceptionLayout{Unwind: 80, Object: 112})
	RV32 = newArch("riscv32", 4, elf.R_RISCV_32, 288, cpu.ExceptionLayout{Unwind: 48, Object: 80})
)

var (
	registerNames = []string{
		"zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7",
		"s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6", "pc",
	}
	// kernelOrder has the pc in the place of x0.
	kernelOrder = slices.Concat([]cpu.Register{pc}, cpu.Consecutive(t6)[1:])
)

// newArch takes the relocation that fills a word, and where a signal's frame has its context.
func newArch(name string, word int64, absolute elf.R_RISCV, context int64, exception cpu.ExceptionLayout) *cpu.Arch {
	// A signal's frame starts with its siginfo_t, in which three ints come before si_addr.
	faultAddress := (12 + word - 1) &^ (word - 1)
	return &cpu.Arch{
		Name: name, Title: "RISC-V", PointerSize: int(word),
		RegisterNames: registerNames, Display: kernelOrder,
		PC: pc, SP: sp, FP: s0, LR: ra, Flags: none,
		Vectors: cpu.Vectors{First: 32, Count: 32, Size: 8, Prefix: "f", SavedSize: 8, Preserved: 3<<8 | 0x3ff<<18, Note: uint32(elf.NT_FPREGSET)},
		Sets: []cpu.InstructionSet{{
			Alignment: 2, Decode: width(word).decode, Text: width(word).text, FP: s0, CallSizes: []int{8, 4, 2},
			OpensCall: opensCall, PreparesFrame: holdsFrameSize,
		}},

		Convention: cpu.Convention{
			Preserved: 1<<s0 | 1<<s1 | 0x3ff<<s2, Arguments: cpu.Consecutive(a7)[a0:], Result: a0, StackAlignment: 16,
			UnsignedChar: true, Exception: exception,
		},
		Habits: cpu.Habits{
			FrameRecords: []cpu.FrameRecord{{SavedFP: -2 * word, Return: -word}}, WordsAboveReturn: 8, ReturnsByLink: true, SpillsLink: true,
			SplitsAddresses: true, AlwaysAligns: true, LinkerScratch: 1<<t0 | 1<<t1 | 1<<t2 | 1<<t3,
		},

		Linux: cpu.Linux{
			General: kernelOrder, SignalContext: kernelOrder, FaultWord: int((faultAddress - context) / word),
			Trampolines: []cpu.Trampoline{{Code: "\x93\x08\xb0\x08\x73\x00\x00\x00", Context: context}},
			Threads:     width(word).threads(),
			CallNumber:  a7, CallResult: a0, FinalCalls: []int64{93, 94, 139},
			StartsContext: func(first, second cpu.Instruction, mayBeEntry bool) bool {
				// It calls the coroutine's function, which is in s1, and then takes the next context from s2.
				return mayBeEntry && first.Flow == cpu.Calls && first.Copies(pc, s1) && second.Copies(a0, s2)
			},
		},
		Minidump: dumps(word),
		// __builtin_trap is the breakpoint instruction, and clang's is unimp.
		Faults:  cpu.Faults{FailedChecks: []string{"\x00\x00", "\x73\x10\x00\xc0"}},
		Tracing: width(word).tracing(),
		ELF:     cpu.ELF{Machine: elf.EM_RISCV, JumpSlot: uint32(elf.R_RISCV_JUMP_SLOT), GlobalData: uint32(absolute), Resolved: resolved},
	}
}

// opensCall leaves out a jalr from ra, which is only ever the second half of a call.
func opensCall(code []byte) bool {
	const jalrFromRA = 0x80e7
	return len(code) != 4 || cursor.Little.Uint(code)&0xfffff != jalrFromRA
}

// holdsFrameSize knows the constant that a frame too large for one instruction starts with.
func holdsFrameSize(e cpu.Effect) bool {
	return e.Base == none && (e.Register == t0 || e.Register == t1)
}
