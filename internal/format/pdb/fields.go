package pdb

import (
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// The kinds of entry in a field list.
const (
	fieldBase            = 0x1400
	fieldVirtualBase     = 0x1401
	fieldIndirectBase    = 0x1402
	fieldContinued       = 0x1404
	fieldVirtualTable    = 0x1409
	fieldEnumerator      = 0x1502
	fieldMember          = 0x150d
	fieldStaticMember    = 0x150e
	fieldOverloadedGroup = 0x150f
	fieldNestedType      = 0x1510
	fieldMethod          = 0x1511
	// padding starts the bytes that align the next entry.
	padding = 0xf0
)

// Field is a data member, a base class or an enumerator.
type Field struct {
	Name string
	Type TypeIndex
	// Offset is in bytes; an enumerator has its value here.
	Offset uint64
	// A bit field is the Bits bits that start BitOffset bits after Offset.
	BitOffset, Bits uint64
	Base            bool
}

// Fields reads a Type's list of fields.
func (f *File) Fields(list TypeIndex) []Field {
	var fields []Field
	kind, c := f.types.record(list)
	for kind == leafFields && c.Left() > 0 {
		if c.Rest()[0] >= padding {
			c.Skip(1)
			continue
		}
		entry, attributes := c.U16(), c.U16()
		if entry == fieldContinued {
			next := TypeIndex(c.U32())
			if next >= list {
				break
			}
			list = next
			kind, c = f.types.record(list)
		} else if field, ok := f.readField(&c, entry, attributes); ok && c.Err() == nil {
			fields = append(fields, field)
		}
	}
	return fields
}

// readField consumes an entry, and reports whether it is a Field.
func (f *File) readField(c *cursor.Cursor, entry, attributes uint16) (Field, bool) {
	if entry == fieldEnumerator {
		return Field{Offset: numeric(c), Name: string(c.CString())}, true
	}
	field := Field{Type: TypeIndex(c.U32())}
	switch entry {
	case fieldMember:
		field.Offset, field.Name = numeric(c), string(c.CString())
		if kind, bits := f.types.record(field.Type); kind == leafBitField {
			field.Type, field.Bits, field.BitOffset = TypeIndex(bits.U32()), uint64(bits.U8()), uint64(bits.U8())
		}
		return field, true
	case fieldBase:
		field.Offset, field.Base = numeric(c), true
		return field, true
	case fieldVirtualBase, fieldIndirectBase:
		// Finding it takes a table that a small dump lacks, and that MinGW lays out differently.
		c.Skip(4)
		numeric(c)
		numeric(c)
	case fieldMethod:
		// A method that starts a virtual function has its slot here.
		if property := attributes >> 2 & 7; property == 4 || property == 6 {
			c.Skip(4)
		}
		c.CString()
	case fieldStaticMember, fieldOverloadedGroup, fieldNestedType:
		c.CString()
	case fieldVirtualTable:
	default:
		c.Fail(errContainer)
	}
	return Field{}, false
}

// scalarSize returns the size of the innermost part of a type that starts at an offset, or zero.
func (f *File) scalarSize(index TypeIndex, offset uint64) uint64 {
	for range maxTypeDepth {
		t := f.Type(index)
		switch t.Kind {
		case Array:
			index, offset = t.Element, offset%max(f.Type(t.Element).Size, 1)
		case Struct, Union:
			var holder Field
			for _, field := range f.Fields(t.Fields) {
				if field.Offset <= offset && field.Offset >= holder.Offset {
					holder = field
				}
			}
			index, offset = holder.Type, offset-holder.Offset
		default:
			return t.Size - min(offset, t.Size)
		}
	}
	return 0
}
