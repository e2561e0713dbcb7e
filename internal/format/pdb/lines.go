package pdb

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// These line numbers mark code that a debugger should step over or into.
const (
	hiddenLine   = 0xfeefee
	stepIntoLine = 0xf00f00
)

// row gives the source of the code from start up to end.
type row struct {
	start, end uint32
	// file is an offset in the module's list of files.
	file, line, column uint32
}

// rows is sorted.
type rows []row

func (r rows) at(address uint32) (row, bool) {
	after := sort.Search(len(r), func(i int) bool { return r[i].start > address })
	if after == 0 || address >= r[after-1].end {
		return row{}, false
	}
	return r[after-1], true
}

// lineBlock is the lines of one stretch of code, usually a function.
type lineBlock struct {
	start, size uint32
	columns     bool
	data        []byte
	decoded     *decodedRows
}

type decodedRows struct {
	once sync.Once
	rows rows
}

func (m *module) addLineBlock(c cursor.Cursor) {
	block := lineBlock{start: m.file.readAddress(&c), columns: c.U16()&1 != 0, size: c.U32(), data: c.Rest()}
	if block.start != 0 && block.size != 0 {
		m.blocks = append(m.blocks, block)
	}
}

func (m *module) sortLineBlocks() {
	slices.SortStableFunc(m.blocks, func(a, b lineBlock) int { return cmp.Compare(a.start, b.start) })
	m.blocks = slices.CompactFunc(m.blocks, func(a, b lineBlock) bool { return a.start == b.start })
	decoded := make([]decodedRows, len(m.blocks))
	for i := range m.blocks {
		m.blocks[i].decoded = &decoded[i]
	}
}

func (m *module) rowAt(address uint32) (row, bool) {
	after := sort.Search(len(m.blocks), func(i int) bool { return m.blocks[i].start > address })
	if after == 0 {
		return row{}, false
	}
	return m.blocks[after-1].rows().at(address)
}

func (b *lineBlock) rows() rows {
	b.decoded.once.Do(func() { b.decoded.rows = b.decode() })
	return b.decoded.rows
}

func (b *lineBlock) decode() rows {
	all := make(rows, 0, len(b.data)/8)
	for c := cursor.New(b.data, cursor.Little); c.Left() > 0; {
		file, count := c.U32(), uint64(c.U32())
		c.Skip(4)
		lines, columns := c.Sub(8*count), cursor.Cursor{}
		if b.columns {
			columns = c.Sub(4 * count)
		}
		for lines.Left() > 0 {
			r := row{start: b.start + lines.U32(), file: file, line: lines.U32() & 0xffffff, column: columns.U32() & 0xffff}
			if r.line != hiddenLine && r.line != stepIntoLine {
				all = append(all, r)
			}
		}
	}
	// MSVC gives a line without code the address of the next, so the last at an address counts.
	slices.SortStableFunc(all, func(a, b row) int { return cmp.Compare(a.start, b.start) })
	end := b.start + b.size
	for i := len(all) - 1; i >= 0; i-- {
		all[i].end, end = end, min(end, all[i].start)
	}
	return all
}

// fileName returns the path at an offset in the module's list of files.
func (m *module) fileName(offset uint32) string {
	c := cursor.At(m.files, cursor.Little, uint64(offset))
	if name := c.U32(); c.Err() == nil {
		return m.file.name(name)
	}
	return ""
}
