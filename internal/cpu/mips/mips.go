// Package mips describes 32-bit MIPS in both byte orders, up to Release 5. The encoding is that of
// MIPS Architecture for Programmers, volume II-A, and the convention is o32, the System V ABI's.
package mips

import (
	"debug/elf"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

const (
	at, v0, v1, a0, a3, t0, t4, t7 cpu.Register = 1, 2, 3, 4, 7, 8, 12, 15
	s0, t8, t9, k0                 cpu.Register = 16, 24, 25, 26
	gp, sp, s8, ra, pc             cpu.Register = 28, 29, 30, 31, 32

	none = cpu.None
	// jumpSlot is R_MIPS_JUMP_SLOT. The GOT's own entries need no relocation.
	jumpSlot = 127
)

// Big and Little are the two byte orders.
var (
	Big    = newArch("mips", cursor.Big)
	Little = newArch("mipsle", cursor.Little)
)

var registerNames = []string{
	"zero", "at", "v0", "v1", "a0", "a1", "a2", "a3", "t0", "t1", "t2", "t3", "t4", "t5", "t6", "t7",
	"s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7", "t8", "t9", "k0", "k1", "gp", "sp", "s8", "ra", "pc",
}

func newArch(name string, order cursor.Order) *cpu.Arch {
	e := encoding(order)
	return &cpu.Arch{
		Name: name, Title: "MIPS", Order: order, PointerSize: 4, DelaySlot: 4,
		RegisterNames: registerNames,
		Display:       slices.Concat([]cpu.Register{pc, sp, ra, s8}, cpu.Consecutive(t9)[at:], []cpu.Register{gp}),
		PC:            pc, SP: sp, FP: s8, LR: ra, Flags: none,
		Vectors: cpu.Vectors{
			First: 32, Count: 32, Size: 8, Prefix: "f", SavedSize: 4, Preserved: 0xfff << 20,
			Note: uint32(elf.NT_FPREGSET), Paired: true,
		},
		Sets: []cpu.InstructionSet{
			cpu.Standard: {
				Alignment: 4, Decode: e.decode, Text: e.text, FP: s8, CallSizes: []int{8},
				MayCall: e.mayCall, PreparesFrame: holdsFrameSize,
			},
			cpu.Compact: cpu.Unreadable("MIPS16 or microMIPS"),
		},

		Convention: cpu.Convention{
			Preserved: 0xff<<s0 | 1<<s8, Arguments: cpu.Consecutive(a3)[a0:], Result: v0, StackAlignment: 8,
			HomeSpace: 16, Exception: cpu.ExceptionLayout{Unwind: 48, Object: 72},
		},
		// Six floating-point registers may be saved above the return address, with a word to align them.
		Habits: cpu.Habits{
			WordsAboveReturn: 13, ReturnsByLink: true, SpillsLink: true, SplitsAddresses: true, PagesFromGOT: true, OwnAddress: 1 << t9,
			AlwaysAligns: true, GlobalPointer: 1 << gp, LinkerScratch: 1<<t7 | 1<<t8 | 1<<t9,
		},

		Linux: cpu.Linux{
			General:       slices.Concat(slices.Repeat([]cpu.Register{none}, 6), cpu.Consecutive(ra), []cpu.Register{none, none, pc}),
			SignalContext: signalContext(order), FaultWord: cpu.NoFaultWord,
			Trampolines: []cpu.Trampoline{
				{Code: e.bytes(0x24021017, syscall), Context: 24},
				{Code: e.bytes(0x24021061, syscall), Context: 176},
			},
			Threads: threads, CallNumber: v0, CallResult: v0, FinalCalls: []int64{4001, 4246, 4119, 4193},
			StartsContext: func(first, second cpu.Instruction, _ bool) bool {
				// It restores gp from s1, and takes the next context from s0.
				return first.Copies(gp, s0+1) && (second.Copies(a0, s0) || second.Condition != cpu.Always)
			},
			Signals: signals, Codes: map[int]int{-2: -4, -3: -2, -4: -3}, CodeBeforeErrno: true,
		},
		Minidump: dumps,
		Tracing:  e.tracing(),
		ELF: cpu.ELF{
			Machine: elf.EM_MIPS, Accepts: isO32, JumpSlot: jumpSlot, GlobalData: jumpSlot, Resolved: 128,
			DebugSlot: elf.DT_MIPS_RLD_MAP, RelativeDebugSlot: elf.DT_MIPS_RLD_MAP_REL,
			GlobalPointerOffset: 0x7ff0, LocalSlots: elf.DT_MIPS_LOCAL_GOTNO, FirstSlotSymbol: elf.DT_MIPS_GOTSYM, SymbolCount: elf.DT_MIPS_SYMTABNO,
		},
	}
}

// isO32 leaves out n32, and Release 6, which gave old encodings new meanings.
func isO32(flags uint32) bool {
	const n32, release6 = 0x20, 9
	return flags&n32 == 0 && flags>>28 < release6
}

// signals gives the usual number of each of MIPS's own. SIGEMT has none, and takes SIGSTKFLT's.
var signals = []int{
	7: 16, 10: 7, 12: 31, 16: 10, 17: 12, 18: 17, 19: 30, 20: 28, 21: 23, 22: 29,
	23: 19, 24: 20, 25: 18, 26: 21, 27: 22, 28: 26, 29: 27, 30: 24, 31: 25,
}

// signalContext starts with two words, and then keeps each register in 64 bits.
func signalContext(order cursor.Order) []cpu.Register {
	words := []cpu.Register{none, none}
	for _, register := range slices.Concat([]cpu.Register{pc}, cpu.Consecutive(ra)) {
		if order == cursor.Big {
			words = append(words, none, register)
		} else {
			words = append(words, register, none)
		}
	}
	return words
}

// holdsFrameSize knows the constant that a frame too large for one instruction starts with.
func holdsFrameSize(e cpu.Effect) bool {
	return e.Base == none && (e.Register == v1 || e.Register == t0 || e.Register == t4)
}
