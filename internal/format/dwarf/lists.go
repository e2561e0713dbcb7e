package dwarf

import (
	"debug/dwarf"
	"errors"
	"math"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// The kinds of entry in a location list. A range list has the same but the default, so its later ones are one less.
const (
	listEnd = iota
	listBaseIndex
	listIndexIndex
	listIndexLength
	listOffsetPair
	listDefault
	listBase
	listStartEnd
	listStartLength
	listGNUViewPair
)

var errUnknownListEntry = errors.New("an entry is of an unknown kind")

// listReader reads a list of ranges, with or without an expression after each.
type listReader struct {
	cursor.Cursor
	unit      *Unit
	base      uint64
	locations bool
}

// next returns the next range, unless the list ends.
func (l *listReader) next() (Range, bool) {
	r, ok := l.nextStored()
	if base := l.unit.file.config.Base; r.High != math.MaxUint64 {
		r = Range{r.Low - base, r.High - base}
	}
	return r, ok
}

func (l *listReader) nextStored() (Range, bool) {
	if l.unit.version < 5 && (!l.locations || l.unit.skeleton == l.unit) {
		return l.nextPair()
	}
	size := l.unit.AddressSize()
	for l.Err() == nil {
		kind := l.U8()
		if !l.locations && kind >= listDefault {
			kind++
		}
		switch kind {
		case listEnd:
			return Range{}, false
		case listBaseIndex:
			l.base = l.indexed()
		case listBase:
			l.base = l.Uint(size)
		case listIndexIndex:
			return Range{l.indexed(), l.indexed()}, true
		case listIndexLength:
			low := l.indexed()
			if l.unit.version < 5 {
				return Range{low, low + uint64(l.U32())}, true
			}
			return Range{low, low + l.ULEB()}, true
		case listOffsetPair:
			return l.based(l.ULEB(), l.ULEB()), true
		case listDefault:
			return Range{0, math.MaxUint64}, true
		case listStartEnd:
			return Range{l.Uint(size), l.Uint(size)}, true
		case listStartLength:
			low := l.Uint(size)
			return Range{low, low + l.ULEB()}, true
		case listGNUViewPair:
			l.ULEB()
			l.ULEB()
		default:
			l.Fail(errUnknownListEntry)
		}
	}
	return Range{}, false
}

// nextPair reads the lists of versions 2 to 4.
func (l *listReader) nextPair() (Range, bool) {
	for size := l.unit.AddressSize(); ; {
		switch low, high := l.Uint(size), l.Uint(size); {
		case low == 0 && high == 0:
			return Range{}, false
		case low == l.unit.maxAddress():
			l.base = high
		default:
			return l.based(low, high), true
		}
	}
}

func (u *Unit) maxAddress() uint64 { return math.MaxUint64 >> (64 - 8*u.addressSize) }

// based adds the base, unless it is that of discarded code: then offsets from it could pass for real addresses.
func (l *listReader) based(low, high uint64) Range {
	if l.base >= l.unit.maxAddress()-1 || l.base == 0 && l.base != l.unit.skeleton.base && !l.unit.file.isLive(Range{0, high}) {
		return Range{}
	}
	return Range{l.base + low, l.base + high}
}

func (l *listReader) indexed() uint64 {
	address, ok := l.unit.Address(l.ULEB())
	if !ok {
		return l.unit.maxAddress()
	}
	return address
}

func (l *listReader) expression() []byte {
	if l.unit.version < 5 {
		return l.Bytes(uint64(l.U16()))
	}
	return l.Bytes(l.ULEB())
}

// list returns where the range list or location list that a value refers to is.
func (v Value) list(locations bool) (section Section, offset uint64, ok bool) {
	u := v.unit
	offset, ok = v.sectionOffset()
	switch {
	case locations && (u == nil || !u.file.soundLocations()):
		return nil, 0, false
	case v.form == formRnglistx || v.form == formLoclistx:
		section, base := u.file.rnglists, u.rnglistsBase
		if locations {
			section, base = u.file.loclists, u.loclistsBase
		}
		offset, ok = u.file.wordAt(section, base+v.number*uint64(u.offsetSize), u.offsetSize)
		return section, base + offset, ok
	case !ok:
		return nil, 0, false
	case u.version >= 5 && locations:
		return u.file.loclists, offset, true
	case u.version >= 5:
		return u.file.rnglists, offset, true
	case locations:
		return u.file.loc, offset, true
	case u.skeleton != u:
		return u.skeleton.file.ranges, u.skeleton.rangesBase + offset, true
	}
	return u.file.ranges, offset, true
}

// Location returns the expression that holds at an address: the value itself, or
// an entry of the list that it refers to. It returns nil if there is none.
func (v Value) Location(address uint64) []byte { return v.location(address, false) }

// FirstLocation is Location before any of the statements that take no code at the address. GCC gives that an empty range.
func (v Value) FirstLocation(address uint64) []byte { return v.location(address, true) }

func (v Value) location(address uint64, first bool) []byte {
	if expression, ok := v.Block(); ok {
		return expression
	}
	section, offset, ok := v.list(true)
	if !ok {
		return nil
	}
	var found []byte
	err := v.unit.file.scan(section, offset, func(c cursor.Cursor) error {
		l := listReader{c, v.unit, v.unit.skeleton.base, true}
		for r, ok := l.next(); ok; r, ok = l.next() {
			if expression := l.expression(); r.Contains(address) || first && r.Low == address {
				if found = expression; r.High != math.MaxUint64 {
					break
				}
			}
		}
		return l.Err()
	})
	if err != nil {
		v.unit.file.damaged("the location list", offset, err)
		return nil
	}
	return found
}

// Ranges appends the ranges of the entry's code, in the order given, leaving out what the linker discarded.
func (e Entry) Ranges(ranges []Range) []Range {
	if !e.Valid() || !e.abbrev.hasCode {
		return ranges
	}
	if list := e.Attr(dwarf.AttrRanges); list.Valid() {
		return list.ranges(ranges)
	}
	low, ok := e.Attr(dwarf.AttrLowpc).Address()
	end := e.Attr(dwarf.AttrHighpc)
	high, absolute := end.Address()
	if !absolute {
		high = low + end.number
	}
	if r := (Range{low, high}); ok && e.unit.file.isLive(r) {
		return append(ranges, r)
	}
	return ranges
}

func (v Value) ranges(ranges []Range) []Range {
	section, offset, ok := v.list(false)
	if !ok {
		return ranges
	}
	start := len(ranges)
	err := v.unit.file.scan(section, offset, func(c cursor.Cursor) error {
		ranges = ranges[:start]
		l := listReader{c, v.unit, v.unit.skeleton.base, false}
		for r, ok := l.next(); ok; r, ok = l.next() {
			if v.unit.file.isLive(r) {
				ranges = append(ranges, r)
			}
		}
		return l.Err()
	})
	if err != nil {
		v.unit.file.damaged("the range list", offset, err)
		return ranges[:start]
	}
	return ranges
}

// Contains reports whether an address is in the entry's code.
func (e Entry) Contains(address uint64) bool {
	var few [4]Range
	for _, r := range e.Ranges(few[:0]) {
		if r.Contains(address) {
			return true
		}
	}
	return false
}

// EntryAddress returns where a function is entered. Compilers list that range first, and a .cold part after it.
func (e Entry) EntryAddress() (uint64, bool) {
	ranges := e.Ranges(nil)
	if len(ranges) == 0 {
		return 0, false
	}
	if address, ok := e.Attr(dwarf.AttrEntrypc).Address(); ok {
		return address, true
	}
	return ranges[0].Low, true
}
