package value

import (
	"iter"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/symbol"
)

// Shape is what a node's children are.
type Shape uint8

// The shapes.
const (
	Leaf      Shape = iota // it has none
	Record                 // fields and base classes
	Tuple                  // fields without names
	List                   // elements
	Map                    // values, each with its Key
	Variant                // one: the fields of the case that Summary names
	Reference              // one: the object, which stands for the reference
	Pointer                // one: its target, which is shown only if it is asked for
)

// Node is a value as a programmer thinks of it: a vector is its elements, not its three pointers.
type Node struct {
	Shape Shape
	// Summary is what there is to say beside the children: a number, a quoted string, an absence,
	// or a heading such as "std::vector of length 3". It may be empty.
	Summary string
	// Length is a List's or a Map's. Index, if set, gives any one of a List's elements.
	// A string is a Leaf that has both, for its characters.
	Length uint64
	Index  func(i uint64) Value

	children iter.Seq[Child]
	// owns marks a Pointer whose target is part of its value, as a smart pointer's is.
	owns bool
	// static is the type that a pointer or a reference is declared to lead to.
	static *debuginfo.Type
}

// Child is a value within another.
type Child struct {
	Value
	// Name is a field's. It is empty for all else, an anonymous struct or union too.
	Name string
	Base bool
	// Key is set in a Map.
	Key *Value
	// Repeats is how many equal elements it stands for, if more than one.
	Repeats uint64
}

// Children yields the node's children, and reads each only when it comes to it. Memory can claim
// any length and hold any cycle, so the caller bounds how many it takes, and how deep it goes.
func (n Node) Children() iter.Seq[Child] {
	if n.children == nil {
		return func(func(Child) bool) {}
	}
	return n.children
}

func leaf[Text ~string](summary Text) Node { return Node{Summary: string(summary)} }

func parent(shape Shape, summary string, only Value) Node {
	return Node{Shape: shape, Summary: summary, children: func(yield func(Child) bool) { yield(Child{Value: only}) }}
}

// leadingTo returns a Pointer or a Reference, whose child has its dynamic type.
func leadingTo(shape Shape, summary string, target Value) Node {
	node := parent(shape, summary, target.Dynamic())
	node.static = target.Type
	return node
}

// Open reads one level of the value.
func (v Value) Open() Node {
	switch {
	case v.Absent != Present:
		return leaf(v.Absent)
	case v.Kind == debuginfo.Array:
		return v.openArray()
	case v.Kind == debuginfo.Struct || v.Kind == debuginfo.Union:
		return v.openClass()
	case v.Kind == debuginfo.Pointer && isRustBox(v.Type):
		return rustBox(v)
	case v.Kind == debuginfo.Pointer || v.Kind == debuginfo.Reference:
		return v.openPointer()
	case isScalar(v.Type):
		return leaf(v.Brief())
	case v.Class != nil:
		return leaf(v.memberPointer())
	case v.Tag == rustUnit:
		return leaf(rustUnit)
	}
	return leaf(UnknownType)
}

func (v Value) openPointer() Node {
	address := v.Brief()
	switch target, ok := v.Target(); {
	case !ok:
	case v.Kind == debuginfo.Reference:
		return leadingTo(Reference, address, target)
	case target.Kind == debuginfo.Char:
		return leaf(address + " " + target.quote(maxCharacters+1, untilNUL))
	case target.Kind == debuginfo.Function:
		if name := v.frame.functionAt(target.address); name != "" && target.inMemory() {
			return leaf(address + " <" + name + ">")
		}
	case target.Kind != debuginfo.Opaque:
		return leadingTo(Pointer, address, target)
	}
	return leaf(address)
}

// functionAt names the function that a pointer leads to the start of.
func (p *Process) functionAt(pointer uint64) string {
	m := p.snap.ModuleAt(pointer)
	if m == nil {
		return ""
	}
	if s, ok := m.Image().Symbols().At(pointer - m.Bias); ok && p.arch.PlaceOf(pointer).Address == s.Address+m.Bias {
		return symbol.Demangle(s.Name)
	}
	return ""
}
