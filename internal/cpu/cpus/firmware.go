package cpus

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/cortexm"
	"github.com/backtrail/backtrail/internal/cpu/riscv"
	"github.com/backtrail/backtrail/internal/format/elf"
)

// FirmwareFor returns the processor that a program or a core is for, as it is with no operating system.
func FirmwareFor(file *elf.File) *cpu.Arch {
	for _, a := range []*cpu.Arch{cortexm.Arch, cortexm.WithFPU, riscv.Bare32, riscv.Bare64} {
		if hosted := ForELF(file); hosted != nil && hosted.Name == a.Name && a.Firmware.Accepts(file) {
			return a
		}
	}
	return nil
}
