package debuginfo

import (
	stddwarf "debug/dwarf"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
)

// encodings is indexed by DW_ATE number.
var encodings = map[uint64]Type{
	0x01: {Kind: Pointer},
	0x02: {Kind: Bool},
	0x03: {Kind: Complex},
	0x04: {Kind: Float},
	0x05: {Kind: Integer, Signed: true},
	0x06: {Kind: Char, Signed: true},
	0x07: {Kind: Integer},
	0x08: {Kind: Char},
	0x10: {Kind: Char},
}

var voidType = Type{Name: "void", Tag: "void"}

func number(e dwarf.Entry, attr dwarf.Attr) uint64 {
	n, _ := e.Attr(attr).Uint()
	return n
}

func (d *dwarfSource) typeOf(e dwarf.Entry, depth int) *Type {
	if !e.Valid() || depth > maxNesting {
		return &voidType
	}
	return d.types.Get(e, func(e dwarf.Entry) *Type {
		t := d.readType(e, depth)
		if t.Name = TypeName(e); t.Tag == "" {
			t.Tag = t.Name
		}
		// To C, a wide character is just a typedef of an integer.
		if t.Kind == Integer && (t.Name == "wchar_t" || t.Name == "char16_t" || t.Name == "char32_t") {
			t.Kind = Char
		}
		return &t
	})
}

func (d *dwarfSource) readType(e dwarf.Entry, depth int) Type {
	t := Type{Size: number(e, stddwarf.AttrByteSize)}
	switch e.Tag() {
	case stddwarf.TagTypedef, stddwarf.TagTemplateAlias, stddwarf.TagConstType, stddwarf.TagVolatileType, stddwarf.TagRestrictType,
		stddwarf.TagAtomicType, tagLLVMPointerAuthentication:
		return *d.typeOf(e.Type(), depth+1)
	case stddwarf.TagBaseType:
		encoding := encodings[number(e, stddwarf.AttrEncoding)]
		t.Kind, t.Signed, t.Element = encoding.Kind, encoding.Signed, func() *Type { return &voidType }
	case stddwarf.TagPointerType, stddwarf.TagUnspecifiedType:
		return d.pointer(e, Pointer)
	case stddwarf.TagReferenceType, stddwarf.TagRvalueReferenceType:
		return d.pointer(e, Reference)
	case stddwarf.TagPtrToMemberType:
		t = d.pointer(e, Opaque)
		t.Class = func() *Type { return d.typeOf(e.Attr(stddwarf.AttrContainingType).Entry(), 0) }
		if d.typeOf(e.Type(), depth+1).Kind == Function {
			t.Size *= 2
		}
	case stddwarf.TagArrayType:
		return d.array(e, depth)
	case stddwarf.TagEnumerationType:
		return d.enum(e, depth)
	case stddwarf.TagSubroutineType:
		t.Kind = Function
	case stddwarf.TagStructType, stddwarf.TagClassType, stddwarf.TagUnionType:
		if t.Kind = Struct; e.Tag() == stddwarf.TagUnionType {
			t.Kind = Union
		}
		if e.Attr(stddwarf.AttrDeclaration).Flag() {
			t.Definition = sync.OnceValue(func() *Type { return d.definition(e) })
		} else {
			t.Layout = sync.OnceValue(func() *Layout { return d.layout(e) })
			t.Traits = sync.OnceValue(func() Traits { return readTraits(e) })
		}
	}
	return t
}

func (d *dwarfSource) pointer(e dwarf.Entry, kind Kind) Type {
	return Type{Kind: kind, Size: uint64(e.Unit().AddressSize()), Element: func() *Type { return d.typeOf(e.Type(), 0) }}
}

// array makes an array of arrays out of one entry with several dimensions.
func (d *dwarfSource) array(e dwarf.Entry, depth int) Type {
	t := d.typeOf(e.Type(), depth+1)
	dimensions := children(e, stddwarf.TagSubrangeType, false)
	for _, dimension := range slices.Backward(dimensions[:min(len(dimensions), maxNesting)]) {
		element := t
		t = &Type{Kind: Array, Vector: e.Attr(attrGNUVector).Flag(), Element: func() *Type { return element }}
		bound, last := dimension.Attr(stddwarf.AttrCount), false
		if !bound.Valid() {
			bound, last = dimension.Attr(stddwarf.AttrUpperBound), true
		}
		if n, ok := bound.Uint(); !ok && bound.Valid() {
			t.Bound = func(address uint64) Bound { return d.bound(bound, last, address) }
		} else if t.Count = n; ok && last {
			t.Count++
		}
		if element.Size > 0 && t.Count < math.MaxUint32 {
			t.Size = t.Count * element.Size
		}
	}
	return *t
}

