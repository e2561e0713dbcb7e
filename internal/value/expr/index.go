package expr

import (
	"math"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/value"
)

// index returns an element of an array or a container, or what a map holds for a key.
func (e *evaluator) index(n *node, v value.Value, at *node) value.Value {
	if e.err != nil {
		return v
	}
	// In Rust a reference is seen through, where in C a pointer is an array.
	if (v.Kind == debuginfo.Pointer && (e.Language != debuginfo.Rust || strings.HasPrefix(v.Tag, "*"))) && v.Element().Kind != debuginfo.Opaque {
		return e.element(n, e.target(v), e.position(at))
	}
	for _, layer := range e.layers(v) {
		switch opened := layer.Open(); {
		case layer.Kind == debuginfo.Array:
			i := e.position(at)
			if _, inMemory := layer.Address(); (!inMemory || e.Language == debuginfo.Rust) && uint64(i) >= layer.Count && layer.Absent == value.Present {
				return e.outOfRange(n, at, layer.Count)
			}
			return e.element(n, layer.Part(0, layer.Element()), i)
		case opened.Shape == value.Map:
			return e.mapped(n, opened, at)
		case opened.Shape == value.List || opened.Shape == value.Tuple || opened.Index != nil:
			return e.nth(n, opened, at)
		case opened.Shape == value.Pointer && isClass(layer.Type) && strings.Contains(layer.Tag, "[]"):
			first, _ := e.held(layer)
			return e.element(n, first, e.position(at))
		}
	}
	return e.notA(n, v, "an array, a container or a pointer to a type")
}

func (e *evaluator) position(n *node) int64 {
	i := e.number(n, e.operand(n))
	if i.integer == nil {
		e.fail(n, "%s is not an integer", e.quote(n))
		return 0
	}
	return int64(low(i.integer))
}

func (e *evaluator) outOfRange(n, at *node, length uint64) value.Value {
	return e.fail(at, "%s is out of range: the length of %s is %d", e.quote(at), e.quote(n), length)
}

// stride returns how far apart the objects of a type lie.
func (e *evaluator) stride(n *node, t *debuginfo.Type) uint64 {
	if t.Kind == debuginfo.Opaque || t.Kind == debuginfo.Function {
		return 1
	}
	size := e.frame.SizeOf(t)
	if size == 0 {
		if size = e.complete(t).Size; size == 0 {
			e.fail(n, "the size of %s is not known", brief(t))
		}
	}
	return max(size, 1)
}

func (e *evaluator) element(n *node, first value.Value, i int64) value.Value {
	if i == 0 {
		return first
	}
	offset := uint64(i) * e.stride(n, first.Type)
	if address, ok := first.Address(); ok {
		return e.frame.At(e.arch.Wrap(address+offset), first.Type)
	}
	return first.Part(offset, first.Type)
}

func (e *evaluator) nth(n *node, list value.Node, at *node) value.Value {
	wanted, passed := uint64(e.position(at)), uint64(0)
	switch {
	case list.Shape != value.Tuple && wanted >= list.Length:
		return e.outOfRange(n, at, list.Length)
	case list.Index != nil:
		return list.Index(wanted)
	}
	for child := range list.Children() {
		if endsEarly(child) || !e.spend(n) {
			break
		}
		if passed += max(child.Repeats, 1); passed > wanted {
			return child.Value
		}
	}
	return e.fail(at, "only %d elements of %s can be read", passed, e.quote(n))
}

// endsEarly reports whether a child only stands for the rest of a container, which cannot be had.
func endsEarly(child value.Child) bool {
	return slices.Contains([]value.Absence{value.Corrupt, value.Cyclic, value.Omitted, value.Unreadable}, child.Absent)
}

// uncounted is the length of a container that has too many elements to count, or is broken.
const uncounted = math.MaxUint64

