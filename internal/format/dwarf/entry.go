package dwarf

import (
	"debug/dwarf"
	"iter"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// maxOrigins bounds a chain of abstract origins and specifications. Real ones have up to four links.
const maxOrigins = 16

const attrMIPSLinkageName Attr = 0x2007

// Entry is a debugging information entry. It is small and comparable, and reads
// its attributes when asked. The zero Entry is not valid: it has no tag, attributes or children.
type Entry struct {
	unit   *Unit
	abbrev *abbrev
	// pos and attrs are where in the unit it starts, and where its attributes do.
	pos, attrs uint32
}

// EntryAt returns the entry at an offset from the start of the unit.
func (u *Unit) EntryAt(offset uint64) Entry {
	if offset < uint64(u.top.pos) || offset >= uint64(len(u.data)) {
		return Entry{}
	}
	u.loadAbbrevs.Do(func() { u.abbrevs = u.file.abbrevTable(abbrevKey{u.abbrevOffset, u.encoding}) })
	if e := u.read(uint32(offset)); e.Valid() {
		return e
	}
	return Entry{}
}

// read returns the entry at a position, once the abbreviations are loaded. It is not valid at the
// end of a list of children. At the end of the unit or at damage, it has no unit either.
func (u *Unit) read(pos uint32) Entry {
	if uint(pos) >= uint(len(u.data)) {
		return Entry{}
	}
	code, attrs := uint64(u.data[pos]), pos+1
	if code >= 0x80 {
		c := cursor.At(u.data, cursor.Little, uint64(pos))
		code = c.ULEB()
		attrs = uint32(c.Pos())
	}
	a := u.abbrevs.find(code)
	if a == nil && code != 0 {
		u.file.damaged("the unit", u.offset, errUnknownAbbrev)
		return Entry{}
	}
	return Entry{u, a, pos, attrs}
}

// end returns the position after the entry's attributes.
func (e Entry) end() uint32 {
	pos := e.attrs
	for _, s := range e.abbrev.steps {
		pos = e.unit.skipValue(pos+uint32(s.run), s.form)
	}
	return pos + uint32(e.abbrev.tail)
}

// sibling returns the position after the entry's children, if the entry states it.
func (e Entry) sibling() (uint32, bool) {
	if !e.abbrev.hasSibling {
		return 0, false
	}
	v := Value{form: formRef4}
	if e.abbrev.endsInSibling {
		c := cursor.At(e.unit.data, e.unit.Order(), uint64(e.end()-4))
		v.number = uint64(c.U32())
	} else {
		v = e.Attr(dwarf.AttrSibling)
	}
	return uint32(v.number), formRef1 <= v.form && v.form <= formRefUdata &&
		v.number > uint64(e.pos) && v.number <= uint64(len(e.unit.data))
}

// after returns the position after the entry and all below it.
func (e Entry) after() uint32 {
	u := e.unit
	for depth, pos := 0, uint32(0); ; e = u.read(pos) {
		switch {
		case e.unit == nil:
			return uint32(len(u.data))
		case !e.Valid():
			pos, depth = e.attrs, depth-1
		case !e.abbrev.hasChildren:
			pos = e.end()
		default:
			var stated bool
			if pos, stated = e.sibling(); !stated {
				pos, depth = e.end(), depth+1
			}
		}
		if depth == 0 {
			return pos
		}
	}
}

// Valid reports whether there is an entry.
func (e Entry) Valid() bool { return e.abbrev != nil }

// Unit returns the unit that holds the entry.
func (e Entry) Unit() *Unit { return e.unit }

// Offset returns where the entry is in its section.
func (e Entry) Offset() uint64 { return e.unit.offset + uint64(e.pos) }

// Tag says what the entry describes.
func (e Entry) Tag() Tag {
	if !e.Valid() {
		return 0
	}
	return e.abbrev.tag
}

// Children yields the entries directly below this one.
func (e Entry) Children() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		if !e.Valid() || !e.abbrev.hasChildren {
			return
		}
		for child := e.unit.read(e.end()); child.Valid() && yield(child); {
			child = e.unit.read(child.after())
		}
	}
}

// Walk shows visit every entry below this one, in order, with its depth from 1.
// It passes over the children of those for which visit returns false.
func (e Entry) Walk(visit func(e Entry, depth int) bool) {
	if !e.Valid() || !e.abbrev.hasChildren {
		return
	}
	for u, depth, pos := e.unit, 1, e.end(); depth > 0; {
		switch e = u.read(pos); {
		case e.unit == nil:
			return
		case !e.Valid():
			pos, depth = e.attrs, depth-1
		case visit(e, depth) && e.abbrev.hasChildren:
			pos, depth = e.end(), depth+1
		case e.abbrev.hasChildren:
			pos = e.after()
		default:
			pos = e.end()
		}
	}
}

// Attr returns one of the entry's own attributes.
func (e Entry) Attr(attr Attr) Value {
	if !e.Valid() {
		return Value{}
	}
	pos := e.attrs
	for i := range e.abbrev.specs {
		switch s := &e.abbrev.specs[i]; {
		case s.attr == attr:
			c := cursor.At(e.unit.data, e.unit.Order(), uint64(pos))
			return e.unit.readValue(&c, s)
		case s.size >= 0:
			pos += uint32(s.size)
		default:
			pos = e.unit.skipValue(pos, s.form)
		}
	}
	return Value{}
}

// Attrs yields the entry's own attributes.
func (e Entry) Attrs() iter.Seq2[Attr, Value] {
	return func(yield func(Attr, Value) bool) {
		if !e.Valid() {
			return
		}
		c := cursor.At(e.unit.data, e.unit.Order(), uint64(e.attrs))
		for i := range e.abbrev.specs {
			if s := &e.abbrev.specs[i]; !yield(s.attr, e.unit.readValue(&c, s)) {
				return
			}
		}
	}
}

// Origin returns the entry that this one completes: its abstract origin, or its declaration.
func (e Entry) Origin() Entry {
	if v := e.Attr(dwarf.AttrAbstractOrigin); v.Valid() {
		return v.Entry()
	}
	return e.Attr(dwarf.AttrSpecification).Entry()
}

// Declaration follows Origin to the entry that stands in the scope where the thing was declared.
func (e Entry) Declaration() Entry {
	for range maxOrigins {
		origin := e.Origin()
		if !origin.Valid() {
			break
		}
		e = origin
	}
	return e
}

// Inherited returns an attribute of the entry, or else of its origins.
func (e Entry) Inherited(attr Attr) Value {
	for i := 0; i < maxOrigins && e.Valid(); i++ {
		if v := e.Attr(attr); v.Valid() {
			return v
		}
		e = e.Origin()
	}
	return Value{}
}

// Name returns the entry's name, which it may inherit.
func (e Entry) Name() string { return e.Inherited(dwarf.AttrName).String() }

// LinkageName returns a view of the entry's mangled name, which it may inherit, or nil.
func (e Entry) LinkageName() []byte {
	for i := 0; i < maxOrigins && e.Valid(); i++ {
		for _, attr := range [...]Attr{dwarf.AttrLinkageName, attrMIPSLinkageName} {
			if v := e.Attr(attr); v.Valid() {
				return v.Text()
			}
		}
		e = e.Origin()
	}
	return nil
}

// Type returns the entry's type, which it may inherit. It sees through a stub for a type unit.
func (e Entry) Type() Entry {
	t := e.Inherited(dwarf.AttrType).Entry()
	if full := t.Attr(dwarf.AttrSignature).Entry(); full.Valid() {
		return full
	}
	return t
}
