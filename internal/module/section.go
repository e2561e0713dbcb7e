package module

import "slices"

// Section is a named part of an ELF image. A debug file lists those whose contents it leaves out too.
type Section struct {
	Name          string
	Address, Size uint64
	// Loaded is set if it takes room in memory, and Code if that holds instructions.
	Loaded, Code bool
}

// Holds reports whether an address is in the section.
func (s *Section) Holds(address uint64) bool { return address-s.Address < s.Size }

// SectionNamed returns the first section of a name, or nil.
func (m *Image) SectionNamed(name string) *Section {
	return m.firstSection(func(s Section) bool { return s.Name == name })
}

func (m *Image) firstSection(wanted func(Section) bool) *Section {
	if i := slices.IndexFunc(m.Sections, wanted); i >= 0 {
		return &m.Sections[i]
	}
	return nil
}

// FromVirtual returns the image's own form of an address as a user gives it. For a
// PE file, GNU's tools and MAP files count from the preferred base; Microsoft's give RVAs.
func (m *Image) FromVirtual(address uint64) uint64 {
	if rva := address - m.PreferredBase; rva < m.End {
		return rva
	}
	return address
}

// OwnAddress turns an address as a disassembler shows it into the image's own.
// In an object file it is taken for an offset in the first section that is large enough, code first.
func (m *Image) OwnAddress(shown uint64) (uint64, bool) {
	if !m.unlinked {
		return m.FromVirtual(shown), true
	}
	s := m.firstSection(func(s Section) bool { return s.Code && shown < s.Size })
	if s == nil {
		s = m.firstSection(func(s Section) bool { return s.Loaded && shown < s.Size })
	}
	if s == nil {
		return 0, false
	}
	return s.Address + shown, true
}

// ShownAddress is the reverse of OwnAddress.
func (m *Image) ShownAddress(own uint64) uint64 {
	if !m.unlinked {
		return own
	}
	if s := m.firstSection(func(s Section) bool { return s.Loaded && own-s.Address <= s.Size }); s != nil {
		return own - s.Address
	}
	return own
}
