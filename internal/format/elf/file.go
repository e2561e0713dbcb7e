// Package elf reads ELF files of any class, byte order and machine, without
// copying them. See the System V gABI, chapters 4 and 5.
package elf

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// errNotELF means that the data does not start as an ELF file does.
var errNotELF = errors.New("not an ELF file")

// File is a parsed ELF file. It is safe for concurrent use.
type File struct {
	Data     []byte
	Order    cursor.Order
	WordSize int
	Type     elf.Type
	Machine  elf.Machine
	Entry    uint64
	Flags    uint32
	Segments []Segment
	// Sections is empty if the section table is missing or cut off.
	Sections []Section
	// SegmentTable and SectionTable are where the ELF header puts the other headers.
	SegmentTable, SectionTable Table
	// Forget, if set, is told of stretches of Data that need not stay in memory.
	Forget func(offset, size uint64)

	// namesIndex is that of the section that holds the sections' names.
	namesIndex uint32

	intact atomic.Pointer[func() bool]
}

// Segment is a program header.
type Segment struct {
	Type                            elf.ProgType
	Flags                           elf.ProgFlag
	Offset, Address                 uint64
	FileSize, MemorySize, Alignment uint64
}

// Table is the place of the program or section headers in the file.
type Table struct{ Offset, EntrySize, Count uint64 }

// Is reports whether data starts as an ELF file does.
func Is(data []byte) bool { return bytes.HasPrefix(data, []byte(elf.ELFMAG)) }

// ParseHeader reads the ELF header alone.
func ParseHeader(data []byte) (*File, error) {
	if !Is(data) {
		return nil, errNotELF
	}
	identity := cursor.At(data, cursor.Little, elf.EI_CLASS)
	f := &File{Data: data, WordSize: 4 * int(identity.U8()), Order: elf.Data(identity.U8()) == elf.ELFDATA2MSB}
	if identity.Err() == nil && f.WordSize != 4 && f.WordSize != 8 {
		return nil, errors.New("its ELF header is damaged: it is neither 32-bit nor 64-bit")
	}
	segments, sections := &f.SegmentTable, &f.SectionTable
	c := cursor.At(data, f.Order, elf.EI_NIDENT)
	f.Type, f.Machine = elf.Type(c.U16()), elf.Machine(c.U16())
	c.Skip(4)
	f.Entry, segments.Offset, sections.Offset = c.Uint(f.WordSize), c.Uint(f.WordSize), c.Uint(f.WordSize)
	f.Flags = c.U32()
	c.Skip(2)
	segments.EntrySize, segments.Count = uint64(c.U16()), uint64(c.U16())
	sections.EntrySize, sections.Count = uint64(c.U16()), uint64(c.U16())
	f.namesIndex = uint32(c.U16())
	if c.Err() != nil {
		return nil, errors.New("it is cut short inside its ELF header")
	}
	return f, nil
}

// Parse reads all the headers.
func Parse(data []byte) (*File, error) {
	f, err := ParseHeader(data)
	if err != nil {
		return nil, err
	}
	segments, sections, names := f.SegmentTable, f.SectionTable, f.namesIndex
	// Counts too large for the header are kept in section 0.
	if c := cursor.At(data, f.Order, sections.Offset); sections.Offset != 0 {
		var first Section
		f.readSection(&c, &first)
		if segments.Count == 0xffff {
			segments.Count = f.countSegments(segments, first.Info)
		}
		if sections.Count == 0 {
			sections.Count = first.Size
		}
		if names == uint32(elf.SHN_XINDEX) {
			names = first.Link
		}
	}
	if err := f.ReadSegments(data, segments); err != nil {
		return nil, err
	}
	f.readSections(sections, names)
	if f.Type == elf.ET_REL {
		f.placeSections()
	}
	return f, nil
}

// countSegments returns the size of an extended program header table. A core
// that is cut short has lost the count, but its notes follow the table directly.
func (f *File) countSegments(table Table, stated uint32) uint64 {
	if stated != 0 || table.EntrySize == 0 {
		return uint64(stated)
	}
	c := cursor.At(f.Data, f.Order, table.Offset)
	return (f.readSegment(&c).Offset - table.Offset) / table.EntrySize
}

func (t Table) fits(data []byte, leastEntrySize int) bool {
	size := uint64(len(data))
	return t.EntrySize >= uint64(leastEntrySize) && t.Offset <= size && t.Count <= (size-t.Offset)/t.EntrySize
}

// ReadSegments sets Segments from a table in some data, which need not be the file's.
func (f *File) ReadSegments(data []byte, table Table) error {
	if table.Count == 0 {
		return nil
	}
	if !table.fits(data, 8+6*f.WordSize) {
		return fmt.Errorf("it is cut short or damaged: its %d program headers do not fit in it", table.Count)
	}
	f.Segments = make([]Segment, table.Count)
	for i := range f.Segments {
		c := cursor.At(data, f.Order, table.Offset+uint64(i)*table.EntrySize)
		f.Segments[i] = f.readSegment(&c)
	}
	return nil
}

func (f *File) readSegment(c *cursor.Cursor) Segment {
	s := Segment{Type: elf.ProgType(c.U32())}
	if f.WordSize == 8 {
		s.Flags = elf.ProgFlag(c.U32())
	}
	s.Offset, s.Address = c.Uint(f.WordSize), c.Uint(f.WordSize)
	c.Skip(uint64(f.WordSize))
	s.FileSize, s.MemorySize = c.Uint(f.WordSize), c.Uint(f.WordSize)
	if f.WordSize == 4 {
		s.Flags = elf.ProgFlag(c.U32())
	}
	s.Alignment = c.Uint(f.WordSize)
	return s
}

// Range returns as much of a stretch of the file as is there.
func (f *File) Range(offset, size uint64) []byte {
	rest := f.Data[min(offset, uint64(len(f.Data))):]
	return rest[:min(size, uint64(len(rest)))]
}

// Segment returns the first segment of a type, or nil.
func (f *File) Segment(kind elf.ProgType) *Segment {
	for i := range f.Segments {
		if f.Segments[i].Type == kind {
			return &f.Segments[i]
		}
	}
	return nil
}

// At returns the file's bytes from a virtual address to the end of its segment, or nil.
func (f *File) At(address uint64) []byte {
	for i := range f.Segments {
		s := &f.Segments[i]
		if into := address - s.Address; s.Type == elf.PT_LOAD && into < s.FileSize {
			return f.Range(s.Offset+into, s.FileSize-into)
		}
	}
	return nil
}

// Span returns the virtual address of the file's first byte, and the end of its last segment.
func (f *File) Span() (start, end uint64) {
	if first := f.Segment(elf.PT_LOAD); first != nil {
		start = first.Address - min(first.Offset, first.Address)
	}
	for _, s := range f.Segments {
		if s.Type == elf.PT_LOAD {
			end = max(end, s.Address+s.MemorySize)
		}
	}
	return start, end
}
