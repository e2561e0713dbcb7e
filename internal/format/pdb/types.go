package pdb

import (
	"bytes"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// The kinds of type record.
const (
	leafModifier       = 0x1001
	leafPointer        = 0x1002
	leafProcedure      = 0x1008
	leafMemberFunction = 0x1009
	leafArguments      = 0x1201
	leafFields         = 0x1203
	leafBitField       = 0x1205
	leafArray          = 0x1503
	leafClass          = 0x1504
	leafStruct         = 0x1505
	leafUnion          = 0x1506
	leafEnum           = 0x1507
	leafInterface      = 0x1519
	leafFunctionID     = 0x1601
	leafMethodID       = 0x1602
	leafSubstrings     = 0x1604
	leafClass2         = 0x1608
	leafStruct2        = 0x1609
	leafUnion2         = 0x160a
)

// Properties of a class, union or enum.
const (
	declarationOnly = 0x80
	hasUniqueName   = 0x200
)

// maxTypeDepth bounds how deeply types are built of others.
const maxTypeDepth = 64

// Kind is how a type's bytes are read.
type Kind uint8

// The kinds.
const (
	Opaque Kind = iota
	Bool
	Integer
	Char
	Float
	Enum
	Pointer
	Reference
	Array
	Struct
	Union
	Function
)

// Type is a type with its qualifiers seen through.
type Type struct {
	Kind Kind
	// Tag is the name of a built-in type, a class, a union or an enum.
	Tag    string
	Size   uint64
	Signed bool
	// Element is what a pointer points at, or an array holds.
	Element TypeIndex
	// Fields lists the members or enumerators. It is zero for a type that is only declared.
	Fields TypeIndex
}

// builtIn returns a type whose index encodes it.
func builtIn(index TypeIndex) Type {
	const nullptr = 0x103
	switch mode := index >> 8; {
	case index == nullptr:
		return Type{Tag: "std::nullptr_t"}
	case mode == 4:
		return Type{Kind: Pointer, Size: 4, Element: index & 0xff}
	case mode == 6:
		return Type{Kind: Pointer, Size: 8, Element: index & 0xff}
	case int(index) < len(builtIns):
		return builtIns[index]
	}
	return Type{}
}

var builtIns = [...]Type{
	0x03: {Tag: "void"},
	0x08: {Kind: Integer, Tag: "HRESULT", Size: 4, Signed: true},
	0x10: {Kind: Char, Tag: "signed char", Size: 1, Signed: true},
	0x11: {Kind: Integer, Tag: "short", Size: 2, Signed: true},
	0x12: {Kind: Integer, Tag: "long", Size: 4, Signed: true},
	0x13: {Kind: Integer, Tag: "long long", Size: 8, Signed: true},
	0x14: {Kind: Integer, Tag: "__int128", Size: 16, Signed: true},
	0x20: {Kind: Char, Tag: "unsigned char", Size: 1},
	0x21: {Kind: Integer, Tag: "unsigned short", Size: 2},
	0x22: {Kind: Integer, Tag: "unsigned long", Size: 4},
	0x23: {Kind: Integer, Tag: "unsigned long long", Size: 8},
	0x24: {Kind: Integer, Tag: "unsigned __int128", Size: 16},
	0x30: {Kind: Bool, Tag: "bool", Size: 1},
	0x40: {Kind: Float, Tag: "float", Size: 4},
	0x41: {Kind: Float, Tag: "double", Size: 8},
	0x42: {Kind: Float, Tag: "long double", Size: 10},
	0x68: {Kind: Integer, Tag: "int8_t", Size: 1, Signed: true},
	0x69: {Kind: Integer, Tag: "uint8_t", Size: 1},
	0x70: {Kind: Char, Tag: "char", Size: 1, Signed: true},
	0x71: {Kind: Char, Tag: "wchar_t", Size: 2},
	0x72: {Kind: Integer, Tag: "short", Size: 2, Signed: true},
	0x73: {Kind: Integer, Tag: "unsigned short", Size: 2},
	0x74: {Kind: Integer, Tag: "int", Size: 4, Signed: true},
	0x75: {Kind: Integer, Tag: "unsigned int", Size: 4},
	0x76: {Kind: Integer, Tag: "long long", Size: 8, Signed: true},
	0x77: {Kind: Integer, Tag: "unsigned long long", Size: 8},
	0x78: {Kind: Integer, Tag: "__int128", Size: 16, Signed: true},
	0x79: {Kind: Integer, Tag: "unsigned __int128", Size: 16},
	0x7a: {Kind: Char, Tag: "char16_t", Size: 2},
	0x7b: {Kind: Char, Tag: "char32_t", Size: 4},
	0x7c: {Kind: Char, Tag: "char8_t", Size: 1},
}

// The modes of a pointer.
const (
	modePointer = iota
	modeReference
	modeDataMember
	modeMethod
	modeRValue
)

// Type describes a type. One that is not understood is Opaque.
func (f *File) Type(index TypeIndex) Type {
	kind, c := f.types.record(index)
	for depth := 0; kind == leafModifier && depth < maxTypeDepth; depth++ {
		index = TypeIndex(c.U32())
		kind, c = f.types.record(index)
	}
	switch kind {
	case 0:
		return builtIn(index)
	case leafPointer:
		t := Type{Element: TypeIndex(c.U32())}
		attributes := c.U32()
		t.Size = uint64(attributes >> 13 & 0x3f)
		t.Kind = [8]Kind{modePointer: Pointer, modeReference: Reference, modeRValue: Reference}[attributes>>5&7]
		return t
	case leafArray:
		element := TypeIndex(c.U32())
		c.Skip(4)
		return Type{Kind: Array, Element: element, Size: numeric(&c)}
	case leafProcedure, leafMemberFunction:
		return Type{Kind: Function}
	}
	return f.definition(readTagged(kind, c))
}

// tagged is a class, a union or an enum.
type tagged struct {
	Type
	name, unique []byte
	properties   uint32
}

func readTagged(kind uint16, c cursor.Cursor) (t tagged) {
	switch kind {
	case leafClass, leafStruct, leafInterface:
		t.properties, t.Fields = c.U32()>>16, TypeIndex(c.U32())
		c.Skip(8)
		t.Kind, t.Size = Struct, numeric(&c)
	case leafUnion:
		t.properties, t.Fields = c.U32()>>16, TypeIndex(c.U32())
		t.Kind, t.Size = Union, numeric(&c)
	case leafClass2, leafStruct2:
		t.properties, t.Fields = c.U32(), TypeIndex(c.U32())
		c.Skip(8)
		numeric(&c)
		t.Kind, t.Size = Struct, numeric(&c)
	case leafUnion2:
		t.properties, t.Fields = c.U32(), TypeIndex(c.U32())
		numeric(&c)
		t.Kind, t.Size = Union, numeric(&c)
	case leafEnum:
		t.properties = c.U32() >> 16
		underlying := builtIn(TypeIndex(c.U32()))
		t.Kind, t.Size, t.Signed, t.Fields = Enum, underlying.Size, underlying.Signed, TypeIndex(c.U32())
	default:
		return t
	}
	if t.name = c.CString(); t.properties&hasUniqueName != 0 {
		t.unique = c.CString()
	}
	return t
}

// definition returns the complete type. Records refer to a class by its declaration.
func (f *File) definition(declared tagged) Type {
	declared.Tag = string(declared.name)
	if declared.properties&declarationOnly == 0 {
		return declared.Type
	}
	for _, key := range [][]byte{declared.name, declared.unique} {
		for _, index := range f.types.hashedAs(key) {
			t := readTagged(f.types.record(index))
			if t.Kind == declared.Kind && t.properties&declarationOnly == 0 && bytes.Equal(t.name, declared.name) &&
				(t.unique == nil || declared.unique == nil || bytes.Equal(t.unique, declared.unique)) {
				t.Tag = declared.Tag
				return t.Type
			}
		}
	}
	return declared.Type
}
