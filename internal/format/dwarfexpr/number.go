package dwarfexpr

import (
	"cmp"
	"math"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Class is how a type's bits are read.
type Class uint8

// The classes. A Generic value has a pointer's size, and each operation says whether it is signed.
const (
	Generic Class = iota
	Signed
	Unsigned
	Float
)

// Type is the type of a value on the stack.
type Type struct {
	Class Class
	Size  int
}

// number is a value on the stack. The bits beyond its size are zero.
type number struct {
	Type
	bits uint64
}

func (t Type) of(bits uint64) number {
	unused := uint(64 - 8*t.Size)
	return number{t, bits << unused >> unused}
}

func (t Type) ofFloat(f float64) number {
	if t.Size == 4 {
		return t.of(uint64(math.Float32bits(float32(f))))
	}
	return t.of(math.Float64bits(f))
}

func (n number) signed() int64 {
	unused := uint(64 - 8*n.Size)
	return int64(n.bits<<unused) >> unused
}

func (n number) float() float64 {
	if n.Size == 4 {
		return float64(math.Float32frombits(uint32(n.bits)))
	}
	return math.Float64frombits(n.bits)
}

func (n number) convert(to Type) number {
	switch {
	case n.Class == Float && to.Class == Float:
		return to.ofFloat(n.float())
	case n.Class == Float && n.float() < 0:
		return to.of(uint64(int64(n.float())))
	case n.Class == Float:
		return to.of(uint64(n.float()))
	case n.Class == Signed && to.Class == Float:
		return to.ofFloat(float64(n.signed()))
	case to.Class == Float:
		return to.ofFloat(float64(n.bits))
	case n.Class == Signed:
		return to.of(uint64(n.signed()))
	}
	return to.of(n.bits)
}

// baseType returns the type at an offset in the unit. A type of more than 8
// bytes makes the piece Missing.
func (m *machine) baseType(offset uint64) Type {
	if offset == 0 {
		return m.generic()
	}
	if m.ctx.Unit != nil {
		t, ok := m.ctx.Unit.BaseType(offset)
		if ok && t.Size >= 1 && t.Size <= 8 && (t.Class != Float || t.Size%4 == 0) {
			return t
		}
	}
	m.lost = true
	return m.generic()
}

func (m *machine) typed(op byte, c *cursor.Cursor) bool {
	switch op {
	case opConstType, opGNUConstType:
		t := m.baseType(c.ULEB())
		m.push(t.of(c.Uint(int(c.U8()))))
	case opRegvalType, opGNURegvalType:
		register, t := m.registerNumber(c), m.baseType(c.ULEB())
		if t.Size <= m.ctx.PointerSize {
			m.push(t.of(m.register(register)))
		} else {
			m.push(t.of(m.need(m.frame().WideRegister(register))))
		}
	case opDerefType, opGNUDerefType:
		bits := m.load(m.pop().bits, int(c.U8()))
		m.push(m.baseType(c.ULEB()).of(bits))
	case opConvert, opGNUConvert:
		m.push(m.pop().convert(m.baseType(c.ULEB())))
	case opReinterpret, opGNUReinterpret:
		m.push(m.baseType(c.ULEB()).of(m.pop().bits))
	default:
		return false
	}
	return true
}

func (m *machine) compute(op byte, c *cursor.Cursor) bool {
	switch op {
	case opPlusUconst:
		n := m.pop()
		m.push(n.of(n.bits + c.ULEB()))
	case opAbs, opNeg, opNot:
		m.push(unary(op, m.pop()))
	case opEq, opGe, opGt, opLe, opLt, opNe:
		right, left := m.pop(), m.pop()
		var truth uint64
		if holds(op, left, right) {
			truth = 1
		}
		m.pushGeneric(truth)
	case opAnd, opDiv, opMinus, opMod, opMul, opOr, opPlus, opShl, opShr, opShra, opXor:
		right, left := m.pop(), m.pop()
		result, ok := arithmetic(op, left, right)
		m.lost = m.lost || !ok
		m.push(result)
	default:
		return false
	}
	return true
}

func unary(op byte, n number) number {
	switch {
	case op == opNot:
		return n.of(^n.bits)
	case n.Class == Float && op == opAbs:
		return n.ofFloat(math.Abs(n.float()))
	case n.Class == Float:
		return n.ofFloat(-n.float())
	case op == opAbs && (n.Class == Unsigned || n.signed() >= 0):
		return n
	}
	return n.of(-n.bits)
}

func holds(op byte, left, right number) bool {
	order := cmp.Compare(left.signed(), right.signed())
	switch left.Class {
	case Unsigned:
		order = cmp.Compare(left.bits, right.bits)
	case Float:
		if math.IsNaN(left.float()) || math.IsNaN(right.float()) {
			return op == opNe
		}
		order = cmp.Compare(left.float(), right.float())
	}
	switch op {
	case opEq:
		return order == 0
	case opNe:
		return order != 0
	case opGe:
		return order >= 0
	case opGt:
		return order > 0
	case opLe:
		return order <= 0
	}
	return order < 0
}

// arithmetic fails where the result is undefined.
func arithmetic(op byte, left, right number) (number, bool) {
	if left.Class == Float {
		return floatArithmetic(op, left, right)
	}
	a, b := left.bits, right.bits
	switch op {
	case opAnd:
		a &= b
	case opOr:
		a |= b
	case opXor:
		a ^= b
	case opPlus:
		a += b
	case opMinus:
		a -= b
	case opMul:
		a *= b
	case opShl:
		a <<= b
	case opShr:
		a >>= b
	case opShra:
		a = uint64(left.signed() >> b)
	default:
		return divide(op, left, right)
	}
	return left.of(a), true
}

// divide treats generic values as signed in a division and unsigned in a modulus, as compilers assume.
func divide(op byte, left, right number) (number, bool) {
	switch {
	case right.bits == 0:
		return left, false
	case op == opDiv && left.Class == Unsigned:
		return left.of(left.bits / right.bits), true
	case op == opDiv:
		return left.of(uint64(left.signed() / right.signed())), true
	case left.Class == Signed:
		return left.of(uint64(left.signed() % right.signed())), true
	}
	return left.of(left.bits % right.bits), true
}

func floatArithmetic(op byte, left, right number) (number, bool) {
	switch a, b := left.float(), right.float(); op {
	case opPlus:
		return left.ofFloat(a + b), true
	case opMinus:
		return left.ofFloat(a - b), true
	case opMul:
		return left.ofFloat(a * b), true
	case opDiv:
		return left.ofFloat(a / b), true
	}
	return left, false
}
