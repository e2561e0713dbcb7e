// Package pe reads Windows executables and DLLs, from a file or from memory:
// their headers, exports, COFF symbols and x64 unwind tables. Addresses are RVAs.
//
// It follows Microsoft's "PE Format" and "x64 exception handling".
package pe

import (
	"bytes"
	stdpe "debug/pe"
	"errors"
	"strconv"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

const (
	signatureOffset   = 0x3c
	sectionHeaderSize = 40
	symbolSize        = 18
	magic32, magic64  = 0x10b, 0x20b
	// maxSections is ten times what the loader of Windows XP allowed.
	maxSections = 1024
	// headerLimit is how much of a loaded image is taken for its headers.
	headerLimit = 4096
)

var errHeaders = errors.New("its PE headers are damaged or cut short")

// File is a PE image.
type File struct {
	Machine     uint16
	PointerSize int
	// Timestamp and Size identify a build, as they do on a symbol server.
	Timestamp, Size uint32
	Checksum, Entry uint32
	// Base is the address that it was linked for.
	Base     uint64
	Sections []Section
	// Data is the file. It is nil for an image in memory.
	Data []byte

	directories      [16]Directory
	symbols, strings []byte
}

// Directory is one of the tables that the header points to.
type Directory struct{ Address, Size uint32 }

// Section is a part of the image.
type Section struct {
	Name                             string
	Address, Size, FileOffset, Flags uint32
	// Data may be shorter than Size.
	Data     []byte
	fileSize uint32
}

// Executable reports whether the section holds code.
func (s *Section) Executable() bool { return s.Flags&stdpe.IMAGE_SCN_MEM_EXECUTE != 0 }

// Writable reports whether the program may change the section.
func (s *Section) Writable() bool { return s.Flags&stdpe.IMAGE_SCN_MEM_WRITE != 0 }

// Is reports whether data starts as a PE file does.
func Is(data []byte) bool { return bytes.HasPrefix(data, []byte("MZ")) }

// Parse reads the contents of a file.
func Parse(data []byte) (*File, error) {
	f, err := parseHeaders(data)
	if err != nil {
		return nil, err
	}
	f.Data = data
	for i := range f.Sections {
		s := &f.Sections[i]
		s.Data = clip(data, uint64(s.FileOffset), uint64(min(s.Size, s.fileSize)))
		if len(s.Data) < int(min(s.Size, s.fileSize, 1<<31-1)) && s.FileOffset != 0 {
			return nil, errors.New("it is cut short; copy it again")
		}
		if offset, err := strconv.ParseUint(s.Name[min(1, len(s.Name)):], 10, 32); err == nil && s.Name[0] == '/' {
			name, _, _ := bytes.Cut(clip(f.strings, offset, 256), []byte{0})
			s.Name = string(name)
		}
	}
	return f, nil
}

// Loaded is an image as the loader mapped it. It returns as many of the bytes at an RVA as it has.
type Loaded func(address, size uint32) []byte

// Headers reads only the headers, and the record of the PDB.
func (read Loaded) Headers() (*File, CodeView, error) {
	f, err := parseHeaders(read(0, headerLimit))
	if err != nil {
		return nil, CodeView{}, err
	}
	return f, f.codeView(read), nil
}

// Parse reads the whole image.
func (read Loaded) Parse() (*File, error) {
	f, err := parseHeaders(read(0, headerLimit))
	if err != nil {
		return nil, err
	}
	// The symbol table is not loaded.
	f.symbols, f.strings = nil, nil
	var end uint64
	for i := range f.Sections {
		s := &f.Sections[i]
		if uint64(s.Address) < end {
			return nil, errHeaders
		}
		end = uint64(s.Address) + uint64(s.Size)
		if s.Flags&stdpe.IMAGE_SCN_MEM_DISCARDABLE == 0 {
			s.Data = read(s.Address, min(s.Size, s.fileSize))
		}
	}
	return f, nil
}

func parseHeaders(data []byte) (*File, error) {
	c := cursor.At(data, cursor.Little, signatureOffset)
	c.Seek(uint64(c.U32()))
	if !Is(data) || string(c.Bytes(4)) != "PE\x00\x00" {
		return nil, errHeaders
	}
	f := &File{Machine: c.U16()}
	sections := uint64(c.U16())
	f.Timestamp = c.U32()
	if offset, count := uint64(c.U32()), uint64(c.U32()); offset != 0 {
		f.symbols = clip(data, offset, count*symbolSize)
		f.strings = clip(data, offset+count*symbolSize, uint64(len(data)))
	}
	optionalSize := c.U16()
	c.Skip(2)
	optional := c.Sub(uint64(optionalSize))
	f.Sections = ParseSections(c.Bytes(sections * sectionHeaderSize))
	if !f.parseOptional(&optional) || c.Err() != nil || sections > maxSections {
		return nil, errHeaders
	}
	return f, nil
}

func (f *File) parseOptional(c *cursor.Cursor) bool {
	magic := c.U16()
	c.Seek(16)
	f.Entry = c.U32()
	switch magic {
	case magic32:
		c.Seek(28)
		f.PointerSize = 4
	case magic64:
		c.Seek(24)
		f.PointerSize = 8
	default:
		return false
	}
	f.Base = c.Uint(f.PointerSize)
	c.Seek(56)
	f.Size = c.U32()
	c.Seek(64)
	f.Checksum = c.U32()
	c.Seek(76 + 4*uint64(f.PointerSize))
	for i := range min(c.U32(), uint32(len(f.directories))) {
		f.directories[i] = Directory{c.U32(), c.U32()}
	}
	return c.Err() == nil
}

// ParseSections reads a table of section headers, of which a PDB keeps a copy.
func ParseSections(table []byte) []Section {
	sections := make([]Section, min(len(table)/sectionHeaderSize, maxSections))
	c := cursor.New(table, cursor.Little)
	for i := range sections {
		s := &sections[i]
		s.Name = string(bytes.TrimRight(c.Bytes(8), "\x00"))
		s.Size, s.Address, s.fileSize, s.FileOffset = c.U32(), c.U32(), c.U32(), c.U32()
		c.Skip(12)
		s.Flags = c.U32()
		if s.Size == 0 {
			s.Size = s.fileSize
		}
	}
	return sections
}

// Section returns the section with a name, or nil.
func (f *File) Section(name string) *Section {
	for i := range f.Sections {
		if f.Sections[i].Name == name {
			return &f.Sections[i]
		}
	}
	return nil
}

// SectionAt returns the section that holds an address, or nil.
func (f *File) SectionAt(address uint32) *Section {
	for i := range f.Sections {
		if s := &f.Sections[i]; address-s.Address < s.Size {
			return s
		}
	}
	return nil
}

// Bytes returns the bytes from an address to the end of its section.
func (f *File) Bytes(address uint32) []byte {
	if s := f.SectionAt(address); s != nil {
		return clip(s.Data, uint64(address-s.Address), uint64(s.Size))
	}
	return nil
}

// Directory returns the contents of a table, given as one of debug/pe's IMAGE_DIRECTORY_ENTRY constants.
func (f *File) Directory(index int) []byte {
	d := f.directories[index]
	return f.read(d.Address, d.Size)
}

// ThreadIndex returns the address of the variable that the TLS directory names, which the loader fills in.
func (f *File) ThreadIndex() (uint64, bool) {
	c := cursor.At(f.Directory(stdpe.IMAGE_DIRECTORY_ENTRY_TLS), cursor.Little, 2*uint64(f.PointerSize))
	return c.Uint(f.PointerSize) - f.Base, c.Err() == nil
}

func (f *File) read(address, size uint32) []byte { return clip(f.Bytes(address), 0, uint64(size)) }

// clip returns as much of a range as data holds.
func clip(data []byte, offset, size uint64) []byte {
	data = data[min(offset, uint64(len(data))):]
	return data[:min(size, uint64(len(data)))]
}
