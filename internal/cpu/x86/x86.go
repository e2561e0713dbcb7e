// Package x86 describes x86-64 and 32-bit x86. The encoding is that of the Intel 64 and IA-32
// Software Developer's Manual, volume 2, and the conventions are the System V psABIs' and Microsoft's.
package x86

import (
	"debug/elf"
	"debug/pe"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/minidump"
)

// The DWARF numbers of x86-64.
const (
	rax cpu.Register = iota
	rdx
	rcx
	rbx
	rsi
	rdi
	rbp
	rsp
	r8
	r9
	r10
	r11
	r12
	r13
	r14
	r15
	rip
	rflags cpu.Register = 33
)

// The DWARF numbers of 32-bit x86, which are those in instructions too.
const (
	eax cpu.Register = iota
	ecx
	edx
	ebx
	esp
	ebp
	esi
	edi
	eip
	eflags
)

const none = cpu.None

// AMD64 is x86-64.
var AMD64 = &cpu.Arch{
	Name: "amd64", Title: "x86-64", PointerSize: 8,
	RegisterNames: []string{
		"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
		"r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rip", rflags: "eflags",
	},
	Display: []cpu.Register{rip, rsp, rbp, rflags, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15},
	PC:      rip, SP: rsp, FP: rbp, LR: none, Flags: rflags,
	Vectors: cpu.Vectors{First: 17, Count: 16, Size: 16, Prefix: "xmm", SavedSize: 16, Note: uint32(elf.NT_FPREGSET), Offset: 160},
	Sets:    long.instructionSets(nil),

	Convention: cpu.Convention{
		Preserved: 1<<rbx | 1<<rbp | 0xf<<r12,
		Arguments: longArguments, Result: rax,
		StackAlignment: 16, RedZone: 128, ExtendedFloat: true, CanaryOffset: 0x28,
		Exception: cpu.ExceptionLayout{Unwind: 80, Object: 112},
	},
	Windows: &cpu.Convention{
		Preserved: 1<<rbx | 1<<rbp | 0xf<<r12 | 1<<rsi | 1<<rdi,
		Arguments: []cpu.Register{rcx, rdx, r8, r9}, Result: rax,
		StackAlignment: 16, HomeSpace: 32, TablesRequired: true, ExtendedFloat: true,
		Exception: cpu.ExceptionLayout{Unwind: 80, Object: 144},
	},
	Habits: cpu.Habits{FrameRecords: []cpu.FrameRecord{{Return: 8, CFA: 16}}, KeptByProbe: 1 << rax, GoSavesFP: true},

	Linux: cpu.Linux{
		General: []cpu.Register{
			r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi, none, rip, none, rflags, rsp,
		},
		SignalContext: []cpu.Register{r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, rflags},
		FaultWord:     22,
		Trampolines: []cpu.Trampoline{
			{Code: "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", Context: 40},
			{Code: "\xb8\x0f\x00\x00\x00\x0f\x05", Context: 40},
		},
		Threads:    longThreads,
		CallNumber: rax, CallResult: rax, FinalCalls: []int64{60, 231, 15},
		StartsContext: func(first, second cpu.Instruction, _ bool) bool {
			// glibc takes the next context from rbx, and Boost calls _exit(0).
			return first.Copies(rsp, rbx) || first.Copies(rdi, none) && first.Size == 3 && second.Flow == cpu.Calls && second.Direct
		},
	},
	Faults:  long.faults(),
	Tracing: longTracing,
	Passing: longPassing,
	ELF: cpu.ELF{
		Machine: elf.EM_X86_64, JumpSlot: uint32(elf.R_X86_64_JMP_SLOT),
		GlobalData: uint32(elf.R_X86_64_GLOB_DAT), Resolved: uint32(elf.R_X86_64_IRELATIVE),
	},
	Minidump: cpu.Minidump{
		Processors: []uint16{minidump.AMD64}, Name: "x86_64",
		Layout: func([]byte) *cpu.ContextLayout { return &longContext },
	},
	PEMachine: pe.IMAGE_FILE_MACHINE_AMD64,
}

var longContext = cpu.ContextLayout{
	ContentsAt: 48, FlagsAt: 68, VectorsAt: 256, HasVectors: 0x8, GeneralAt: 120,
	General: []cpu.Register{rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15, rip},
}

