// Package module is about one executable image: finding its files, proving that
// they match, and its symbols and unwind rules.
package module

import (
	"io/fs"
	"time"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/breakpad"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/symbol"
)

// Image is a program or library as it is on disk, with its debug files. Its
// addresses are ELF virtual addresses or PE RVAs. It loads what it needs on
// first use, and is safe for concurrent use.
type Image struct {
	// Path is where it was found.
	Path string
	ID   []byte
	// Modified is when the file was last written. Changed is that, or when it was moved into place.
	Modified, Changed time.Time
	// Arch is nil for a CPU that we can name addresses for, but not unwind.
	Arch        *cpu.Arch
	PointerSize int
	Entry       uint64
	// Start is the address of the header, and End that of the end of the last segment.
	Start, End uint64
	// Movable is set if it can be loaded at any address.
	Movable bool
	// DebugOnly is set if the file describes the code, but does not hold it.
	DebugOnly bool
	Segments  []Segment
	// ELF is nil for other formats.
	ELF *elf.File
	// PE is nil for other formats, and where only a PDB or a .sym file was found.
	PE *pe.File
	// Windows is set for a PE file, and for a PDB or a .sym file that describes one.
	Windows bool
	// TimeStamp and PreferredBase are a PE file's, or zero if they are not known.
	TimeStamp     uint32
	PreferredBase uint64

	// breakpad is set if the image is a .sym file.
	breakpad *breakpad.File

	// linkMap is set if --map was given, and mapMisfit too unless the image is that file.
	linkMap   *linkMap
	mapMisfit func() error

	// file is nil for an image that is only in memory.
	file fs.FileInfo

	// Each format supplies these.
	symbols func() *symbol.Table
	tables  []func() rule.Table

	code codeFacts
}

// Segment is a part of an image that is loaded as one.
type Segment struct {
	Address, Size, FileOffset uint64
	// Data is empty if only a debug file was found.
	Data                 []byte
	Writable, Executable bool
}

// Symbols returns the image's names and lines.
func (m *Image) Symbols() *symbol.Table {
	if m.symbols == nil {
		return &symbol.Table{Kind: symbol.None}
	}
	return m.symbols()
}

// Segment returns the segment that holds an address, or nil.
func (m *Image) Segment(address uint64) *Segment {
	for i := range m.Segments {
		if s := &m.Segments[i]; address-s.Address < s.Size {
			return s
		}
	}
	return nil
}

// Bytes returns the file's bytes from an address to the end of its segment.
func (m *Image) Bytes(address uint64) []byte {
	if s := m.Segment(address); s != nil && address-s.Address < uint64(len(s.Data)) {
		return s.Data[address-s.Address:]
	}
	return nil
}

// Rule returns the rule that the image's unwind tables give for an address.
func (m *Image) Rule(address uint64) (rule.Rule, bool) {
	for _, load := range m.tables {
		if table := load(); table != nil {
			if r, ok := table.Rule(address); ok {
				return r, true
			}
		}
	}
	return rule.Rule{}, false
}

// ExactRule is Rule for the pc of an interrupted frame, which may be in an epilogue.
func (m *Image) ExactRule(address uint64) (rule.Rule, bool) {
	for _, load := range m.tables {
		if table, ok := load().(rule.ExactTable); ok {
			if r, ok := table.ExactRule(address); ok {
				return r, true
			}
		}
	}
	return m.Rule(address)
}

// Extent returns the bounds of the function, or separate part of one, around an address.
func (m *Image) Extent(address uint64) (start, end uint64, ok bool) {
	for _, load := range m.tables {
		if table := load(); table != nil {
			if start, end, ok = table.Extent(address); ok {
				return start, end, true
			}
		}
	}
	if s, ok := m.Symbols().At(address); ok && !s.Data {
		return s.Address, s.Address + s.Size, true
	}
	return 0, 0, false
}
