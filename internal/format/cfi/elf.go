package cfi

import (
	stdelf "debug/elf"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// searchTable is .eh_frame_hdr's sorted pairs of a function's start and its entry.
type searchTable struct {
	count int
	at    func(i int) indexEntry
}

// EHFrame returns a file's .eh_frame, or nil. It needs no section headers if
// the file has a PT_GNU_EH_FRAME segment.
func EHFrame(file *elf.File) rule.Table {
	section := Section{PointerSize: file.WordSize, Order: file.Order, EH: true}
	var search searchTable
	if segment := file.Segment(stdelf.PT_GNU_EH_FRAME); segment != nil {
		header := section
		header.Data, header.Address = file.At(segment.Address), segment.Address
		section.Address, search = readHeader(&header)
		section.Data = file.At(section.Address)
	}
	if search.count == 0 || len(file.Sections) > 0 {
		named := file.Section(".eh_frame")
		if named == nil {
			return nil
		}
		if named.Address != section.Address {
			search = searchTable{}
		}
		section.Address = named.Address
		section.Data, _ = named.Data()
	}
	table := New(section)
	table.search = search
	return table
}

// DebugFrame returns a file's .debug_frame, or nil. The file may be nil.
func DebugFrame(file *elf.File) rule.Table {
	if file == nil {
		return nil
	}
	data, _ := file.Section(".debug_frame").Data()
	if len(data) == 0 {
		return nil
	}
	return New(Section{Data: data, PointerSize: file.WordSize, Order: file.Order})
}

// readHeader reads .eh_frame_hdr. Its table is left out unless it has the one
// encoding that linkers write.
func readHeader(header *Section) (ehFrame uint64, search searchTable) {
	const pairSize = 8
	c := cursor.New(header.Data, header.Order)
	version, addressForm, countForm, tableForm := c.U8(), encoding(c.U8()), encoding(c.U8()), encoding(c.U8())
	ehFrame = header.pointer(&c, addressForm)
	count := header.pointer(&c, countForm)
	if version != 1 || tableForm != dataRelative|formS32 || count > uint64(c.Left()/pairSize) {
		return ehFrame, searchTable{}
	}
	first := c.Pos()
	return ehFrame, searchTable{int(count), func(i int) indexEntry {
		c := cursor.At(header.Data, header.Order, first+uint64(i)*pairSize)
		return indexEntry{header.pointer(&c, tableForm), header.pointer(&c, tableForm) - ehFrame}
	}}
}
