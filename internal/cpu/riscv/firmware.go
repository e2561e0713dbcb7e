package riscv

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/elf"
)

// Bare32 and Bare64 run with no operating system. Their traps are those of the manual's volume II, under mcause.
var (
	Bare32 = bare(RV32)
	Bare64 = bare(RV64)
)

func bare(hosted *cpu.Arch) *cpu.Arch {
	a := *hosted
	a.Linux.Trampolines = nil
	a.Firmware = &cpu.Firmware{
		Accepts: func(*elf.File) bool { return true }, Label: label, Clues: []string{"pc", "PC"},
		Explain:    func(p *cpu.Printout) cpu.Trap { return explain(p, a.PointerSize) },
		Contexts:   func(p *cpu.Printout) []cpu.Registers { return contexts(&a, p) },
		LeavesTrap: func(code []byte) bool { return bytes.HasPrefix(code, []byte("\x73\x00\x20\x30")) }, // mret
	}
	return &a
}

func label(word string) string {
	switch word {
	case "mepc", "epc", "sepc":
		return "pc"
	case "fp":
		return "s0"
	case "mcause", "scause":
		return "mcause"
	case "mtval", "stval", "mbadaddr":
		return "mtval"
	}
	if digits, isNumbered := strings.CutPrefix(word, "x"); isNumbered {
		if number, err := strconv.ParseUint(digits, 10, 5); err == nil && number > 0 {
			return registerNames[number]
		}
	}
	if slices.Contains(registerNames[1:], word) {
		return word
	}
	return ""
}

// contexts takes each stack pointer that was printed, as NuttX prints that of its handler too.
func contexts(a *cpu.Arch, p *cpu.Printout) (found []cpu.Registers) {
	const most = 8
	registers, pointers := p.Registers(a), p.All("sp")
	if _, hasPC := registers.Get(pc); !hasPC {
		return nil
	}
	if len(pointers) == 0 && len(p.Memory) > 0 {
		pointers = []uint64{p.Memory[0].Address}
	}
	if len(pointers) == 0 {
		return []cpu.Registers{registers}
	}
	for _, pointer := range pointers[:min(len(pointers), most)] {
		if registers.Put(sp, pointer); !slices.Contains(found, registers) {
			found = append(found, registers)
		}
	}
	return found
}

// exceptions is indexed by mcause.
var exceptions = [...]cpu.Trap{
	0:  {Called: "a misaligned instruction fault", Cause: cpu.RefusedFetch},
	1:  {Called: "an instruction access fault", Cause: cpu.RefusedFetch},
	2:  {Called: "an illegal instruction fault", Cause: cpu.UndefinedInstruction},
	3:  {Called: "a breakpoint trap", Cause: cpu.Breakpoint},
	4:  {Called: "a misaligned load fault", Cause: cpu.MisalignedAccess, Reads: true},
	5:  {Called: "a load access fault", Cause: cpu.RefusedAccess, Reads: true},
	6:  {Called: "a misaligned store fault", Cause: cpu.MisalignedAccess, Writes: true},
	7:  {Called: "a store access fault", Cause: cpu.RefusedAccess, Writes: true},
	8:  {Called: "an environment call", Cause: cpu.SystemCall},
	9:  {Called: "an environment call", Cause: cpu.SystemCall},
	11: {Called: "an environment call", Cause: cpu.SystemCall},
	12: {Called: "an instruction page fault", Cause: cpu.RefusedFetch},
	13: {Called: "a load page fault", Cause: cpu.RefusedAccess, Reads: true},
	15: {Called: "a store page fault", Cause: cpu.RefusedAccess, Writes: true},
}

func explain(p *cpu.Printout, wordSize int) (trap cpu.Trap) {
	cause, printed := p.First("mcause")
	// The CLIC keeps its own state in bits 16 to 30. No cause has the four below those.
	code, isInterrupt := cause&0xffff, cause>>(8*wordSize-1) != 0
	switch {
	case !printed || code > 0xfff:
		return trap
	case isInterrupt:
		trap.Called = fmt.Sprint("an interrupt, number ", code)
	case code < uint64(len(exceptions)) && exceptions[code].Called != "":
		trap = exceptions[code]
	default:
		trap.Called = "a trap of this chip's own"
	}
	_, trap.Name, _ = strings.Cut(trap.Called, " ")
	trap.Basis = fmt.Sprintf("mcause %#x", cause)
	// A CPU may always leave mtval at zero.
	if address, _ := p.First("mtval"); address != 0 && (trap.Reads || trap.Writes || trap.Cause == cpu.RefusedFetch) {
		trap.Address, trap.HasAddress = address, true
	}
	return trap
}
