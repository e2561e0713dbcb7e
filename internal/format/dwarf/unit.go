package dwarf

import (
	"debug/dwarf"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/parallel"
)

// Unit types.
const (
	unitCompile      = 1
	unitType         = 2
	unitSkeleton     = 4
	unitSplitCompile = 5
	unitSplitType    = 6
)

// GNU's attributes for split units, from before DWARF 5.
const (
	attrGNUDwoName    Attr = 0x2130
	attrGNUDwoID      Attr = 0x2131
	attrGNURangesBase Attr = 0x2132
	attrGNUAddrBase   Attr = 0x2133
)

// encoding is what the size of a value depends on.
type encoding struct {
	version                 uint16
	addressSize, offsetSize uint8
}

// Unit is the entries of one compiled file, or of one type.
type Unit struct {
	encoding
	file   *Data
	data   []byte
	offset uint64
	kind   uint8
	// id is a type's signature, or what ties a skeleton to its split unit.
	id, typeOffset, abbrevOffset uint64
	// top is the first entry, read without the unit's table of abbreviations.
	top Entry
	// skeleton is the unit in the program that a split unit belongs to; in others, the unit itself.
	skeleton *Unit

	base, addrBase, strOffsetsBase, rangesBase, rnglistsBase, loclistsBase uint64

	loadAbbrevs sync.Once
	abbrevs     *abbrevTable
	lines       func() *LineTable
	split       func() *Unit
	// containers holds those below an entry, by its position.
	containers parallel.Memo[uint32, []container]
	outer, all func() *functionTable
}

// Version returns the unit's DWARF version.
func (u *Unit) Version() int { return int(u.version) }

// AddressSize returns the size of an address in bytes.
func (u *Unit) AddressSize() int { return int(u.addressSize) }

// OffsetSize returns 4, or 8 in 64-bit DWARF.
func (u *Unit) OffsetSize() int { return int(u.offsetSize) }

// Order returns the byte order.
func (u *Unit) Order() cursor.Order { return u.file.config.Order }

// File returns the file that holds the unit, which its section offsets refer to.
func (u *Unit) File() *Data { return u.file }

// Root returns the unit's first entry.
func (u *Unit) Root() Entry { return u.EntryAt(uint64(u.top.pos)) }

// Language returns the unit's DW_LANG number, or 0.
func (u *Unit) Language() uint64 { return u.top.Attr(dwarf.AttrLanguage).number }

// Address returns an entry of .debug_addr, as it is stored.
func (u *Unit) Address(index uint64) (uint64, bool) {
	s := u.skeleton
	return s.file.wordAt(s.file.addr, s.addrBase+index*uint64(u.addressSize), u.addressSize)
}

// unit returns the unit that starts at an offset in .debug_info, or nil.
func (d *Data) unit(offset uint64) *Unit {
	known, ok := d.units.Load(offset)
	if !ok {
		d.warm(offset)
		known, _ = d.units.LoadOrStore(offset, d.readUnit(d.info, offset, unitCompile))
	}
	u, _ := known.(*Unit)
	return u
}

// readUnit reads a header and the first entry. Before version 5, the section gives the unit's type.
func (d *Data) readUnit(section Section, offset uint64, kind uint8) *Unit {
	u := &Unit{file: d, offset: offset, kind: kind}
	u.skeleton = u
	var err error
	if u.data, err = d.record(section, offset); err == nil {
		err = u.readHeader()
	}
	if err != nil {
		d.damaged("the unit", offset, err)
		return nil
	}
	u.readBases()
	u.lines, u.split = sync.OnceValue(u.readLines), sync.OnceValue(u.openSplit)
	u.outer = sync.OnceValue(func() *functionTable { return u.findFunctions(true) })
	u.all = sync.OnceValue(func() *functionTable { return u.findFunctions(false) })
	return u
}

func (u *Unit) readHeader() error {
	c := cursor.New(u.data, u.Order())
	_, u.offsetSize = readLength(&c)
	if u.version = c.U16(); u.version >= 5 {
		u.kind, u.addressSize, u.abbrevOffset = c.U8(), c.U8(), c.Uint(u.OffsetSize())
	} else {
		u.abbrevOffset, u.addressSize = c.Uint(u.OffsetSize()), c.U8()
	}
	switch u.kind {
	case unitType, unitSplitType:
		u.id, u.typeOffset = c.U64(), c.Uint(u.OffsetSize())
	case unitSkeleton, unitSplitCompile:
		u.id = c.U64()
	}
	pos, code := c.Pos(), c.ULEB()
	switch {
	case c.Err() != nil:
		return c.Err()
	case u.version < 2 || u.version > 5:
		return fmt.Errorf("DWARF version %d is unknown", u.version)
	case u.addressSize == 0 || u.addressSize > 8:
		return fmt.Errorf("its addresses have %d bytes", u.addressSize)
	}
	u.top = Entry{u, u.file.readOneAbbrev(u.abbrevOffset, u.encoding, code), uint32(pos), uint32(c.Pos())}
	if code != 0 && !u.top.Valid() {
		return errUnknownAbbrev
	}
	return nil
}

