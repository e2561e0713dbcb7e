package tracefile

import (
	"errors"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// maxNesting bounds the cases within cases of a layout.
const maxNesting = 16

// Layout says what the fields of a record mean. A record starts with its layout's ID.
type Layout struct {
	ID     uint32
	Values []Value
}

// Value is an argument or a result. Its text is that of its parts, one after another.
type Value struct {
	Name  string
	Parts []Part
}

// Form says which of a record's fields a part takes, and how it is written.
type Form uint8

// The forms.
const (
	// Literal takes no field, and is its Text.
	Literal Form = iota
	// These take a number for each 64 of their Bits. A Float's Text names its type, and each case of an Enum is a Literal.
	Integer
	Bool
	Character
	Float
	Enum
	Pointer
	// CString takes an address and the bytes there. So does MaybeCString, whose bytes need not be text.
	CString
	MaybeCString
	// String takes a length and the first of that many bytes.
	String
	// Choice takes a number, and is the first case that fits it.
	Choice
	// Behind takes the address of memory that could not be read, or else an empty field, and then is its one case.
	Behind
)

// Part is a piece of a value's text.
type Part struct {
	Form   Form
	Bits   uint8
	Signed bool
	Text   string
	Cases  []Case
}

// Case is what a part stands for when its number has some value.
type Case struct {
	Number  uint64
	Default bool
	Parts   []Part
}

func (d *Definitions) layout(c *cursor.Cursor) Layout {
	return Layout{ID: uint32(c.ULEB()), Values: textReader(d.text).values(c)}
}

// ParseValues reads what AppendValues wrote.
func ParseValues(data []byte) []Value {
	c := cursor.New(data, cursor.Little)
	return textReader(func(c *cursor.Cursor) string { return string(c.Bytes(c.ULEB())) }).values(&c)
}

// A textReader reads a layout, given how to read its strings.
type textReader func(*cursor.Cursor) string

func (text textReader) values(c *cursor.Cursor) (values []Value) {
	for n := c.ULEB(); n > 0 && c.Err() == nil; n-- {
		values = append(values, Value{Name: text(c), Parts: text.parts(c, 0)})
	}
	return values
}

func (text textReader) parts(c *cursor.Cursor, depth int) (parts []Part) {
	if depth > maxNesting {
		c.Fail(errors.New("a layout is nested too deeply"))
	}
	for n := c.ULEB(); n > 0 && c.Err() == nil; n-- {
		part := Part{Form: Form(c.ULEB()), Bits: uint8(c.ULEB()), Signed: c.ULEB()&1 != 0, Text: text(c)}
		for n := c.ULEB(); n > 0 && c.Err() == nil; n-- {
			part.Cases = append(part.Cases, Case{Number: c.ULEB(), Default: c.ULEB()&1 != 0, Parts: text.parts(c, depth+1)})
		}
		parts = append(parts, part)
	}
	return parts
}

// Layout defines a layout.
func (w *Writer) Layout(layout Layout) {
	interned := textWriter(func(data []byte, text string) []byte { return cursor.AppendULEBs(data, w.intern(text)) })
	w.define(tagLayout, interned.values(cursor.AppendULEBs(nil, uint64(layout.ID)), layout.Values))
}

// AppendValues appends a layout's values with their strings in place, for keeping outside a trace.
func AppendValues(data []byte, values []Value) []byte {
	return textWriter(appendBytes[string]).values(data, values)
}

// A textWriter appends a layout, given how to append its strings.
type textWriter func([]byte, string) []byte

func (text textWriter) values(data []byte, values []Value) []byte {
	data = cursor.AppendULEBs(data, uint64(len(values)))
	for _, v := range values {
		data = text.parts(text(data, v.Name), v.Parts)
	}
	return data
}

func (text textWriter) parts(data []byte, parts []Part) []byte {
	data = cursor.AppendULEBs(data, uint64(len(parts)))
	for _, p := range parts {
		data = cursor.AppendULEBs(text(cursor.AppendULEBs(data, uint64(p.Form), uint64(p.Bits), oneIf(p.Signed)), p.Text), uint64(len(p.Cases)))
		for _, c := range p.Cases {
			data = text.parts(cursor.AppendULEBs(data, c.Number, oneIf(c.Default)), c.Parts)
		}
	}
	return data
}

func oneIf(flag bool) uint64 {
	if flag {
		return 1
	}
	return 0
}
