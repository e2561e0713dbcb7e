package symbol

import (
	"sort"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/parallel"
)

// Index is DWARF's answers for every address, worked out beforehand. Numbers are ULEB128 unless a size is given.
//
// Blocks has, for each run of rows in order of address, its start (8 bytes) and its record (4).
// Records are known by their offsets, 0 being none. Each starts with its size, and is one of:
//
//	block  rows of {size, call, file, line, column, discriminator}
//	call   name, caller, file, line, column
//	name   1 if it is bare, else 0; linkage name, NUL; readable name, unless that is just the demangled one
//	file   path
type Index struct {
	Blocks, Records dwarf.Section
	// Damaged reports whether anything read so far was. The index is not asked again once it was.
	Damaged func() bool

	names parallel.Memo[uint64, *functionName]
	files parallel.Memo[uint64, string]
}

const blockEntrySize = 12

// UseIndex makes the table ask an index in place of its DWARF.
func (t *Table) UseIndex(index *Index) { t.source.index = index }

func (x *Index) usable() bool { return x != nil && !x.Damaged() }

func (x *Index) record(offset uint64) cursor.Cursor {
	head := cursor.New(x.Records.Range(offset, 5), cursor.Little)
	size := head.ULEB()
	return cursor.New(x.Records.Range(offset+head.Pos(), size), cursor.Little)
}

func (x *Index) block(i int) (start, record uint64) {
	c := cursor.New(x.Blocks.Range(uint64(i)*blockEntrySize, blockEntrySize), cursor.Little)
	return c.U64(), uint64(c.U32())
}

func (x *Index) file(offset uint64) string {
	return x.files.Get(offset, func(offset uint64) string {
		c := x.record(offset)
		return string(c.Rest())
	})
}

func (x *Index) name(offset uint64) *functionName {
	return x.names.Get(offset, func(offset uint64) *functionName {
		c := x.record(offset)
		return &functionName{linkName: linkName{bare: c.U8() != 0, linkage: string(c.CString())}, readable: string(c.Rest())}
	})
}

// row returns the place and the innermost call at an address.
func (x *Index) row(address uint64) (frame Frame, call uint64, ok bool) {
	after := sort.Search(int(x.Blocks.Len()/blockEntrySize), func(i int) bool {
		start, _ := x.block(i)
		return start > address
	})
	if after == 0 {
		return Frame{}, 0, false
	}
	end, record := x.block(after - 1)
	for c := x.record(record); c.Left() > 0; {
		size, call, file, line, column, discriminator := c.ULEB(), c.ULEB(), c.ULEB(), c.ULEB(), c.ULEB(), c.ULEB()
		if end += size; address < end {
			return Frame{File: x.file(file), Line: int(line), Column: int(column), Discriminator: int(discriminator)}, call, true
		}
	}
	return Frame{}, 0, false
}

func (d *dwarfLines) lookupIndexed(address uint64, chain []Frame, readable bool) []Frame {
	frame, call, ok := d.index.row(address)
	if ok && call == 0 {
		return append(chain, frame)
	}
	for call != 0 {
		c := d.index.record(call)
		name, caller := d.index.name(c.ULEB()), c.ULEB()
		if frame.Linkage = d.linkageAt(name.linkName, address, caller == 0); readable {
			frame.Function = d.readable(name, frame.Linkage)
		}
		chain = append(chain, frame)
		// A caller is written before its calls.
		if caller >= call {
			break
		}
		call, frame = caller, Frame{File: d.index.file(c.ULEB()), Line: int(c.ULEB()), Column: int(c.ULEB())}
	}
	return chain
}
