package elf

import (
	"debug/elf"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// dynamicTable returns the file's bytes from where a tag of PT_DYNAMIC points.
func (f *File) dynamicTable(tag elf.DynTag) []byte {
	dynamic := f.Segment(elf.PT_DYNAMIC)
	if dynamic == nil {
		return nil
	}
	for c := cursor.New(f.Range(dynamic.Offset, dynamic.FileSize), f.Order); c.Left() > 0; {
		switch found, address := elf.DynTag(c.Uint(f.WordSize)), c.Uint(f.WordSize); found {
		case elf.DT_NULL:
			return nil
		case tag:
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
	dynamic, lowest := f.Segment(elf.PT_DYNAMIC), address
	for c := cursor.New(f.Range(dynamic.Offset, dynamic.FileSize), f.Order); c.Left() > 0; {
		switch tag, value := elf.DynTag(c.Uint(f.WordSize)), c.Uint(f.WordSize); tag {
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
