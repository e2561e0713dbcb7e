package debuginfo

// Kind is how a type's bytes are read.
type Kind uint8

// The kinds.
const (
	Opaque Kind = iota // void, or a type that is not understood
	Bool
	Integer
	Char // a character of 1, 2 or 4 bytes
	Float
	Complex
	Enum
	Pointer
	Reference
	Array
	Struct // or a class
	Union
	Function
)

// Type is a variable's type, with typedefs and qualifiers seen through. What it
// refers to is loaded on first use, since most reports never ask.
type Type struct {
	Kind Kind
	// Name is as the source declares it, such as "const char *" or "size_t".
	Name string
	// Tag is the name behind any typedef, such as "long double" or "std::vector<int>".
	Tag string
	// Size is zero if it is unknown.
	Size   uint64
	Signed bool
	// Element gives what a pointer or reference points at, or what an array holds. It never returns nil.
	Element func() *Type
	// Class is set for a C++ pointer to a member, which is Opaque, and whose Element is the member's type.
	Class func() *Type
	// Count is an array's length, unless Bound is set.
	Count uint64
	// Bound gives a variable-length array's bound at an address.
	Bound func(address uint64) Bound
	// Layout gives the parts of a struct, union or enum. It is nil for a type that is only declared.
	Layout func() *Layout
	// Traits is set for a struct or union that DWARF defines. Vector marks an array that is one of the CPU's vectors.
	Traits func() Traits
	Vector bool
	// Definition, if set, searches all the debug information for a type that is only declared. It may return nil.
	Definition func() *Type
}

// Complete returns the type's full form, if there is one. That can be slow.
func (t *Type) Complete() *Type {
	if t.Definition != nil {
		if full := t.Definition(); full != nil {
			return full
		}
	}
	return t
}

// Bound says where the length of an array is.
type Bound struct {
	Location []byte
	Size     uint64
	// Last means that it is the last index, not the length.
	Last bool
}

// Layout is the parts of a struct, union or enum.
type Layout struct {
	Members     []Member
	Enumerators []Enumerator
	// Parameters are a template's type arguments.
	Parameters []*Type
	// A Rust enum holds one of Variants. Discriminant is nil if there is only one.
	Discriminant *Member
	Variants     []Variant
}

// Member is a field or a base class.
type Member struct {
	// Name is empty for a base class and for an anonymous struct or union.
	Name string
	Type *Type
	// Offset is in bytes. A bit field is the Bits bits that start BitOffset bits after it,
	// counted from the lowest bit of a byte on a little-endian CPU, and from the highest on a big-endian one.
	Offset, BitOffset, Bits uint64
	// Location, if set, replaces Offset: an expression that turns the object's
	// address into the member's, as a virtual base class needs.
	Location []byte
	Base     bool
}

// Enumerator is a named value. Only as many bytes of it count as its type has.
type Enumerator struct {
	Name  string
	Value uint64
}

// Variant is one case of a Rust enum.
type Variant struct {
	Member
	// Value is the discriminant that selects it, unless it is the Default.
	Value   uint64
	Default bool
}
