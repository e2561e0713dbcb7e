package step

import (
	"slices"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// result is what a call returned. Either field is empty if it is not known.
type result struct{ text, where string }

// readResult reads the result of a call that has just returned, where the System V ABI puts it.
func (v *view) readResult(c *call) result {
	if c.resultType == nil {
		return result{}
	}
	t, word := c.resultType.Complete(), uint64(v.Arch.PointerSize)
	low, high := accumulatorPair(int(min(max(t.Size, 4), word)))
	pair := v.bytesOf(v.Arch.Result, (&instruction{arch: v.Arch}).partNamed(high).register)
	isRecord := t.Kind == debuginfo.Struct || t.Kind == debuginfo.Union || t.Kind == debuginfo.Array
	// A function that was told where to build its result hands that address back.
	isBuiltInPlace := isRecord && v.registers().Value(v.Arch.Result) == c.firstWord
	recordsInRegisters := !v.Arch.PushesArguments()
	switch {
	case t.Size == 0:
	case fitsRegister(t, v.Arch):
		return result{v.top.Literal(pair[:t.Size], t).Text(), nameOf(low)}
	case t.Kind == debuginfo.Float && (t.Size > 8 || v.Arch.PushesArguments()):
		// The x87's registers are not read.
	case t.Kind == debuginfo.Float && len(v.vector(0)) >= int(t.Size):
		return result{v.top.Literal(v.vector(0)[:t.Size], t).Text(), "xmm0"}
	case isBuiltInPlace && (t.Size > 2*word || !recordsInRegisters && !c.isRust):
		return result{v.top.At(c.firstWord, t).Text(), "the memory that " + v.Arch.RegisterNames[v.Arch.Result] + " points at"}
	case t.Size > 2*word:
	case t.Kind == debuginfo.Integer, isRecord && recordsInRegisters && !isBuiltInPlace && !c.isRust && isIntegral(t, 0):
		where := nameOf(low)
		if t.Size > word {
			where = nameOf(high) + ":" + where
		}
		return result{v.top.Literal(pair[:t.Size], t).Text(), where}
	}
	return result{}
}

// isIntegral reports whether a type holds no floating-point number, which would be returned in another register.
func isIntegral(t *debuginfo.Type, nesting int) bool {
	switch {
	case nesting > maxNesting || t.Kind == debuginfo.Float || t.Kind == debuginfo.Complex || t.Kind == debuginfo.Opaque:
		return false
	case t.Kind == debuginfo.Array:
		return isIntegral(t.Element(), nesting+1)
	case t.Kind != debuginfo.Struct && t.Kind != debuginfo.Union:
		return true
	}
	return t.Layout != nil && len(t.Layout().Members) > 0 &&
		!slices.ContainsFunc(t.Layout().Members, func(m debuginfo.Member) bool { return !isIntegral(m.Type, nesting+1) })
}