// mapped looks at each entry in turn, since a map's own hash and order are the program's code.
func (e *evaluator) mapped(n *node, entries value.Node, at *node) value.Value {
	wanted, passed := e.operand(at), uint64(0)
	text, isText := e.textOf(at, wanted, maxLength)
	var others []string
	whole := true
	for entry := range entries.Children() {
		if whole = entry.Key != nil && e.spend(n); !whole {
			break
		}
		key := e.referent(*entry.Key)
		if passed++; !isText && e.compare(e.number(at, wanted), e.key(at, key)) == 0 {
			return entry.Value
		} else if !isText {
			continue
		}
		own, ok := e.textOf(n, key, len(text)+maxSuggestions)
		if !ok {
			return e.fail(at, "the keys of %s are of type %s, or cannot be read", e.quote(n), brief(key.Type))
		}
		if own == text {
			return entry.Value
		}
		if len(others) < maxCandidates {
			others = append(others, own)
		}
	}
	if !whole {
		return e.fail(at, "%s is not among the %d keys of %s that can be read", e.quote(at), passed, e.quote(n))
	}
	return e.fail(at, "%s has no key %s%s", e.quote(n), e.quote(at), didYouMean(nearest(text, slices.Values(others))))
}

func (e *evaluator) key(at *node, key value.Value) number {
	if isClass(key.Type) {
		e.fail(at, "the keys are of type %s, which cannot be compared with %s", brief(key.Type), e.quote(at))
	}
	return e.number(at, key)
}

// textOf returns the characters of any kind of string. One that has more than a limit is cut off just past it.
func (e *evaluator) textOf(n *node, v value.Value, limit int) (string, bool) {
	// A C string ends at its first NUL.
	length, terminated := uint64(limit+1), true
	var character func(i uint64) value.Value
	switch {
	case v.Kind == debuginfo.Array && v.Element().Kind == debuginfo.Char:
		length, character = min(length, v.Count), func(i uint64) value.Value { return e.element(n, v.Part(0, v.Element()), int64(i)) }
	case v.Kind == debuginfo.Pointer && v.Element().Kind == debuginfo.Char:
		character = func(i uint64) value.Value { return e.element(n, e.target(v), int64(i)) }
	default:
		layers := e.layers(v)
		if opened := layers[len(layers)-1].Open(); opened.Shape == value.Leaf && opened.Index != nil && (v.Kind != debuginfo.Pointer || e.Language == debuginfo.Rust) {
			length, character, terminated = min(length, opened.Length), opened.Index, false
		} else {
			return "", false
		}
	}
	var text []byte
	for i := uint64(0); i < length && e.spend(n); i++ {
		c := character(i)
		code, absent := c.Uint()
		switch {
		case absent != value.Present:
			return "", false
		case code == 0 && terminated:
			return string(text), true
		case c.Size == 1:
			text = append(text, byte(code))
		default:
			text = append(text, string(rune(code))...)
		}
	}
	return string(text), true
}

// call answers what can be read from a container. No function is run.
func (e *evaluator) call(n *node) value.Value {
	callee, arguments := n.operands[0], n.operands[1:]
	if callee.kind == memberNode {
		object, method := callee.operands[0], callee.operands[1].path.String()
		layers := e.layers(e.operand(object))
		last := layers[len(layers)-1]
		opened := last.Open()
		counted := opened.Shape == value.List || opened.Shape == value.Map || opened.Index != nil
		switch {
		case counted && len(arguments) == 1 && method == "at":
			return e.index(object, last, arguments[0])
		case len(arguments) > 0:
		case counted && opened.Length == uncounted:
			return e.fail(object, "the elements of %s cannot be counted", e.quote(object))
		case counted && (method == "size" || method == "length" || method == "len"):
			return e.integer(opened.Length, e.integerType(uint64(e.arch.PointerSize), false))
		case counted && (method == "empty" || method == "is_empty"):
			return e.boolean(opened.Length == 0)
		case opened.Shape == value.Leaf && opened.Index != nil && (method == "c_str" || method == "data"):
			return e.pointer(e.addressOf(n, opened.Index(0)), opened.Index(0).Type)
		case method == "get" && isClass(layers[0].Type) && layers[0].Open().Shape == value.Pointer && len(layers) > 1:
			return e.pointer(e.addressOf(n, layers[1]), layers[1].Type)
		}
	}
	return e.fail(callee, "%s cannot be called, since the program's code is never run", e.quote(callee))
}
