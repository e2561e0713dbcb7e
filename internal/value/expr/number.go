package expr

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/value"
)

// number is an integer, a pointer or a floating-point number that has been read.
type number struct {
	*debuginfo.Type
	// integer is nil for a float.
	integer *big.Int
	float   float64
}

func (n number) isPointer() bool { return n.Kind == debuginfo.Pointer }

func (n number) asFloat() float64 {
	if n.integer == nil {
		return n.float
	}
	f, _ := new(big.Float).SetInt(n.integer).Float64()
	return f
}

// wrap returns what an integer becomes in a type.
func wrap(n *big.Int, t *debuginfo.Type) *big.Int {
	limit := new(big.Int).Lsh(big.NewInt(1), 8*uint(t.Size))
	n = new(big.Int).Mod(n, limit)
	if t.Signed && t.Size > 0 && n.Bit(8*int(t.Size)-1) == 1 {
		n.Sub(n, limit)
	}
	return n
}

// low returns the last 64 bits of an integer.
func low(n *big.Int) uint64 { return wrap(n, &debuginfo.Type{Size: 8}).Uint64() }

// ordered turns bytes between the CPU's order and big-endian.
func (e *evaluator) ordered(data []byte) []byte {
	if data = slices.Clone(data); e.arch.Order == cursor.Little {
		slices.Reverse(data)
	}
	return data
}

func (e *evaluator) fromInteger(n *big.Int, t *debuginfo.Type) value.Value {
	return e.frame.Literal(e.ordered(wrap(n, &debuginfo.Type{Size: t.Size}).FillBytes(make([]byte, t.Size))), t)
}

func (e *evaluator) integer(n uint64, t *debuginfo.Type) value.Value {
	return e.fromInteger(new(big.Int).SetUint64(n), t)
}

func (e *evaluator) fromFloat(f float64, t *debuginfo.Type) value.Value {
	if t.Size == 4 {
		return e.integer(uint64(math.Float32bits(float32(f))), t)
	}
	return e.integer(math.Float64bits(f), t)
}

func (e *evaluator) pointer(address uint64, to *debuginfo.Type) value.Value {
	return e.integer(address, e.pointerTo(to))
}

// boolean is the result of a comparison, which in C is an int.
func (e *evaluator) boolean(truth bool) value.Value {
	t, n := boolType, uint64(0)
	if e.Language == debuginfo.C {
		t = e.intType()
	}
	if truth {
		n = 1
	}
	return e.integer(n, t)
}

func isInteger(t *debuginfo.Type) bool {
	const widest = 16
	kind := t.Kind
	return (kind == debuginfo.Integer || kind == debuginfo.Char || kind == debuginfo.Bool || kind == debuginfo.Enum || kind == debuginfo.Pointer) &&
		t.Size > 0 && t.Size <= widest
}

func isNativeFloat(t *debuginfo.Type) bool {
	return t.Kind == debuginfo.Float && (t.Size == 4 || t.Size == 8)
}

// number reads a value. An array or a function gives its address, and an atomic or a cell what it holds.
func (e *evaluator) number(n *node, v value.Value) number {
	zero := number{Type: e.intType(), integer: new(big.Int)}
	for i := 0; isClass(v.Type) && i < maxWrappers; i++ {
		held, ok := e.held(v)
		if shape := v.Open().Shape; ok && shape == value.Pointer {
			v = e.pointer(e.addressOf(n, held), held.Type)
		} else if ok && shape == value.Reference {
			v = held
		} else {
			break
		}
	}
	switch {
	case v.Kind == debuginfo.Array:
		v = e.pointer(e.addressOf(n, v), v.Element())
	case v.Kind == debuginfo.Function:
		v = e.pointer(e.addressOf(n, v), v.Type)
	case v.Kind == debuginfo.Float && !isNativeFloat(v.Type):
		e.fail(n, "there is no arithmetic in %s; cast %s to double", brief(v.Type), e.quote(n))
		return zero
	case !isInteger(v.Type) && !isNativeFloat(v.Type):
		e.notA(n, v, "a number")
		return zero
	}
	data, absent := v.Bytes(v.Size)
	switch address, _ := v.Address(); {
	case absent == value.Unreadable && v.Absent == value.Present:
		e.unreadable(n, address)
		return zero
	case absent != value.Present:
		e.fail(n, "%s is %s", e.quote(n), absent)
		return zero
	case v.Kind != debuginfo.Float:
		return number{Type: v.Type, integer: wrap(new(big.Int).SetBytes(e.ordered(data)), v.Type)}
	case v.Size == 4:
		return number{Type: v.Type, float: float64(math.Float32frombits(uint32(e.arch.Order.Uint(data))))}
	}
	return number{Type: v.Type, float: math.Float64frombits(e.arch.Order.Uint(data))}
}

