// Package dumptest builds minidumps for tests.
package dumptest

import (
	"encoding/binary"
	"unicode/utf16"

	"github.com/backtrail/backtrail/internal/format/minidump"
)

const headerSize = 32

// Builder is a dump in the making.
type Builder struct{ body, directory []byte }

// Location is a MINIDUMP_LOCATION_DESCRIPTOR.
type Location struct{ Size, Offset uint32 }

// Bytes lays out values of fixed size one after another.
func Bytes(fields ...any) (data []byte) {
	for _, field := range fields {
		var err error
		if data, err = binary.Append(data, binary.LittleEndian, field); err != nil {
			panic(err)
		}
	}
	return data
}

// New starts a dump from a kind of machine.
func New(processor uint16, platform uint32) *Builder {
	b := &Builder{}
	b.Stream(7, processor, [18]byte{}, platform, [32]byte{})
	return b
}

// Add stores a record.
func (b *Builder) Add(fields ...any) Location {
	data := Bytes(fields...)
	b.body = append(b.body, data...)
	return Location{uint32(len(data)), uint32(headerSize + len(b.body) - len(data))}
}

// String stores a MINIDUMP_STRING, and returns its offset.
func (b *Builder) String(text string) uint32 {
	units := utf16.Encode([]rune(text))
	return b.Add(uint32(2*len(units)), units, uint16(0)).Offset
}

// Stream stores a record, and lists it as a stream.
func (b *Builder) Stream(kind minidump.StreamType, fields ...any) {
	b.directory = append(b.directory, Bytes(kind, b.Add(fields...))...)
}

// Thread returns an entry for the thread list.
func (b *Builder) Thread(id uint32, teb uint64, context []byte) []byte {
	return Bytes(id, [12]byte{}, teb, [16]byte{}, b.Add(context))
}

// Module returns an entry for the module list.
func (b *Builder) Module(path string, base uint64, codeView []byte) []byte {
	return Bytes(base, uint32(0x10000), [8]byte{}, b.String(path), [52]byte{}, b.Add(codeView), [24]byte{})
}

// Exception adds the exception stream.
func (b *Builder) Exception(e minidump.Exception) {
	var parameters [15]uint64
	copy(parameters[:], e.Parameters)
	b.Stream(6, uint64(e.Thread), e.Code, e.Flags, uint64(0), e.Address, uint64(len(e.Parameters)), parameters, b.Add(e.Context))
}

// Bytes returns the dump.
func (b *Builder) Bytes() []byte {
	return Bytes([]byte("MDMP"), uint32(0xa793), uint32(len(b.directory)/12), uint32(headerSize+len(b.body)), [16]byte{}, b.body, b.directory)
}
