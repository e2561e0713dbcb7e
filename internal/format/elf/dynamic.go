package elf

import (
	"cmp"
	"debug/elf"
	"iter"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Dynamic yields the tags and values of a PT_DYNAMIC segment.
func (f *File) Dynamic(entries []byte) iter.Seq2[elf.DynTag, uint64] {
	return func(yield func(elf.DynTag, uint64) bool) {
		for c := cursor.New(entries, f.Order); c.Left() > 0; {
			if tag := elf.DynTag(c.Uint(f.WordSize)); tag == elf.DT_NULL || !yield(tag, c.Uint(f.WordSize)) {
				return
			}
		}
	}
}

// ownDynamic is Dynamic for the segment as the file has it.
func (f *File) ownDynamic() iter.Seq2[elf.DynTag, uint64] {
	dynamic := cmp.Or(f.Segment(elf.PT_DYNAMIC), &Segment{})
	return f.Dynamic(f.Range(dynamic.Offset, dynamic.FileSize))
}

// DynamicValue returns that of a tag of PT_DYNAMIC, or zero.
func (f *File) DynamicValue(wanted elf.DynTag) uint64 {
	for tag, value := range f.ownDynamic() {
		if tag == wanted {
			return value
		}
	}
	return 0
}

// HasTextRelocations reports whether the loader writes to segments that are not writable.
func (f *File) HasTextRelocations() bool {
	for tag, value := range f.ownDynamic() {
		if tag == elf.DT_TEXTREL || tag == elf.DT_FLAGS && elf.DynFlag(value)&elf.DF_TEXTREL != 0 {
			return true
		}
	}
	return false
}

// dynamicTable returns the file's bytes from where a tag of PT_DYNAMIC points.
func (f *File) dynamicTable(wanted elf.DynTag) []byte {
	for tag, address := range f.ownDynamic() {
		if tag == wanted {
			return f.At(address - f.loadBias(address))
		}
	}
	return nil
}

// loadBias returns what glibc's loader added to the addresses in PT_DYNAMIC, if
// this image was copied from memory. The hash table is in the first segment, right
// after the headers and notes, and the bias is a multiple of the page size.
func (f *File) loadBias(address uint64) uint64 {
	if f.At(address) != nil {
		return 0
	}
	const page = 0x1000
	lowest := address
	for tag, value := range f.ownDynamic() {
		switch tag {
		case elf.DT_HASH, elf.DT_GNU_HASH, elf.DT_SYMTAB:
			lowest = min(lowest, value)
		}
	}
	start, _ := f.Span()
	return lowest&^(page-1) - start
}

// dynamicSymbols finds .dynsym without section headers. Only the hash tables tell its size.
func (f *File) dynamicSymbols() SymbolTable {
	table := SymbolTable{entries: f.dynamicTable(elf.DT_SYMTAB), names: f.dynamicTable(elf.DT_STRTAB), order: f.Order, wordSize: f.WordSize}
	hash := cursor.At(f.dynamicTable(elf.DT_HASH), f.Order, 4)
	count := uint64(hash.U32())
	if hash.Err() != nil {
		count = f.countGNUHash()
	}
	size := count * uint64(table.entrySize())
	if size > uint64(len(table.entries)) || len(table.names) == 0 || table.names[0] != 0 || table.At(0) != (Symbol{}) {
		return SymbolTable{}
	}
	table.entries = table.entries[:size]
	return table
}

// countGNUHash follows the last bucket's chain to its end.
func (f *File) countGNUHash() uint64 {
	c := cursor.New(f.dynamicTable(elf.DT_GNU_HASH), f.Order)
	bucketCount, first, bloomWords := uint64(c.U32()), uint64(c.U32()), uint64(c.U32())
	c.Skip(4 + bloomWords*uint64(f.WordSize))
	last := uint64(0)
	for buckets := c.Sub(4 * bucketCount); buckets.Left() > 0; {
		last = max(last, uint64(buckets.U32()))
	}
	if last < first {
		return first
	}
	for c.Skip(4 * (last - first)); c.U32()&1 == 0; last++ {
		if c.Err() != nil {
			return 0
		}
	}
	return last + 1
}