// bound reads a bound that is given as an expression, or as a variable.
func (d *dwarfSource) bound(value dwarf.Value, last bool, address uint64) Bound {
	if expr, ok := value.Block(); ok {
		return Bound{dwarfexpr.Expr(expr).StackValue(), uint64(value.Unit().AddressSize()), last}
	}
	holder := value.Entry()
	return Bound{holder.Attr(stddwarf.AttrLocation).Location(address), d.typeOf(holder.Type(), 0).Size, last}
}

func (d *dwarfSource) enum(e dwarf.Entry, depth int) Type {
	underlying := d.typeOf(e.Type(), depth+1)
	t := Type{Kind: Enum, Size: number(e, stddwarf.AttrByteSize), Signed: underlying.Signed || !e.Type().Valid()}
	if t.Size == 0 {
		t.Size = underlying.Size
	}
	t.Layout = sync.OnceValue(func() *Layout {
		// Enumerators are named as code outside their scope would write them.
		prefix := new(nameWriter).scope(e.Declaration())
		if e.Attr(stddwarf.AttrEnumClass).Flag() {
			prefix += e.Name() + "::"
		} else if strings.HasPrefix(TypeName(e), "enum ") {
			prefix = ""
		}
		layout := &Layout{}
		for _, item := range children(e, stddwarf.TagEnumerator, false) {
			layout.Enumerators = append(layout.Enumerators, Enumerator{prefix + item.Name(), number(item, stddwarf.AttrConstValue)})
		}
		return layout
	})
	return t
}

func (d *dwarfSource) layout(e dwarf.Entry) *Layout {
	layout := &Layout{}
	for child := range e.Children() {
		switch child.Tag() {
		case stddwarf.TagMember, stddwarf.TagInheritance:
			// Before DWARF 5 a static member is a member that is only declared.
			if !child.Attr(stddwarf.AttrDeclaration).Flag() && !strings.HasPrefix(child.Name(), "_vptr") {
				layout.Members = append(layout.Members, d.member(child))
			}
		case stddwarf.TagTemplateTypeParameter:
			layout.Parameters = append(layout.Parameters, d.typeOf(child.Type(), 0))
		case stddwarf.TagVariantPart:
			d.addVariants(layout, child)
		}
	}
	return layout
}

func (d *dwarfSource) member(e dwarf.Entry) Member {
	m := Member{
		Name: e.Name(), Type: d.typeOf(e.Type(), 0), Base: e.Tag() == stddwarf.TagInheritance,
		Offset: number(e, stddwarf.AttrDataMemberLoc), Bits: number(e, stddwarf.AttrBitSize),
		BitOffset: number(e, stddwarf.AttrDataBitOffset),
	}
	if expr, ok := e.Attr(stddwarf.AttrDataMemberLoc).Block(); ok {
		// DWARF 2 writes even a constant offset as an expression, which needs no memory.
		offset, err := dwarfexpr.Value(expr, &dwarfexpr.Context{PointerSize: e.Unit().AddressSize(), Order: e.Unit().Order()}, 0)
		if m.Offset = offset; err != nil {
			m.Location = expr
		}
	}
	// Before DWARF 4 a bit field counts from the top of the word that holds it. In a packed struct it may start above.
	if fromTop, ok := e.Attr(stddwarf.AttrBitOffset).Uint(); ok {
		size := number(e, stddwarf.AttrByteSize)
		if size == 0 {
			size = m.Type.Size
		}
		if m.BitOffset = m.Offset*8 + fromTop; e.Unit().Order() == cursor.Little {
			m.BitOffset = (m.Offset+size)*8 - fromTop - m.Bits
		}
		m.Offset = 0
	}
	return m
}

func (d *dwarfSource) addVariants(layout *Layout, part dwarf.Entry) {
	if e := part.Attr(stddwarf.AttrDiscr).Entry(); e.Valid() {
		discriminant := d.member(e)
		layout.Discriminant = &discriminant
	}
	for _, variant := range children(part, stddwarf.TagVariant, false) {
		value, selected := variant.Attr(stddwarf.AttrDiscrValue).Uint()
		if block, ok := variant.Attr(stddwarf.AttrDiscrValue).Block(); ok {
			value, selected = variant.Unit().Order().Uint(block), true
		}
		for _, e := range children(variant, stddwarf.TagMember, false) {
			layout.Variants = append(layout.Variants, Variant{Member: d.member(e), Value: value, Default: !selected})
		}
	}
}
