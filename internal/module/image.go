// Package module is one executable image, whatever its format: its layout, its symbols,
// its unwind rules and its code. Package locate finds the files.
package module

import (
	"slices"
	"time"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/system"
)

// Image is a program or library as it is on disk, with its debug files. Its
// addresses are ELF virtual addresses or PE RVAs. It loads what it needs on
// first use, and is safe for concurrent use.
type Image struct {
	// Path is where it was found.
	Path   string
	ID     []byte
	Format Format
	System system.OS
	// Contents is the whole file. An image that was not made from one has none.
	Contents []byte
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
	// NeedsLoader is set if it names a dynamic linker.
	NeedsLoader bool
	Segments    []Segment
	Sections    []Section
	// TimeStamp, Checksum and PreferredBase are a PE file's, or zero if they are not known.
	TimeStamp, Checksum uint32
	PreferredBase       uint64

	// Each format supplies these. The unwind tables are in order, the best first.
	own     reader
	symbols func() *symbol.Table
	tables  []func() rule.Table

	file *mapped.File
	// unlinked marks an object file or a kernel module, whose sections all start at 0.
	unlinked bool
	plts     []Section
	// mapMisfit, if a MAP file was offered, says why it is not the image's own.
	mapMisfit func() error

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

// Compiled implements source.Build.
func (m *Image) Compiled(address uint64, path string) source.Record {
	return m.Symbols().Compiled(address, path)
}

// Built implements source.Build.
func (m *Image) Built() time.Time { return m.Modified }

// HasCode reports whether the file holds instructions.
func (m *Image) HasCode() bool {
	return slices.ContainsFunc(m.Segments, func(s Segment) bool { return s.Executable && len(s.Data) > 0 })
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
	if start, end, ok = m.tableExtent(address); ok {
		return start, end, true
	}
	if s, ok := m.Symbols().At(address); ok && !s.Data {
		return s.Address, s.Address + s.Size, true
	}
	return 0, 0, false
}

// tableExtent is Extent without the symbols, which use it to bound those that have no size.
func (m *Image) tableExtent(address uint64) (start, end uint64, ok bool) {
	for _, load := range m.tables {
		if table := load(); table != nil {
			if start, end, ok = table.Extent(address); ok {
				return start, end, true
			}
		}
	}
	return 0, 0, false
}

// onlyTable returns the unwind table of a PDB or a .sym file, or nil. The image may be nil.
func (m *Image) onlyTable() rule.Table {
	if m == nil || len(m.tables) != 1 {
		return nil
	}
	return m.tables[0]()
}

// shiftedTable is a table whose addresses are the image's plus a shift.
type shiftedTable struct {
	table rule.Table
	shift uint64
}

func (t shiftedTable) Rule(address uint64) (rule.Rule, bool) { return t.table.Rule(address + t.shift) }

func (t shiftedTable) Extent(address uint64) (start, end uint64, ok bool) {
	start, end, ok = t.table.Extent(address + t.shift)
	return start - t.shift, end - t.shift, ok
}
