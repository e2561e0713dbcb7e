package expr

import (
	"math"
	"math/big"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/value"
)

func (e *evaluator) cast(n *node) value.Value {
	t, inner := e.typeOf(n.operands[0]), n.operands[1]
	v := e.operand(inner)
	switch {
	case e.err != nil:
		return v
	case v.Type == unknownType && t.Kind != debuginfo.Reference:
		return v.Part(0, t)
	case t.Kind == debuginfo.Reference || isClass(t) && isClass(v.Type):
		if t.Kind == debuginfo.Reference {
			t = t.Element()
		}
		if object, ok := e.related(n, v, t); ok {
			return object
		} else if n.token.text == "dynamic_cast" {
			return e.fail(n, "%s is not a %s", e.quote(inner), brief(t))
		}
		return e.frame.At(e.addressOf(inner, v), t)
	case t.Kind == debuginfo.Pointer && v.Kind == debuginfo.Pointer && e.address(inner, v) != 0:
		if object, ok := e.related(n, e.target(v), t.Element()); ok {
			// A tag in the pointer's high bits stays.
			pointer := e.address(inner, v)
			return e.integer(pointer+e.addressOf(n, object)-e.arch.Untag(pointer), t)
		} else if n.token.text == "dynamic_cast" {
			return e.integer(0, t)
		}
	case isClass(t) || t.Kind == debuginfo.Array:
		// gdb reads the memory of one object as another.
		return e.frame.At(e.addressOf(inner, v), t)
	}
	return e.convert(inner, v, t)
}

// related returns an object as one of its bases, or as a class that is derived from it.
func (e *evaluator) related(n *node, v value.Value, t *debuginfo.Type) (value.Value, bool) {
	if !isClass(v.Type) || !isClass(t) || n.token.text == "reinterpret_cast" {
		return v, false
	}
	name := debuginfo.SplitName(t.Tag)
	for _, object := range []value.Value{v, v.Dynamic()} {
		if part, ok := e.base(n, object, name); ok {
			return part.Part(0, t), true
		}
	}
	// Without a virtual table to ask, take the programmer's word: put the class at this address, and see where its base falls.
	address, inMemory := v.Address()
	part, ok := e.base(n, e.frame.InMemory(address, t), debuginfo.SplitName(v.Tag))
	if !ok || !inMemory || n.token.text == "dynamic_cast" {
		return v, false
	}
	whole := e.frame.At(e.arch.Wrap(2*address-e.addressOf(n, part)), t)
	// Where a virtual base is depends on the object, so the guess must bear itself out.
	if again, _ := e.base(n, whole, debuginfo.SplitName(v.Tag)); !sameObject(again, v) {
		e.fail(n, "%s is a virtual base, and its object is not a %s", brief(v.Type), brief(t))
	}
	return whole, true
}

// convert makes a number of another type.
func (e *evaluator) convert(n *node, v value.Value, t *debuginfo.Type) value.Value {
	var from number
	if v.Kind == debuginfo.Float && !isNativeFloat(v.Type) && isNativeFloat(t) {
		from = e.wideFloat(n, v)
	} else {
		from = e.number(n, v)
	}
	switch {
	case t.Kind == debuginfo.Bool && isInteger(t) && from.asFloat() != 0:
		return e.integer(1, t)
	case isNativeFloat(t) && !from.isPointer():
		return e.fromFloat(from.floatIn(t), t)
	case !isInteger(t) || from.integer == nil && t.Kind == debuginfo.Pointer:
		return e.fail(n, "%s cannot be cast to %s", brief(from.Type), brief(t))
	case from.integer != nil:
		return e.fromInteger(from.integer, t)
	case !math.IsNaN(from.float) && !math.IsInf(from.float, 0):
		if whole, _ := big.NewFloat(from.float).Int(nil); fits(whole, t) {
			return e.fromInteger(whole, t)
		}
	}
	return e.fail(n, "%s does not fit in %s", e.quote(n), brief(t))
}
