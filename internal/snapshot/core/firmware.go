package core

import (
	"bytes"
	stdelf "debug/elf"
	"fmt"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// readFirmware completes the snapshot of a board that has no operating system. Its core names no file.
func readFirmware(s *snapshot.Snapshot, file *elf.File, arch *cpu.Arch, finder *locate.Finder) {
	// The segments are only what gdb chose to save, and so no map of what is there.
	s.Arch, s.Regions = arch, nil
	if handling := arch.Firmware.Handling; handling != nil {
		if trap := handling(&s.Threads[0].Registers); trap.Name != "" {
			s.Fault = &snapshot.Fault{Thread: s.Threads[0].ID, Trap: &trap}
		}
	}
	if find := arch.Firmware.FindBanked; find != nil {
		var memory []cpu.Stretch
		for _, segment := range file.Segments {
			if segment.Type == stdelf.PT_LOAD {
				memory = append(memory, cpu.Stretch{Address: segment.Address, Bytes: file.Range(segment.Offset, segment.FileSize)})
			}
		}
		find(&s.Threads[0].Registers, memory)
	}
	problem := "The core is of firmware, and does not name it; pass its ELF file with -e FILE."
	for _, image := range finder.Given() {
		if own := image.Firmware(); own != nil && own.Name == arch.Name && hasSameCode(s, image) {
			s.Program, s.Modules = image.Path, []*module.Module{image.AsFirmware()}
			return
		}
		if image.HasCode() {
			problem = fmt.Sprintf("%s is not the firmware that ran (its code differs from the core's), so it was not used; pass the right build with -e FILE.", image.Path)
		}
	}
	s.Warnings = append(s.Warnings, problem)
}

// hasSameCode compares an image with what the core holds of it. Code that runs from RAM may not have been copied there yet.
func hasSameCode(s *snapshot.Snapshot, image *module.Image) bool {
	compared := false
	for _, section := range image.Sections {
		if !section.Code || !section.Loaded {
			continue
		}
		own := image.Bytes(section.Address)
		own = own[:min(uint64(len(own)), section.Size)]
		saved := snapshot.Read(s.Memory, section.Address, len(own))
		holdsPC := section.Holds(s.Threads[0].Registers.Value(s.Arch.PC))
		if bytes.HasPrefix(own, saved) {
			compared = compared || len(saved) > 0 || holdsPC
		} else if holdsPC || !image.Segment(section.Address).Writable {
			return false
		}
	}
	return compared
}
