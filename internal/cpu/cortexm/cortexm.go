// Package cortexm describes ARM's M profile, from the Cortex-M0 to the M33, as it differs from package arm:
// its exceptions, and the registers that say why one was taken. See the ARMv7-M Architecture
// Reference Manual, B1.5 and B3.2, and the ARMv8-M one, B3.
package cortexm

import (
	"bytes"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/elf"
)

const r4, r7, r12, sp, lr, pc, xpsr, psp cpu.Register = 4, 7, 12, 13, 14, 15, 16, 17

// The fields of xPSR. The padding bit is only in a copy that an exception has pushed.
const (
	exceptionNumber = 0x1ff
	paddedBit       = 1 << 9
	thumbBit        = 1 << 24
)

// Arch is a Cortex-M whose firmware leaves any FPU off, and WithFPU one that may push its registers too.
// Their programs are ARM's, so only a snapshot has these.
var (
	Arch    = newArch(false)
	WithFPU = newArch(true)
)

func newArch(hasFPU bool) *cpu.Arch {
	a := *arm.Arch
	a.RegisterNames = slices.Concat(a.RegisterNames[:xpsr], []string{"xpsr", "psp"})
	a.Linux.Trampolines = nil
	a.Firmware = &cpu.Firmware{
		Accepts: func(file *elf.File) bool { return accepts(file, hasFPU) },
		Label:   func(word string) string { return label(&a, word) }, Phrase: phrase,
		Clues:   []string{"pc", "PC", "r15", "R15", "SR", "sr", "EXC_RET", "exc_ret", "nstruction address"},
		Explain: explain, Contexts: func(p *cpu.Printout) []cpu.Registers { return contexts(&a, p, hasFPU) },
		CompactOnly: true, Strayed: strayed, Handling: handling,
		IsExceptionReturn: isExceptionReturn, Interrupted: interrupted, FindBanked: findProcessStack, Vector: vector, Exception: exception,
	}
	return &a
}

// accepts goes by a program's build attributes, or by the description of the registers that gdb puts in a core.
func accepts(file *elf.File, hasFPU bool) bool {
	const profile, floatingPoint = 7, 10
	if section := file.Section(".ARM.attributes"); section != nil {
		attributes, _ := section.Data()
		return attribute(attributes, profile) == 'M' && hasFPU == (attribute(attributes, floatingPoint) != 0)
	}
	for note := range file.Notes() {
		if note.Owner == "GDB" && bytes.Contains(note.Data, []byte("arm.m-profile")) {
			return true
		}
	}
	return false
}

// attribute returns one of the first few build attributes, or zero. Those before it are single bytes, but for three strings.
func attribute(attributes []byte, tag byte) byte {
	const rawName, name, conformance, fileHeader = 4, 5, 67, 5
	_, tags, _ := bytes.Cut(attributes, []byte("aeabi\x00"))
	for c := cursor.At(tags, cursor.Little, fileHeader); c.Left() > 0 && c.Err() == nil; {
		switch c.U8() {
		case rawName, name, conformance:
			c.CString()
		case tag:
			return c.U8()
		default:
			c.U8()
		}
	}
	return 0
}

func label(a *cpu.Arch, word string) string {
	switch word {
	case "r00", "r01", "r02", "r03", "r04", "r05", "r06", "r07", "r08", "r09":
		return "r" + word[2:]
	case "r13":
		return "sp"
	case "r14":
		return "lr"
	case "r15", "program counter", "instruction address":
		return "pc"
	case "link register":
		return "lr"
	case "stack pointer":
		return "sp"
	case "ip":
		return "r12"
	case "psr":
		return "xpsr"
	case "exc_ret", "excret", "excreturn", "exc_lr", "lr_exc", "exrt", "exc return":
		return "exc_return"
	case "cfaults", "mmfs":
		return "cfsr"
	case "hfaults":
		return "hfsr"
	case "mfsr":
		return "mmfsr"
	case "bfaultaddr":
		return "bfar"
	case "mmar", "mfar":
		return "mmfar"
	case "exc_return", "msp", "fp", "cfsr", "hfsr", "mmfsr", "bfsr", "ufsr", "sfsr", "bfar", "mmfar", "sfar":
		return word
	}
	switch {
	case word == "occurred address", word == "fault address", strings.HasSuffix(word, "错误的地址"):
		return "far"
	case slices.Contains(a.RegisterNames, word):
		return word
	}
	return ""
}

// strayed knows a jump to an even address, which asks for the instruction set that these CPUs lack.
func strayed(registers *cpu.Registers) bool {
	flags, known := registers.Get(xpsr)
	return known && flags&thumbBit == 0
}

// faultNumbered returns the fault whose number is in an xPSR, or nothing.
func faultNumbered(flags uint64) string {
	names := [...]string{3: hardFault, 4: memManage, 5: busFault, 6: usageFault, 7: secureFault, 8: ""}
	return names[min(flags&exceptionNumber, uint64(len(names)-1))]
}

func handling(registers *cpu.Registers) cpu.Trap {
	name := faultNumbered(registers.Value(xpsr))
	return cpu.Trap{Name: name, Called: called(name)}
}

// vector knows a table by its first two words: the top of the stack, and a pointer to Thumb code.
func vector(table []byte, number int) uint64 {
	c := cursor.New(table, cursor.Little)
	if stack, reset := c.U32(), c.U32(); stack == 0 || stack%4 != 0 || reset%2 == 0 {
		return 0
	}
	c.Seek(4 * uint64(number))
	return uint64(c.U32())
}

func exception(registers *cpu.Registers) (int, bool) {
	flags, known := registers.Get(xpsr)
	return int(flags & exceptionNumber), known
}
