package expr

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/system"
)

var (
	voidType = &debuginfo.Type{Name: "void", Tag: "void"}
	boolType = builtIn(debuginfo.Bool, "bool", 1, false)
)

func builtIn(kind debuginfo.Kind, name string, size uint64, signed bool) *debuginfo.Type {
	return &debuginfo.Type{Kind: kind, Name: name, Tag: name, Size: size, Signed: signed}
}

func floatType(size uint64) *debuginfo.Type {
	if size == 4 {
		return builtIn(debuginfo.Float, "float", 4, true)
	}
	return builtIn(debuginfo.Float, "double", 8, true)
}

func (e *evaluator) longSize() uint64 {
	if e.snap.System == system.Windows {
		return 4
	}
	return uint64(e.arch.PointerSize)
}

func (e *evaluator) intType() *debuginfo.Type { return e.integerType(4, true) }

func (e *evaluator) charType() *debuginfo.Type {
	return builtIn(debuginfo.Char, "char", 1, !e.snap.Convention().UnsignedChar)
}

// integerType names an integer as the place's language does.
func (e *evaluator) integerType(size uint64, signed bool) *debuginfo.Type {
	name, prefix := map[uint64]string{1: "char", 2: "short", 4: "int", 8: "long long", 16: "__int128"}[size], "unsigned "
	if size == 8 && e.longSize() == 8 {
		name = "long"
	}
	switch rust := e.scope != nil && e.Language == debuginfo.Rust; {
	case rust && signed:
		name, prefix = strconv.FormatUint(8*size, 10), "i"
	case rust:
		name, prefix = strconv.FormatUint(8*size, 10), "u"
	case signed:
		prefix = ""
	}
	return builtIn(debuginfo.Integer, prefix+name, size, signed)
}

// commonType returns one of the types that need no debug info, or nil.
func (e *evaluator) commonType(name string) *debuginfo.Type {
	pointer := uint64(e.arch.PointerSize)
	switch name {
	case "bool", "_Bool":
		return boolType
	case "size_t", "uintptr_t", "usize":
		return builtIn(debuginfo.Integer, name, pointer, false)
	case "ssize_t", "intptr_t", "ptrdiff_t", "isize":
		return builtIn(debuginfo.Integer, name, pointer, true)
	case "char32_t":
		return builtIn(debuginfo.Char, name, 4, false)
	case "f32":
		return builtIn(debuginfo.Float, name, 4, true)
	case "f64":
		return builtIn(debuginfo.Float, name, 8, true)
	}
	for size := uint64(1); size <= 16; size *= 2 {
		width := strconv.FormatUint(8*size, 10)
		if slices.Contains([]string{"i" + width, "u" + width, "int" + width + "_t", "uint" + width + "_t"}, name) {
			return builtIn(debuginfo.Integer, name, size, name[0] == 'i')
		}
	}
	return nil
}

// spelled returns the type that some of C's keywords make.
func (e *evaluator) spelled(n *node) *debuginfo.Type {
	has := func(word string) bool { return slices.Contains(n.words, word) }
	name, size := strings.Join(n.words, " "), uint64(4)
	switch {
	case has("void"):
		return voidType
	case has("double") && has("long"):
		// Its size and format vary, so only debug info can say.
		return e.named(&node{span: n.span, path: debuginfo.Path{"long double"}, outermost: true}, isType)
	case has("double"):
		return floatType(8)
	case has("float"):
		return floatType(4)
	case name == "char":
		return e.charType()
	case has("char"):
		return builtIn(debuginfo.Char, name, 1, has("signed"))
	case has("short"):
		size = 2
	case has("__int128"):
		size = 16
	case strings.Count(name, "long") > 1:
		size = 8
	case has("long"):
		size = e.longSize()
	}
	if name == "unsigned" {
		name = "unsigned int"
	}
	return builtIn(debuginfo.Integer, name, size, !has("unsigned"))
}

// typeOf returns the type that a node writes, or that a plain name is of.
func (e *evaluator) typeOf(n *node) (t *debuginfo.Type) {
	switch {
	case n.kind == nameNode:
		return e.named(n, isType)
	case n.words != nil:
		t = e.spelled(n)
	case n.token.text != "":
		t = e.named(n.operands[0], isTag)
	default:
		t = e.named(n.operands[0], isType)
	}
	for _, layer := range n.layers {
		switch inner := t; layer.sign {
		case '*':
			t = e.pointerTo(inner)
		case '&':
			t = e.pointerTo(inner)
			t.Kind, t.Name = debuginfo.Reference, inner.Name+" &"
		default:
			t = e.arrayOf(n, inner, layer.count)
		}
	}
	return t
}

func (e *evaluator) named(n *node, want wanted) *debuginfo.Type {
	if common := e.commonType(n.path.String()); common != nil && len(e.nearby(n, want)) == 0 {
		return common
	}
	kept := e.lookUp(n, want)
	if len(kept) == 0 {
		if _, ok := e.local(n); ok {
			return e.fail(n, "%s is a variable, not a type", e.quote(n)).Type
		}
		return e.unknown(n).Type
	}
	for _, other := range kept[1:] {
		switch first := kept[0]; {
		case !debuginfo.SplitName(first.Name).Abbreviates(debuginfo.SplitName(other.Name)):
			e.fail(n, "there are several of %s; write %s", e.quote(n), alternatives([]string{first.Name, other.Name}))
		case other.Type.Size != first.Type.Size:
			e.fail(n, "several files have their own %s; choose a frame in one of them", e.quote(n))
		}
	}
	return kept[0].Type
}

// complete returns the definition of a class that is only declared, which may be in another module.
func (e *evaluator) complete(t *debuginfo.Type) *debuginfo.Type {
	if t = t.Complete(); !isClass(t) || t.Layout != nil {
		return t
	}
	if full, ok := e.completed[t]; ok {
		return full
	}
	e.completed[t] = t
	for _, m := range e.modules() {
		if full := m.Image().Symbols().Type(strings.TrimPrefix(strings.TrimPrefix(t.Tag, "struct "), "union ")); full != nil {
			e.completed[t] = full
			break
		}
	}
	return e.completed[t]
}

func (e *evaluator) pointerTo(t *debuginfo.Type) *debuginfo.Type {
	name := t.Name + " *"
	switch at := strings.LastIndex(t.Name, " ["); {
	case e.Language == debuginfo.Rust:
		name = "*mut " + t.Name
	case t == functionType:
		name = "void (*)()"
	case t.Kind == debuginfo.Array && at >= 0:
		name = t.Name[:at] + " (*)" + t.Name[at+1:]
	case strings.HasSuffix(t.Name, "*"):
		name = t.Name + "*"
	}
	pointer := builtIn(debuginfo.Pointer, name, uint64(e.arch.PointerSize), false)
	pointer.Element = func() *debuginfo.Type { return t }
	return pointer
}

func (e *evaluator) arrayOf(n *node, element *debuginfo.Type, count uint64) *debuginfo.Type {
	overflow, size := bits.Mul64(e.stride(n, element), count)
	if overflow != 0 || size >= 1<<48 {
		e.fail(n, "this array is too large")
	}
	name := fmt.Sprintf("%s [%d]", element.Name, count)
	if at := strings.LastIndex(element.Name, " ["); element.Kind == debuginfo.Array && at >= 0 {
		name = fmt.Sprintf("%s [%d]%s", element.Name[:at], count, element.Name[at+1:])
	}
	array := builtIn(debuginfo.Array, name, size, false)
	array.Count, array.Element = count, func() *debuginfo.Type { return element }
	return array
}