var errUnknownAbbrev = errors.New("an entry has an unknown abbreviation")

func (u *Unit) readBases() {
	if u.version >= 5 {
		// A split unit states no bases: its tables start after their headers.
		lengthSize := 2*uint64(u.offsetSize) - 4
		u.strOffsetsBase, u.rnglistsBase, u.loclistsBase = lengthSize+4, lengthSize+8, lengthSize+8
	}
	for attr, value := range u.top.Attrs() {
		switch attr {
		case dwarf.AttrAddrBase, attrGNUAddrBase:
			u.addrBase = value.number
		case dwarf.AttrStrOffsetsBase:
			u.strOffsetsBase = value.number
		case dwarf.AttrRnglistsBase:
			u.rnglistsBase = value.number
		case dwarf.AttrLoclistsBase:
			u.loclistsBase = value.number
		case attrGNURangesBase:
			u.rangesBase = value.number
		case attrGNUDwoID:
			u.id = value.number
		}
	}
	if base, ok := u.top.Attr(dwarf.AttrLowpc).Address(); ok {
		u.base = base + u.file.config.Base
	}
}

// unitStarts returns the offsets of the units of .debug_info that start at or before an offset.
func (d *Data) unitStarts(through uint64) []uint64 {
	return d.unitStartsUntil(func(_ []uint64, next uint64) bool { return next > through })
}

// unitStartsUntil follows the chain of units until those found, and the offset of the next, are enough.
func (d *Data) unitStartsUntil(enough func(starts []uint64, next uint64) bool) []uint64 {
	d.chain.Lock()
	defer d.chain.Unlock()
	for !enough(d.chain.starts, d.chain.next) && d.chain.next < d.info.Len() {
		start := d.chain.next
		c := cursor.New(d.info.Range(start, 12), d.config.Order)
		length, _ := readLength(&c)
		if c.Err() != nil || length > d.info.Len()-start-c.Pos() {
			d.damaged("the unit", start, cursor.ErrShort)
			d.chain.next = d.info.Len()
			break
		}
		// Some linkers pad between units with zeros.
		if d.chain.next += c.Pos() + length; length > 0 {
			d.chain.starts = append(d.chain.starts, start)
		}
	}
	return d.chain.starts
}

// EntryAt returns the entry at an offset in .debug_info.
func (d *Data) EntryAt(offset uint64) Entry {
	starts := d.unitStarts(offset)
	if after, _ := slices.BinarySearch(starts, offset); after > 0 {
		if u := d.unit(starts[after-1]); u != nil {
			return u.EntryAt(offset - u.offset)
		}
	}
	return Entry{}
}

// Units yields every unit of .debug_info.
func (d *Data) Units() iter.Seq[*Unit] {
	return func(yield func(*Unit) bool) {
		if d.warm(d.info.Len() - 1); !d.sound() {
			return
		}
		for _, start := range d.unitStarts(d.info.Len()) {
			if u := d.unit(start); u != nil && !yield(u) {
				return
			}
		}
	}
}

func (u *Unit) isType() bool { return u.kind == unitType || u.kind == unitSplitType }

func (d *Data) findTypeUnits() map[uint64]*Unit {
	found := map[uint64]*Unit{}
	for u := range d.Units() {
		if u.isType() {
			found[u.id] = u
		}
	}
	for offset := uint64(0); offset < d.types.Len(); {
		u := d.readUnit(d.types, offset, unitType)
		if u == nil {
			break
		}
		found[u.id] = u
		offset += uint64(len(u.data))
	}
	return found
}

// typeEntry returns the type with a signature.
func (d *Data) typeEntry(signature uint64) Entry {
	u := d.typeUnits()[signature]
	if u == nil && d != d.main {
		if file := d.main.pack().typeFile(signature); file != nil {
			u = file.typeUnits()[signature]
		}
	}
	if u == nil {
		return Entry{}
	}
	return u.EntryAt(u.typeOffset)
}
