package module

import (
	stdelf "debug/elf"

	"github.com/backtrail/backtrail/internal/format/elf"
)

// IsObject reports whether the image is an object file or a kernel module, whose sections all start at 0.
func (m *Image) IsObject() bool { return m.ELF != nil && m.ELF.Type == stdelf.ET_REL }

// SectionNamed returns an ELF section, even one whose contents a debug file leaves out, or nil.
func (m *Image) SectionNamed(name string) *elf.Section {
	return m.firstSection(func(s *elf.Section) bool { return s.Name == name })
}

func (m *Image) firstSection(wanted func(*elf.Section) bool) *elf.Section {
	if m.ELF == nil {
		return nil
	}
	for i := range m.ELF.Sections {
		if s := &m.ELF.Sections[i]; wanted(s) {
			return s
		}
	}
	return nil
}

// OwnAddress turns an address as a disassembler shows it into the image's own.
// In an object file it is taken for an offset in the first section that is large enough, code first.
func (m *Image) OwnAddress(shown uint64) (uint64, bool) {
	if !m.IsObject() {
		return m.FromVirtual(shown), true
	}
	s := m.firstSection(func(s *elf.Section) bool { return s.IsCode() && shown < s.Size })
	if s == nil {
		s = m.firstSection(func(s *elf.Section) bool { return s.Flags&stdelf.SHF_ALLOC != 0 && shown < s.Size })
	}
	if s == nil {
		return 0, false
	}
	return s.Address + shown, true
}

// ShownAddress is the reverse of OwnAddress.
func (m *Image) ShownAddress(own uint64) uint64 {
	if !m.IsObject() {
		return own
	}
	if s := m.firstSection(func(s *elf.Section) bool { return s.Flags&stdelf.SHF_ALLOC != 0 && own-s.Address <= s.Size }); s != nil {
		return own - s.Address
	}
	return own
}
