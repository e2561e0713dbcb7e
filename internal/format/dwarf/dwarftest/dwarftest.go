// Package dwarftest builds small DWARF 5 units for tests.
package dwarftest

import (
	stddwarf "debug/dwarf"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/dwarf"
)

// Entry is a debugging information entry.
type Entry struct {
	Tag      dwarf.Tag
	Attrs    Attrs
	Children []*Entry
}

// Attrs holds values whose type picks their form: a string, an int, true, an *Entry, a []byte for an expression, or a Raw.
type Attrs map[dwarf.Attr]any

// Raw is a value in any form.
type Raw struct {
	Form uint64
	Data []byte
}

// New returns an entry. An empty name is left out.
func New(tag dwarf.Tag, name string, attrs Attrs, children ...*Entry) *Entry {
	e := &Entry{tag, Attrs{}, children}
	if maps.Copy(e.Attrs, attrs); name != "" {
		e.Attrs[stddwarf.AttrName] = name
	}
	return e
}

// At gives the entry some code, and returns it.
func (e *Entry) At(low, size int) *Entry {
	e.Attrs[stddwarf.AttrLowpc], e.Attrs[stddwarf.AttrHighpc] = address(low), size
	return e
}

type address uint64

// Row starts a line of the unit's only file. The last row only ends the one before.
type Row struct{ Address, Line uint64 }

// File is sections by name.
type File map[string]dwarf.Bytes

// Open returns the file's debug information.
func (f File) Open(order cursor.Order) *dwarf.Data {
	return dwarf.New(dwarf.Config{Order: order, Sections: func(name string) dwarf.Section { return f[name] }})
}

// Source is the name of the only file.
const Source = "/src/a.c"

// Build returns a file that holds one unit with 8-byte addresses.
func Build(order cursor.Order, root *Entry, rows ...Row) File {
	const version, compileUnit, addressSize, formSecOffset = 5, 1, 8, 0x17
	if len(rows) > 0 {
		root.Attrs[stddwarf.AttrStmtList] = Raw{formSecOffset, make([]byte, 4)}
	}
	b := builder{order: order, offsets: map[*Entry]int{}}
	// The first round finds the offsets that the second one's references need.
	for range 2 {
		b.info = append(order.AppendUint(make([]byte, 4), version, 2), compileUnit, addressSize, 0, 0, 0, 0)
		b.abbrev, b.code = nil, 0
		b.add(root)
	}
	return File{".debug_info": b.sized(b.info[4:]), ".debug_abbrev": append(b.abbrev, 0), ".debug_line": b.lines(rows)}
}

type builder struct {
	order        cursor.Order
	info, abbrev []byte
	code         uint64
	offsets      map[*Entry]int
}

func (b *builder) sized(data []byte) []byte {
	return append(b.order.AppendUint(nil, uint64(len(data)), 4), data...)
}

// add gives each entry an abbreviation of its own.
func (b *builder) add(e *Entry) {
	b.code, b.offsets[e] = b.code+1, len(b.info)
	b.info = cursor.AppendULEBs(b.info, b.code)
	b.abbrev = cursor.AppendULEBs(b.abbrev, b.code, uint64(e.Tag), uint64(min(len(e.Children), 1)))
	for _, attr := range slices.Sorted(maps.Keys(e.Attrs)) {
		raw := b.encode(e.Attrs[attr])
		b.abbrev, b.info = cursor.AppendULEBs(b.abbrev, uint64(attr), raw.Form), append(b.info, raw.Data...)
	}
	b.abbrev = append(b.abbrev, 0, 0)
	for _, child := range e.Children {
		b.add(child)
	}
	if len(e.Children) > 0 {
		b.info = append(b.info, 0)
	}
}

func (b *builder) encode(value any) Raw {
	const formAddr, formData8, formString, formRef4, formExprloc, formFlagPresent = 0x01, 0x07, 0x08, 0x13, 0x18, 0x19
	switch v := value.(type) {
	case address:
		return Raw{formAddr, b.order.AppendUint(nil, uint64(v), 8)}
	case int:
		return Raw{formData8, b.order.AppendUint(nil, uint64(v), 8)}
	case string:
		return Raw{formString, []byte(v + "\x00")}
	case *Entry:
		return Raw{formRef4, b.order.AppendUint(nil, uint64(b.offsets[v]), 4)}
	case []byte:
		return Raw{formExprloc, append(binary.AppendUvarint(nil, uint64(len(v))), v...)}
	case bool:
		return Raw{Form: formFlagPresent}
	}
	return value.(Raw)
}

// lines writes a version 3 table. No line may be more than 63 away from the one before.
func (b *builder) lines(rows []Row) []byte {
	const opCopy, opAdvanceLine, opEndSequence, opSetAddress = 1, 3, 1, 2
	// Instruction size, is_stmt, line base, line range, opcode base, operand counts, no folders, and the file.
	header := append([]byte{1, 1, 0, 1, 4, 0, 1, 1, 0}, Source+"\x00\x00\x00\x00\x00"...)
	table, line := append(b.order.AppendUint(nil, 3, 2), b.sized(header)...), uint64(1)
	for i, row := range rows {
		if table = b.order.AppendUint(append(table, 0, 9, opSetAddress), row.Address, 8); i < len(rows)-1 {
			table, line = append(table, opAdvanceLine, byte(row.Line-line)&0x7f, opCopy), row.Line
		}
	}
	return b.sized(append(table, 0, 1, opEndSequence))
}
