package snapshot

import "github.com/backtrail/backtrail/internal/cpu"

// IsCode reports whether an address is executable, as far as the snapshot can tell.
func (s *Snapshot) IsCode(address uint64) bool {
	if region := s.RegionAt(address); region != nil && !region.Unlisted {
		return region.Executable
	}
	m := s.ModuleAt(address)
	if m == nil {
		return false
	}
	if image := m.Image(); len(image.Segments) > 0 {
		segment := image.Segment(address - m.Bias)
		return segment != nil && segment.Executable
	}
	return true
}

// PlaceOf returns where a stored pointer to code leads, without any signature.
func (s *Snapshot) PlaceOf(stored uint64) cpu.Place {
	for _, bits := range s.Arch.SignedWidths {
		if address := stored & (1<<bits - 1); s.IsCode(address) {
			return s.Arch.PlaceOf(address)
		}
	}
	return s.Arch.PlaceOf(stored)
}

// InstructionAt decodes the instruction at a place. Its size is zero if there is none.
func (s *Snapshot) InstructionAt(at cpu.Place) cpu.Instruction {
	in, _ := s.Arch.Decode(Read(s, at.Address, cpu.MaxInstructionSize), at)
	return in
}
