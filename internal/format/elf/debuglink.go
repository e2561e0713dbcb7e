package elf

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/unxz"
)

// maxMiniDebugInfo is far above the largest symbol tables that distributions embed.
const maxMiniDebugInfo = 256 << 20

// DebugLink returns the name and CRC-32 of the separate debug file that .gnu_debuglink names.
func (f *File) DebugLink() (name string, crc uint32, ok bool) {
	data, _ := f.Section(".gnu_debuglink").Data()
	c := cursor.New(data, f.Order)
	name = string(c.CString())
	c.Align(4)
	crc = c.U32()
	return name, crc, c.Err() == nil
}

// SupplementLink returns the path and identity of the file that dwz moved shared
// entries to. In that file itself, the path is empty.
func (f *File) SupplementLink() (path string, id []byte) {
	if data, _ := f.Section(".debug_sup").Data(); len(data) > 0 {
		c := cursor.At(data, f.Order, 3)
		return string(c.CString()), c.Bytes(c.ULEB())
	}
	data, _ := f.Section(".gnu_debugaltlink").Data()
	c := cursor.New(data, f.Order)
	return string(c.CString()), c.Rest()
}

// MiniDebugInfo returns the file in .gnu_debugdata, which holds the symbols that .dynsym lacks, or nil.
func (f *File) MiniDebugInfo() (*File, error) {
	packed, err := f.Section(".gnu_debugdata").Data()
	if len(packed) == 0 {
		return nil, err
	}
	file, err := unpack(packed)
	if err != nil {
		return nil, fmt.Errorf("section .gnu_debugdata cannot be read: %w", err)
	}
	return file, nil
}

func unpack(packed []byte) (*File, error) {
	stream, err := unxz.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	limit := min(maxMiniDebugInfo, maxInflatedRatio*int64(len(packed)))
	data, err := io.ReadAll(io.LimitReader(stream, limit))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) == limit {
		return nil, errors.New("it inflates past the limit")
	}
	return Parse(data)
}