// I386 is 32-bit x86.
var I386 = &cpu.Arch{
	Name: "386", Title: "x86", PointerSize: 4,
	RegisterNames: []string{"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eip", "eflags"},
	Display:       []cpu.Register{eip, esp, ebp, eflags, eax, ebx, ecx, edx, esi, edi},
	PC:            eip, SP: esp, FP: ebp, LR: none, Flags: eflags,
	Vectors: cpu.Vectors{First: 21, Count: 8, Size: 16, Prefix: "xmm", SavedSize: 16, Note: noteFXSave, Offset: 160},
	Sets:    legacy.instructionSets(slotFromEBX),

	Convention: cpu.Convention{
		Preserved: 1<<ebx | 1<<ebp | 1<<esi | 1<<edi, Result: eax,
		StackAlignment: 16, ExtendedFloat: true, CanaryOffset: 0x14,
		Exception: cpu.ExceptionLayout{Unwind: 48, Object: 80},
	},
	Windows: &cpu.Convention{
		Preserved: 1<<ebx | 1<<ebp | 1<<esi | 1<<edi, Result: eax, This: []cpu.Register{ecx},
		StackAlignment: 4, CalleesPop: true, ExtendedFloat: true,
		Exception: cpu.ExceptionLayout{Unwind: 48, Object: 80},
	},
	Habits: cpu.Habits{FrameRecords: []cpu.FrameRecord{{Return: 4, CFA: 8}}, KeptByProbe: 1 << eax},

	Linux: cpu.Linux{
		Compilers:     [][]string{{"cc", "-m32"}, {"i686-linux-gnu-gcc"}},
		General:       []cpu.Register{ebx, ecx, edx, esi, edi, ebp, eax, none, none, none, none, none, eip, none, eflags, esp},
		SignalContext: []cpu.Register{none, none, none, none, edi, esi, ebp, esp, ebx, edx, ecx, eax, none, none, eip, none, eflags},
		FaultWord:     21,
		Trampolines: []cpu.Trampoline{
			{Code: "\x58\xb8\x77\x00\x00\x00\xcd\x80", Context: 4, Pops: 4},
			{Code: "\xb8\xad\x00\x00\x00\xcd\x80", Context: 160},
		},
		Threads:    legacyThreads,
		CallNumber: eax, CallResult: eax, FinalCalls: []int64{1, 252, 119, 173},
		StartsContext: func(first, _ cpu.Instruction, _ bool) bool {
			// It drops the function's arguments, which ebx counts.
			source, ok := first.Source(esp)
			return ok && source == cpu.Operand{Base: esp, Index: ebx}
		},
	},
	Faults:  legacy.faults(),
	Tracing: legacyTracing,
	ELF: cpu.ELF{
		Machine: elf.EM_386, JumpSlot: uint32(elf.R_386_JMP_SLOT),
		GlobalData: uint32(elf.R_386_GLOB_DAT), Resolved: uint32(elf.R_386_IRELATIVE),
	},
	Minidump: cpu.Minidump{
		Processors: []uint16{minidump.X86, minidump.X86OnWin64}, Name: "x86",
		Layout: func([]byte) *cpu.ContextLayout { return &legacyContext },
	},
	PEMachine: pe.IMAGE_FILE_MACHINE_I386,
}

// noteFXSave is NT_PRXFPREG.
const noteFXSave = 0x46e62b7f

var legacyContext = cpu.ContextLayout{
	FlagsAt: 192, VectorsAt: 204, HasVectors: 0x20, GeneralAt: 156,
	General: []cpu.Register{edi, esi, ebx, edx, ecx, eax, ebp, eip, none, none, esp},
	Control: 1<<eip | 1<<esp | 1<<ebp,
}

// Narrow returns the registers of 32-bit code, from the 64-bit ones that hold them.
func Narrow(wide *cpu.Registers, wideVectors cpu.VectorValues) (narrow cpu.Registers, vectors cpu.VectorValues) {
	for i, register := range []cpu.Register{rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, rip, rflags} {
		narrow.Put(cpu.Register(i), I386.Wrap(wide.Value(register)))
	}
	vectors = cpu.VectorValues{}
	for i := range I386.Vectors.Count {
		if value := wideVectors[AMD64.Vectors.First+i]; value != nil {
			vectors[I386.Vectors.First+i] = value
		}
	}
	return narrow, vectors
}
