// Package cfi reads DWARF call frame information: .debug_frame (DWARF 5, section
// 6.4) and .eh_frame with its search table (Linux Standard Base Core, chapter 10).
package cfi

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"sync"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// Section is the bytes of a table, and how to read them.
type Section struct {
	Data []byte
	// Address is where Data is loaded; .eh_frame's pointers are relative to it.
	Address     uint64
	PointerSize int
	Order       cursor.Order
	// EH is set for .eh_frame, and clear for .debug_frame.
	EH bool
}

// Table is a rule.Table made of call frame information.
type Table struct {
	section Section
	// search is .eh_frame_hdr's table. Without one, index is built on first use.
	search searchTable
	index  func() []indexEntry
	cies   sync.Map
}

type indexEntry struct{ start, offset uint64 }

// New returns the table in a section.
func New(section Section) *Table {
	t := &Table{section: section}
	t.index = sync.OnceValue(t.buildIndex)
	return t
}

// Rule implements rule.Table.
func (t *Table) Rule(address uint64) (rule.Rule, bool) {
	f, ok := t.find(address)
	if !ok {
		return rule.Rule{}, false
	}
	return t.execute(&f, address)
}

// Extent implements rule.Table.
func (t *Table) Extent(address uint64) (start, end uint64, ok bool) {
	f, ok := t.find(address)
	return f.start, f.end, ok
}

func (t *Table) find(address uint64) (fde, bool) {
	count, at := t.search.count, t.search.at
	if count == 0 {
		index := t.index()
		count, at = len(index), func(i int) indexEntry { return index[i] }
	}
	after := sort.Search(count, func(i int) bool { return at(i).start > address })
	if after == 0 {
		return fde{}, false
	}
	f, ok := t.readFDE(t.readEntry(at(after - 1).offset))
	if !ok || address < f.start || address >= f.end {
		return fde{}, false
	}
	return f, true
}

// fdes yields each function's entry with its offset.
func (t *Table) fdes() iter.Seq2[uint64, fde] {
	return func(yield func(uint64, fde) bool) {
		for offset := uint64(0); offset < uint64(len(t.section.Data)); {
			e := t.readEntry(offset)
			if e.body.Err() != nil {
				return
			}
			// The linker leaves the entries of discarded functions at address 0.
			if f, ok := t.readFDE(e); ok && f.start != 0 && f.start < f.end && !yield(offset, f) {
				return
			}
			offset = e.end
		}
	}
}

func (t *Table) buildIndex() []indexEntry {
	var index []indexEntry
	for offset, f := range t.fdes() {
		index = append(index, indexEntry{f.start, offset})
	}
	slices.SortFunc(index, func(a, b indexEntry) int { return cmp.Compare(a.start, b.start) })
	return index
}