// address reads a pointer, or an integer that stands for one.
func (e *evaluator) address(n *node, v value.Value) uint64 {
	read := e.number(n, v)
	if read.integer == nil {
		e.fail(n, "%s is not an address", e.quote(n))
		return 0
	}
	return e.arch.Wrap(low(read.integer))
}

func (e *evaluator) truth(n *node) bool { return e.number(n, e.operand(n)).asFloat() != 0 }

// promote applies C's integer promotions. Rust has none, and gdb widens its integers to 64 bits.
func (e *evaluator) promote(t *debuginfo.Type) *debuginfo.Type {
	switch {
	case t.Kind == debuginfo.Float:
		return floatType(t.Size)
	case e.Language == debuginfo.Rust:
		return e.integerType(max(t.Size, 8), t.Signed || t.Size < 8)
	case t.Size < 4 || e.narrow[t] || t.Kind == debuginfo.Enum && t.Size == 4 && fitsInt(t):
		return e.intType()
	}
	return e.integerType(t.Size, t.Signed)
}

func fitsInt(enum *debuginfo.Type) bool {
	return enum.Signed || enum.Layout != nil && !slices.ContainsFunc(enum.Layout().Enumerators, func(e debuginfo.Enumerator) bool { return e.Value > math.MaxInt32 })
}

// common applies C's usual arithmetic conversions.
func (e *evaluator) common(a, b *debuginfo.Type) *debuginfo.Type {
	switch a, b = e.promote(a), e.promote(b); {
	case (a.Kind == debuginfo.Float) != (b.Kind == debuginfo.Float):
		if a.Kind == debuginfo.Float {
			return a
		}
		return b
	case a.Size > b.Size || a.Size == b.Size && !a.Signed:
		return a
	}
	return b
}

// floatIn returns a number as a floating-point type holds it.
func (n number) floatIn(t *debuginfo.Type) float64 {
	switch {
	case t.Size != 4:
		return n.asFloat()
	case n.integer == nil:
		return float64(float32(n.float))
	}
	f, _ := new(big.Float).SetInt(n.integer).Float32()
	return float64(f)
}

// unordered is what compare gives if either number is not one.
const unordered = 2

func (e *evaluator) compare(a, b number) int {
	t := e.common(a.Type, b.Type)
	if t.Kind != debuginfo.Float {
		return wrap(a.integer, t).Cmp(wrap(b.integer, t))
	}
	if math.IsNaN(a.float) || math.IsNaN(b.float) {
		return unordered
	}
	return cmp.Compare(a.floatIn(t), b.floatIn(t))
}

// wideFloat reads a floating-point number that Go has no type for, by way of its digits.
func (e *evaluator) wideFloat(n *node, v value.Value) number {
	f, err := strconv.ParseFloat(v.Brief(), 64)
	if err != nil && !math.IsInf(f, 0) {
		e.fail(n, "%s is %s", e.quote(n), v.Brief())
	}
	return number{Type: floatType(8), float: f}
}
