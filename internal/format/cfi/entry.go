package cfi

import (
	"bytes"
	"errors"
	"math"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/rule"
)

var errUnsupported = errors.New("the call frame information uses a form that is not defined")

// entry is the part that a CIE and an FDE share.
type entry struct {
	// body runs from after the ID to the entry's end; its positions are the section's.
	body      cursor.Cursor
	end       uint64
	isCIE     bool
	cieOffset uint64
}

// cie is what the functions that refer to it have in common.
type cie struct {
	codeAlignment   uint64
	dataAlignment   int64
	returnAddress   rule.Register
	encoding        encoding
	languageData    encoding
	hasAugmentation bool
	signal          bool
	instructions    cursor.Cursor
}

// fde describes one function.
type fde struct {
	cie          *cie
	start, end   uint64
	augmentation cursor.Cursor
	instructions cursor.Cursor
}

func (t *Table) readEntry(offset uint64) entry {
	c := cursor.At(t.section.Data, t.section.Order, offset)
	length, idSize, cieID := uint64(c.U32()), 4, uint64(math.MaxUint32)
	if length == math.MaxUint32 {
		length, idSize, cieID = c.U64(), 8, math.MaxUint64
	}
	start := c.Pos()
	if c.Skip(length); c.Err() != nil {
		return entry{body: c}
	}
	e := entry{end: c.Pos(), body: cursor.At(t.section.Data[:c.Pos()], t.section.Order, start)}
	if t.section.EH {
		// A zero length ends the section, and fails here.
		back := uint64(e.body.U32())
		e.isCIE, e.cieOffset = back == 0, start-back
	} else {
		e.cieOffset = e.body.Uint(idSize)
		e.isCIE = e.cieOffset == cieID
	}
	return e
}

func (t *Table) readFDE(e entry) (fde, bool) {
	if e.isCIE || e.body.Err() != nil {
		return fde{}, false
	}
	common := t.cieAt(e.cieOffset)
	if common == nil {
		return fde{}, false
	}
	c := e.body
	f := fde{cie: common, start: t.section.pointer(&c, common.encoding)}
	f.end = f.start + t.section.pointer(&c, common.encoding&formMask)
	if common.hasAugmentation {
		size := c.ULEB()
		f.augmentation = c
		c.Skip(size)
	}
	f.instructions = c
	return f, c.Err() == nil
}

// cieAt returns the CIE at an offset, or nil if it is unreadable.
func (t *Table) cieAt(offset uint64) *cie {
	known, ok := t.cies.Load(offset)
	if !ok {
		known, _ = t.cies.LoadOrStore(offset, t.readCIE(t.readEntry(offset)))
	}
	common, _ := known.(*cie)
	return common
}

func (t *Table) readCIE(e entry) *cie {
	c := e.body
	version, augmentation := c.U8(), c.CString()
	if version >= 4 {
		c.Skip(2) // the sizes of an address and a segment selector
	}
	common := &cie{codeAlignment: c.ULEB(), dataAlignment: c.SLEB(), languageData: omitted}
	if version == 1 {
		common.returnAddress = rule.Register(c.U8())
	} else {
		common.returnAddress = readRegister(&c)
	}
	if augmentation, common.hasAugmentation = bytes.CutPrefix(augmentation, []byte("z")); common.hasAugmentation {
		data := c.Sub(c.ULEB())
		t.readAugmentation(common, augmentation, &data)
		if data.Err() != nil {
			return nil
		}
	} else if len(augmentation) > 0 {
		return nil
	}
	if common.instructions = c; !e.isCIE || c.Err() != nil {
		return nil
	}
	return common
}

func (t *Table) readAugmentation(common *cie, letters []byte, data *cursor.Cursor) {
	for _, letter := range letters {
		switch letter {
		case 'R':
			common.encoding = encoding(data.U8())
		case 'L':
			common.languageData = encoding(data.U8())
		case 'P':
			t.section.pointer(data, encoding(data.U8())&formMask)
		case 'S':
			common.signal = true
		case 'B', 'G': // AArch64's B key and tagged frames change no rule
		default:
			data.Fail(errUnsupported)
		}
	}
}

// readRegister reads a register's number. One too large for any CPU stays too large.
func readRegister(c *cursor.Cursor) rule.Register {
	return rule.Register(min(c.ULEB(), math.MaxUint16))
}
