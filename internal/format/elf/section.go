package elf

import (
	"debug/elf"
	"fmt"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Section is a section header, and the way to its contents.
type Section struct {
	Name                  string
	Type                  elf.SectionType
	Flags                 elf.SectionFlag
	Address, Offset, Size uint64
	Link, Info            uint32
	Alignment, EntrySize  uint64

	file       *File
	nameOffset uint32
	open       sync.Once
	contents   *Contents
}

func (f *File) readSection(c *cursor.Cursor, s *Section) {
	s.file = f
	s.nameOffset, s.Type, s.Flags = c.U32(), elf.SectionType(c.U32()), elf.SectionFlag(c.Uint(f.WordSize))
	s.Address, s.Offset, s.Size = c.Uint(f.WordSize), c.Uint(f.WordSize), c.Uint(f.WordSize)
	s.Link, s.Info = c.U32(), c.U32()
	s.Alignment, s.EntrySize = c.Uint(f.WordSize), c.Uint(f.WordSize)
}

func (f *File) readSections(table Table, names uint32) {
	if table.Offset == 0 || !table.fits(f.Data, 16+6*f.WordSize) || uint64(names) >= table.Count {
		return
	}
	f.Sections = make([]Section, table.Count)
	for i := range f.Sections {
		c := cursor.At(f.Data, f.Order, table.Offset+uint64(i)*table.EntrySize)
		f.readSection(&c, &f.Sections[i])
	}
	// One copy serves every name, however they overlap.
	strtab := string(f.Range(f.Sections[names].Offset, f.Sections[names].Size))
	for i := range f.Sections {
		s := &f.Sections[i]
		s.Name, _, _ = strings.Cut(strtab[min(uint64(s.nameOffset), uint64(len(strtab))):], "\x00")
	}
}

// Section returns the first section with a name and contents, or nil. A name
// that starts with .debug also finds the older .zdebug form.
func (f *File) Section(name string) *Section {
	for i := range f.Sections {
		if s := &f.Sections[i]; s.hasName(name) {
			return s
		}
	}
	return nil
}

func (s *Section) hasName(name string) bool {
	return s.Type != elf.SHT_NOBITS && (s.Name == name || s.isZdebug() && "."+s.Name[2:] == name)
}

func (s *Section) isZdebug() bool { return strings.HasPrefix(s.Name, ".zdebug") }

// IsCode reports whether the section holds instructions, or did before they were left out of a debug file.
func (s *Section) IsCode() bool {
	return s.Flags&(elf.SHF_ALLOC|elf.SHF_EXECINSTR) == elf.SHF_ALLOC|elf.SHF_EXECINSTR
}

// IsCompressed reports whether the contents have to be inflated.
func (s *Section) IsCompressed() bool { return s.Flags&elf.SHF_COMPRESSED != 0 || s.isZdebug() }

// Contents returns the way to read parts of the section. A nil section is empty.
func (s *Section) Contents() *Contents {
	if s == nil || s.Type == elf.SHT_NOBITS {
		return &Contents{}
	}
	s.open.Do(func() {
		switch stored := s.file.Range(s.Offset, s.Size); {
		case uint64(len(stored)) < s.Size:
			s.contents = &Contents{err: fmt.Errorf("section %s is cut short", s.Name)}
		case s.IsCompressed():
			s.contents = s.compressed(stored)
		default:
			s.contents = plainContents(stored)
		}
	})
	return s.contents
}

// Data returns all of the contents.
func (s *Section) Data() ([]byte, error) {
	contents := s.Contents()
	data := contents.Range(0, contents.Len())
	if err := contents.Err(); err != nil {
		return nil, err
	}
	return data, nil
}
