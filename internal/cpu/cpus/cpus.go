// Package cpus is the table of the processors whose stacks can be unwound. Each look-up returns nil for any other.
package cpus

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm"
	"github.com/backtrail/backtrail/internal/cpu/arm64"
	"github.com/backtrail/backtrail/internal/cpu/mips"
	"github.com/backtrail/backtrail/internal/cpu/riscv"
	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/elf"
)

// All has a row for each processor.
var All = []*cpu.Arch{
	x86.I386,
	x86.AMD64,
	arm.Arch,
	arm64.Arch,
	riscv.RV64,
	riscv.RV32,
	mips.Big,
	mips.Little,
}

func find(match func(*cpu.Arch) bool) *cpu.Arch {
	if i := slices.IndexFunc(All, match); i >= 0 {
		return All[i]
	}
	return nil
}

// Named returns the processor that a report, or GOARCH, names.
func Named(name string) *cpu.Arch {
	return find(func(a *cpu.Arch) bool { return a.Name == name })
}

// ForELF returns the processor that an ELF header names.
func ForELF(file *elf.File) *cpu.Arch {
	return find(func(a *cpu.Arch) bool {
		return a.ELF.Machine == file.Machine && a.Order == file.Order && a.PointerSize == file.WordSize && (a.ELF.Accepts == nil || a.ELF.Accepts(file.Flags))
	})
}

// ForPE returns the processor that a PE or PDB file names.
func ForPE(machine uint16) *cpu.Arch {
	return find(func(a *cpu.Arch) bool { return a.PEMachine == machine && machine != 0 })
}

// ForMinidump returns the processor that a minidump names.
func ForMinidump(processor uint16, order cursor.Order) *cpu.Arch {
	return find(func(a *cpu.Arch) bool { return slices.Contains(a.Minidump.Processors, processor) && a.Order == order })
}

// ForBreakpad returns the processor that a Breakpad symbol file names.
func ForBreakpad(name string) *cpu.Arch {
	return find(func(a *cpu.Arch) bool { return a.Minidump.Name == name && name != "" })
}

// Titles lists all the processors, for a sentence.
func Titles() string {
	var titles []string
	for _, a := range All {
		titles = append(titles, a.Title)
	}
	titles = slices.Compact(titles)
	last := len(titles) - 1
	return strings.Join(titles[:last], ", ") + " and " + titles[last]
}
