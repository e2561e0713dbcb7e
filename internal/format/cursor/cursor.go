// Package cursor reads binary formats through one bounds-checked cursor.
//
// The first error sticks: later reads return zero, so a parser reads a whole
// record and checks once.
package cursor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
)

// ErrShort means that a record runs past the end of its data.
var ErrShort = errors.New("the data ends in the middle of a record")

// Order is a byte order.
type Order bool

// The byte orders.
const (
	Little Order = false
	Big    Order = true
)

// Cursor is a position in a byte slice. Slices that it returns are views, not copies.
type Cursor struct {
	data  []byte
	pos   int
	order Order
	err   error
}

// New returns a cursor at the start of data.
func New(data []byte, order Order) Cursor { return Cursor{data: data, order: order} }

// At returns a cursor at an offset in data.
func At(data []byte, order Order, offset uint64) Cursor {
	c := New(data, order)
	c.Seek(offset)
	return c
}

// Err returns the first error.
func (c *Cursor) Err() error { return c.err }

// Fail records err, unless an error came before it, and ends the data.
func (c *Cursor) Fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.pos = len(c.data)
}

// Pos returns the offset of the next byte.
func (c *Cursor) Pos() uint64 { return uint64(c.pos) }

// Left returns how many bytes remain: none, after an error.
func (c *Cursor) Left() int { return len(c.data) - c.pos }

// Rest returns the remaining bytes without consuming them.
func (c *Cursor) Rest() []byte { return c.data[c.pos:] }

// Seek moves to an offset.
func (c *Cursor) Seek(offset uint64) {
	if c.err != nil || offset > uint64(len(c.data)) {
		c.Fail(ErrShort)
		return
	}
	c.pos = int(offset)
}

// Skip moves past n bytes.
func (c *Cursor) Skip(n uint64) {
	if n > uint64(len(c.data)-c.pos) {
		c.Fail(ErrShort)
		return
	}
	c.pos += int(n)
}

// Align moves to the next multiple of n, a power of two, or to the end if that comes first.
func (c *Cursor) Align(n int) { c.pos = min((c.pos+n-1)&^(n-1), len(c.data)) }

// Bytes consumes n bytes.
func (c *Cursor) Bytes(n uint64) []byte {
	if n > uint64(len(c.data)-c.pos) {
		c.Fail(ErrShort)
		return nil
	}
	start := c.pos
	c.pos += int(n)
	return c.data[start:c.pos:c.pos]
}

// Sub consumes n bytes and returns a cursor over them, which inherits any error.
func (c *Cursor) Sub(n uint64) Cursor {
	data := c.Bytes(n)
	return Cursor{data: data, order: c.order, err: c.err}
}

// CString consumes a NUL-terminated string and returns it without the NUL.
func (c *Cursor) CString() []byte {
	n := bytes.IndexByte(c.data[c.pos:], 0)
	if n < 0 {
		c.Fail(ErrShort)
		return nil
	}
	return c.Bytes(uint64(n) + 1)[:n:n]
}

// U8 consumes one byte.
func (c *Cursor) U8() uint8 {
	if uint(c.pos) >= uint(len(c.data)) {
		c.Fail(ErrShort)
		return 0
	}
	c.pos++
	return c.data[c.pos-1]
}

// U16 consumes two bytes.
func (c *Cursor) U16() uint16 {
	if len(c.data)-c.pos < 2 {
		c.Fail(ErrShort)
		return 0
	}
	v := binary.LittleEndian.Uint16(c.data[c.pos:])
	c.pos += 2
	if c.order == Big {
		return bits.ReverseBytes16(v)
	}
	return v
}

// U32 consumes four bytes.
func (c *Cursor) U32() uint32 {
	if len(c.data)-c.pos < 4 {
		c.Fail(ErrShort)
		return 0
	}
	v := binary.LittleEndian.Uint32(c.data[c.pos:])
	c.pos += 4
	if c.order == Big {
		return bits.ReverseBytes32(v)
	}
	return v
}

// U64 consumes eight bytes.
func (c *Cursor) U64() uint64 {
	if len(c.data)-c.pos < 8 {
		c.Fail(ErrShort)
		return 0
	}
	v := binary.LittleEndian.Uint64(c.data[c.pos:])
	c.pos += 8
	if c.order == Big {
		return bits.ReverseBytes64(v)
	}
	return v
}

// Uint consumes an unsigned integer of size bytes. Only its low 64 bits are kept.
func (c *Cursor) Uint(size int) uint64 {
	switch size {
	case 4:
		return uint64(c.U32())
	case 8:
		return c.U64()
	}
	var v uint64
	for i, b := range c.Bytes(uint64(size)) {
		if c.order == Big {
			v = v<<8 | uint64(b)
		} else {
			v |= uint64(b) << (8 * uint(i))
		}
	}
	return v
}

// Int consumes a signed integer of 1 to 8 bytes.
func (c *Cursor) Int(size int) int64 {
	unused := uint(64 - 8*size)
	return int64(c.Uint(size)<<unused) >> unused
}

// ULEB consumes an unsigned LEB128 number.
func (c *Cursor) ULEB() uint64 {
	var v uint64
	for shift := uint(0); uint(c.pos) < uint(len(c.data)); shift += 7 {
		b := c.data[c.pos]
		c.pos++
		v |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return v
		}
	}
	c.Fail(ErrShort)
	return 0
}

// SLEB consumes a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	var v int64
	for shift := uint(0); uint(c.pos) < uint(len(c.data)); {
		b := c.data[c.pos]
		c.pos++
		v |= int64(b&0x7f) << shift
		shift += 7
		if b < 0x80 {
			if b&0x40 != 0 {
				v |= -1 << shift
			}
			return v
		}
	}
	c.Fail(ErrShort)
	return 0
}

// StringAt returns the NUL-terminated string at an offset in a string table, or nil.
func StringAt(table []byte, offset uint64) []byte {
	c := At(table, Little, offset)
	return c.CString()
}
