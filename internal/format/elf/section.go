package elf

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Limits on what a compressed section may claim to hold.
const (
	maxInflatedSize  = 1<<31 - 1
	maxInflatedRatio = 2000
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
	inflate    sync.Once
	inflated   []byte
	err        error
}

func (f *File) readSection(c *cursor.Cursor, s *Section) {
	s.file = f
	s.nameOffset, s.Type, s.Flags = c.U32(), elf.SectionType(c.U32()), elf.SectionFlag(c.Uint(f.WordSize))
	s.Address, s.Offset, s.Size = c.Uint(f.WordSize), c.Uint(f.WordSize), c.Uint(f.WordSize)
	s.Link, s.Info = c.U32(), c.U32()
	s.Alignment, s.EntrySize = c.Uint(f.WordSize), c.Uint(f.WordSize)
}

func (f *File) readSections(table headerTable, names uint32) {
	if table.offset == 0 || !table.fits(f.Data, 16+6*f.WordSize) || uint64(names) >= table.count {
		return
	}
	f.Sections = make([]Section, table.count)
	for i := range f.Sections {
		c := cursor.At(f.Data, f.Order, table.offset+uint64(i)*table.entrySize)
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
		s := &f.Sections[i]
		if s.Type != elf.SHT_NOBITS && (s.Name == name || s.isZdebug() && "."+s.Name[2:] == name) {
			return s
		}
	}
	return nil
}

func (s *Section) isZdebug() bool { return strings.HasPrefix(s.Name, ".zdebug") }

// Data returns the contents, which it inflates once if need be. A nil section is empty.
func (s *Section) Data() ([]byte, error) {
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil, nil
	}
	stored := s.file.Range(s.Offset, s.Size)
	if uint64(len(stored)) < s.Size {
		return nil, fmt.Errorf("section %s is cut short", s.Name)
	}
	if s.Flags&elf.SHF_COMPRESSED == 0 && !s.isZdebug() {
		return stored, nil
	}
	s.inflate.Do(func() {
		if s.inflated, s.err = s.decompress(stored); s.err != nil {
			s.inflated, s.err = nil, fmt.Errorf("section %s cannot be decompressed: %w", s.Name, s.err)
		}
	})
	return s.inflated, s.err
}

func (s *Section) decompress(stored []byte) ([]byte, error) {
	var size uint64
	method := elf.COMPRESS_ZLIB
	c := cursor.New(stored, s.file.Order)
	if s.isZdebug() {
		c = cursor.At(stored, cursor.Big, uint64(len("ZLIB")))
		size = c.U64()
	} else {
		method = elf.CompressionType(c.U32())
		c.Seek(uint64(s.file.WordSize))
		size = c.Uint(s.file.WordSize)
		c.Skip(uint64(s.file.WordSize))
	}
	if size > maxInflatedSize || size/maxInflatedRatio > uint64(len(stored)) {
		return nil, fmt.Errorf("it claims to hold %d bytes, which is past the limit", size)
	}
	var reader io.Reader
	switch method {
	case elf.COMPRESS_ZLIB:
		z, err := zlib.NewReader(bytes.NewReader(c.Rest()))
		if err != nil {
			return nil, err
		}
		reader = z
	case elf.COMPRESS_ZSTD:
		z, err := zstd.NewReader(bytes.NewReader(c.Rest()), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer z.Close()
		reader = z
	default:
		return nil, errors.New("its compression method is unknown")
	}
	inflated := make([]byte, size)
	_, err := io.ReadFull(reader, inflated)
	return inflated, err
}
