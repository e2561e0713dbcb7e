package module

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
)

// Firmware returns the CPU of an image that may run with no operating system, or nil. Linux, and programs for it, do not.
func (m *Image) Firmware() *cpu.Arch {
	ofLinux := []string{".note.ABI-tag", "__ksymtab", "__param", ".go.buildinfo"}
	if m.Format != ELF || m.Movable || m.NeedsLoader || m.unlinked || !m.HasCode() || slices.ContainsFunc(ofLinux, m.Has) {
		return nil
	}
	return cpus.FirmwareFor(elfOf(m))
}

// AsFirmware returns an image as the only module of a board, at the addresses that it was linked for.
func (m *Image) AsFirmware() *Module {
	loaded := &Module{Path: m.Path, ID: m.ID, Base: m.Start, End: m.End, Main: true, Load: func() (*Image, error) { return m, nil }}
	// Unlike a process's, its segments may come in any order.
	for _, s := range m.Segments {
		loaded.Base, loaded.End = min(loaded.Base, s.Address), max(loaded.End, s.Address+s.Size)
	}
	return loaded
}

// Vector returns the handler that firmware has for an exception, or zero. Its table starts some section.
func (m *Image) Vector(firmware *cpu.Firmware, number int) uint64 {
	for i := 0; i < len(m.Sections) && firmware.Vector != nil; i++ {
		table := m.Bytes(m.Sections[i].Address)
		if reset := firmware.Vector(table, cpu.ResetVector); reset != 0 && m.Sections[i].Loaded && m.StartsFunction(m.Arch.PlaceOf(reset).Address) {
			return firmware.Vector(table, number)
		}
	}
	return 0
}

// StartsFunction reports whether a symbol or a table has one start at an address.
func (m *Image) StartsFunction(address uint64) bool {
	start, _, ok := m.Extent(address)
	return ok && start == address
}
