// Package pdb reads Microsoft's program databases: procedures, publics, lines,
// inlined calls, variables, types and frame data. Addresses are RVAs.
//
// It follows LLVM's "The PDB File Format" and Microsoft's cvinfo.h. A module is
// read when an address first falls in it, and damaged parts give no answer.
// Everything is safe for concurrent use.
package pdb

import (
	"bytes"
	"errors"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/format/postfix"
	"github.com/backtrail/backtrail/internal/format/span"
)

// The streams with fixed numbers.
const (
	streamInfo = 1 + iota
	streamTypes
	streamDBI
	streamIDs
)

// The places in the DBI stream's list of optional streams.
const (
	optionalFPO              = 0
	optionalToSource         = 3
	optionalFromSource       = 4
	optionalSections         = 5
	optionalFrameData        = 9
	optionalOriginalSections = 10
	optionalCount            = 11
)

const (
	dbiHeaderSize = 64
	oldMagic      = "Microsoft C/C++ program database"
	portableMagic = "BSJB"
)

// File is a PDB.
type File struct {
	ID      pe.DebugID
	Machine uint16
	// Sections are those of the image, without their contents.
	Sections []pe.Section

	streams  []stream
	optional [optionalCount]stream
	// original holds the sections before any rearranging, which records refer to.
	original             []pe.Section
	toSource, fromSource omap
	publics              publics
	types, ids           *typeStream

	names         func() string
	modules       func() []*module
	modulesByName func() map[string]*module
	contributions func() contributions
	frames        func() *postfix.Frames
	// typeNames and inlineeNames are caches.
	typeNames, inlineeNames sync.Map
}

// contributions says which module each stretch of the image came from.
type contributions struct {
	spans   span.Map
	modules []uint16
}

// Is reports whether data starts as some kind of PDB does.
func Is(data []byte) bool {
	return bytes.HasPrefix(data, []byte(magic)) || bytes.HasPrefix(data, []byte(oldMagic)) || bytes.HasPrefix(data, []byte(portableMagic))
}

// Parse reads a PDB's headers.
func Parse(data []byte) (*File, error) {
	switch {
	case bytes.HasPrefix(data, []byte(portableMagic)):
		return nil, errors.New("it is a portable PDB, which describes .NET code, not native code")
	case bytes.HasPrefix(data, []byte(oldMagic)):
		return nil, errors.New("it is in the PDB format of Visual C++ 6, which is not supported")
	}
	streams, err := readStreams(data)
	if err != nil {
		return nil, err
	}
	f := &File{streams: streams}
	info := cursor.At(f.stream(streamInfo).all(), cursor.Little, 8)
	f.ID.Age = info.U32()
	f.ID.GUID = pe.ReadGUID(&info)
	if info.Err() != nil {
		return nil, errContainer
	}
	if f.stream(streamDBI).size == 0 {
		return nil, errors.New("it is a compiler's PDB, which holds only types; use the one that the linker wrote")
	}
	f.names = sync.OnceValue(func() string { return f.readNames(info) })
	f.types, f.ids = f.newTypeStream(streamTypes), f.newTypeStream(streamIDs)
	f.frames = sync.OnceValue(f.readFrames)
	return f, f.parseDBI()
}

func (f *File) stream(number uint32) stream {
	if number >= uint32(len(f.streams)) || number == 0xffff {
		return stream{}
	}
	return f.streams[number]
}

func (f *File) parseDBI() error {
	dbi := f.stream(streamDBI)
	c := dbi.cursor(0, dbiHeaderSize)
	c.Skip(8)
	// Tools that edit a PDB raise the age in the info stream; this one stays the image's.
	if age := c.U32(); age != 0 {
		f.ID.Age = age
	}
	c.Skip(4)
	publicStream, recordStream := f.stream(c.U32()&0xffff), f.stream(c.U32()&0xffff)
	moduleSize, contributionSize := c.U32(), c.U32()
	optionalOffset := dbiHeaderSize + moduleSize + contributionSize + c.U32() + c.U32() + c.U32()
	c.Skip(4)
	optionalSize := c.U32()
	optionalOffset += c.U32()
	c.Skip(2)
	f.Machine = c.U16()
	list := dbi.cursor(optionalOffset, optionalSize)
	for i := range min(optionalCount, list.Left()/2) {
		f.optional[i] = f.stream(uint32(list.U16()))
	}
	f.Sections = pe.ParseSections(f.optional[optionalSections].all())
	if c.Err() != nil || len(f.Sections) == 0 {
		return errContainer
	}
	f.original = f.Sections
	if original := pe.ParseSections(f.optional[optionalOriginalSections].all()); len(original) > 0 {
		f.original = original
	}
	f.toSource, f.fromSource = f.optional[optionalToSource].all(), f.optional[optionalFromSource].all()
	f.publics = newPublics(publicStream, recordStream)
	f.modules = sync.OnceValue(func() []*module { return f.readModules(dbi.cursor(dbiHeaderSize, moduleSize)) })
	f.modulesByName = sync.OnceValue(f.indexModules)
	f.contributions = sync.OnceValue(func() contributions {
		return f.readContributions(dbi.cursor(dbiHeaderSize+moduleSize, contributionSize))
	})
	return nil
}

// readNames returns the string table, which the info stream's hash table of names leads to.
func (f *File) readNames(info cursor.Cursor) string {
	keys := info.Bytes(uint64(info.U32()))
	count := info.U32()
	info.Skip(4)
	info.Skip(4 * uint64(info.U32())) // the buckets in use
	info.Skip(4 * uint64(info.U32())) // the deleted ones
	for range min(count, uint32(info.Left()/8)) {
		key := keys[min(info.U32(), uint32(len(keys))):]
		if number := info.U32(); bytes.HasPrefix(key, []byte("/names\x00")) {
			header := f.stream(number).cursor(8, 4)
			return string(f.stream(number).slice(12, header.U32()))
		}
	}
	return ""
}

// name returns the string at an offset in the string table.
func (f *File) name(offset uint32) string {
	const longest = 32 << 10
	rest := f.names()[min(offset, uint32(len(f.names()))):]
	name, _, _ := strings.Cut(rest[:min(len(rest), longest)], "\x00")
	return name
}

func (f *File) readContributions(c cursor.Cursor) contributions {
	const withCOFFIndex = 0xeffe0000 + 20140516
	size := uint64(28)
	if c.U32() == withCOFFIndex {
		size += 4
	}
	count := c.Left() / int(size)
	spans, modules := make([]span.Span, 0, count), make([]uint16, 0, count)
	for range count {
		entry := c.Sub(size)
		section := uint16(entry.U32())
		start, length := f.address(entry.U32(), section), entry.U32()
		if entry.Skip(4); start != 0 && length != 0 {
			spans = append(spans, span.Span{Low: uint64(start), High: uint64(start) + uint64(length), Owner: uint64(len(modules))})
			modules = append(modules, entry.U16())
		}
	}
	return contributions{span.NewMap(spans, span.Lowest), modules}
}

// address turns an offset in a section into an address before any rearranging: zero if there is none.
func (f *File) address(offset uint32, section uint16) uint32 {
	if section == 0 || int(section) > len(f.original) {
		return 0
	}
	return f.original[section-1].Address + offset
}

// readAddress consumes an offset and a section.
func (f *File) readAddress(c *cursor.Cursor) uint32 { return f.address(c.U32(), c.U16()) }
