package pdb

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
)

// The kinds of symbol that name data and types, beside symLocalData and symConstant.
const (
	symTypedef          = 0x1108
	symGlobalData       = 0x110d
	symLocalThreadData  = 0x1112
	symGlobalThreadData = 0x1113
)

// Global is a variable, a constant or a type that is declared outside functions.
type Global struct {
	// Name is qualified. That of an enumerator has its enum's name before it.
	Name string
	Type TypeIndex
	// Location is nil for a type.
	Location                      dwarfexpr.Expr
	Typedef, Enumerator, External bool
}

// Globals yields the image's variables, constants and typedefs, and then its types and
// their enumerators. It leaves out those whose names do not hold some text.
func (f *File) Globals(text string) iter.Seq[Global] {
	return func(yield func(Global) bool) {
		wanted := []byte(text)
		if !f.yieldData(cursor.New(f.publics.records.all(), cursor.Little), wanted, yield) {
			return
		}
		c := f.types.data.cursor(f.types.start, max(f.types.start, f.types.end)-f.types.start)
		for index := firstRecord; c.Left() > 0; index++ {
			t := readTagged(nextRecord(&c))
			if t.name == nil || t.properties&declarationOnly != 0 {
				continue
			}
			if bytes.Contains(t.name, wanted) && !yield(Global{Name: string(t.name), Type: index}) {
				return
			}
			if t.Kind == Enum && !f.yieldEnumerators(t, index, wanted, yield) {
				return
			}
		}
	}
}

func (f *File) yieldEnumerators(enum tagged, index TypeIndex, wanted []byte, yield func(Global) bool) bool {
	for _, field := range f.Fields(enum.Fields) {
		if bytes.Contains([]byte(field.Name), wanted) &&
			!yield(Global{Name: string(enum.name) + "::" + field.Name, Type: index, Location: literal(field.Offset), Enumerator: true}) {
			return false
		}
	}
	return true
}

// Statics is Globals for the object file whose code holds an address, and only for its own variables.
func (f *File) Statics(address uint64, text string) iter.Seq[Global] {
	return func(yield func(Global) bool) {
		if m := f.moduleAt(f.originalOf(address)); m != nil {
			f.yieldData(cursor.At(m.symbols, cursor.Little, 4), []byte(text), yield)
		}
	}
}

// Language reports whether the code at an address is C++ or Rust.
func (f *File) Language(address uint64) (cPlusPlus, rust bool) {
	m := f.moduleAt(f.originalOf(address))
	return m != nil && m.cPlusPlus, m != nil && m.rust
}

// yieldData reads symbols, and passes over those inside procedures.
func (f *File) yieldData(c cursor.Cursor, wanted []byte, yield func(Global) bool) bool {
	for c.Left() > 0 {
		kind, body := nextRecord(&c)
		if isProcedure(kind) {
			c.Seek(max(uint64(f.readHeader(kind, body).end), c.Pos()))
		} else if bytes.Contains(body.Rest(), wanted) {
			if g, ok := f.readData(kind, body); ok && !yield(g) {
				return false
			}
		}
	}
	return true
}

// readData reads a symbol, if it is of a variable with static or thread storage, a constant or a typedef.
func (f *File) readData(kind uint16, c cursor.Cursor) (Global, bool) {
	g := Global{Type: TypeIndex(c.U32()), External: kind == symGlobalData || kind == symGlobalThreadData}
	switch kind {
	case symTypedef:
		g.Typedef = true
	case symConstant:
		g.Location = literal(numeric(&c))
	case symLocalData, symGlobalData:
		g.Location = dwarfexpr.Expr{}
		if address := f.imageAddress(f.readAddress(&c)); address != 0 {
			g.Location = g.Location.Addr(address, f.PointerSize())
		}
	case symLocalThreadData, symGlobalThreadData:
		g.Location = dwarfexpr.Expr{}.Const(int64(c.U32())).ThreadLocal()
		c.Skip(2)
	default:
		return Global{}, false
	}
	g.Name = string(c.CString())
	return g, c.Err() == nil
}

func literal(number uint64) dwarfexpr.Expr {
	return dwarfexpr.Expr{}.Literal(binary.LittleEndian.AppendUint64(nil, number))
}
