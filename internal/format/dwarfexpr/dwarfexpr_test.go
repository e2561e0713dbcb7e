package dwarfexpr

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/format/rule"
)

// testUnit has a double at offset 1, a signed byte at 2, and a procedure that calls itself at 9.
type testUnit struct{}

func (testUnit) LinkedAt() uint64                    { return 0 }
func (testUnit) ReferenceSize() int                  { return 4 }
func (testUnit) Address(index uint64) (uint64, bool) { return 0x100 * index, true }

func (testUnit) BaseType(offset uint64) (Type, bool) {
	t, ok := map[uint64]Type{1: {Float, 8}, 2: {Signed, 1}}[offset]
	return t, ok
}

func (testUnit) Procedure(offset uint64, _ bool) ([]byte, bool) {
	if offset == 9 {
		return []byte{opCall2, 9, 0}, true
	}
	return []byte{opDup, opMul}, true
}

type testFrame struct{ noFrame }

func (testFrame) Base() (uint64, bool) { return 0x800, true }

func (testFrame) EntryValue(r rule.Register, size int) (uint64, bool) {
	return uint64(r) + 100*uint64(size), true
}

// testContext has registers 0 to 15, which hold 16 times their number, and memory below 0x1000 that holds its address plus one.
func testContext(pointerSize int) *Context {
	return &Context{
		PointerSize: pointerSize, Bias: 0x5000, Unit: testUnit{}, Frame: testFrame{},
		Register: func(r rule.Register) (uint64, bool) { return 16 * uint64(r), r < 16 },
		Memory:   func(address uint64, _ int) (uint64, bool) { return address + 1, address < 0x1000 },
	}
}

func TestValue(t *testing.T) {
	const lit1, lit2, lit3 = opLit0 + 1, opLit0 + 2, opLit0 + 3
	for _, c := range []struct {
		name string
		size int
		expr []byte
		want uint64
	}{
		// What linkers give a PLT: rsp + 8, and 8 more from the eleventh byte of an entry.
		{"PLT", 8, []byte{opBreg0 + 7, 8, opBreg0 + 2, 12, opLit0 + 15, opAnd, opLit0 + 11, opGe, lit3, opShl, opPlus}, 7*16 + 16},
		{"a saved register", 8, Expr{}.Breg(6, -8).Deref(), 6*16 - 8 + 1},
		{"an address is relocated", 4, Expr{}.Addr(0x20, 4), 0x5020},
		{"an indexed constant is not", 8, []byte{opAddrx, 2, opConstx, 1, opMinus}, 0x5100},
		{"sums wrap", 4, Expr{}.Const(-1).Add(2), 1},
		{"division is signed", 4, Expr{}.Const(-6).Const(2).Div(), 0xfffffffd},
		{"the least integer by -1", 8, Expr{}.Const(math.MinInt64).Const(-1).Div(), 1 << 63},
		{"modulus is unsigned", 4, Expr{}.Const(-1).Const(10).Mod(), 5},
		{"comparison is signed", 4, append(Expr{}.Const(-1), lit1, opLt), 1},
		{"shra keeps the sign", 4, append(Expr{}.Const(-8), lit1, opShra), 0xfffffffc},
		{"shr does not", 4, append(Expr{}.Const(-8), lit1, opShr), 0x7ffffffc},
		{"rot makes the top third", 8, []byte{lit1, lit2, lit3, opRot, opDrop, opDrop}, 3},
		{"a loop counts down", 8, []byte{lit3, lit1, opMinus, opDup, opBra, 0xfa, 0xff}, 0},
		{"a procedure", 8, []byte{lit3, opCall2, 1, 0}, 9},
		{"floats", 8, []byte{lit3, opConvert, 1, lit2, opConvert, 1, opDiv}, math.Float64bits(1.5)},
		{"a signed byte widens", 8, []byte{opConstType, 2, 1, 0xfe, opConvert, 0}, math.MaxUint64 - 1},
		{"an entry value", 8, []byte{opEntryValue, 1, opReg0 + 5}, 5},
		{"what one pointed at", 8, []byte{opGNUEntryValue, 4, opBreg0 + 5, 0, opDerefSize, 4}, 405},
		{"a register as frame base", 8, Expr{}.Reg(6), 6 * 16},
	} {
		if got, err := Value(c.expr, testContext(c.size)); got != c.want || err != nil {
			t.Errorf("%s: got %#x, %v; want %#x", c.name, got, err, c.want)
		}
	}
}

func TestFailures(t *testing.T) {
	for _, c := range []struct {
		name string
		expr []byte
		want error
	}{
		{"an endless loop", []byte{opSkip, 0xfd, 0xff}, ErrLimit},
		{"an endless push", []byte{opLit0, opSkip, 0xfc, 0xff}, ErrLimit},
		{"endless calls", []byte{opCall2, 9, 0}, ErrLimit},
		{"nothing", nil, ErrInvalid},
		{"a cut operand", []byte{opConst8s, 1}, ErrInvalid},
		{"a jump out", []byte{opLit0, opSkip, 9, 0}, ErrInvalid},
		{"an unknown operation", []byte{0xff}, ErrInvalid},
		{"a lost register", Expr{}.Breg(20, 0).Const(0).And(), ErrUnavailable},
		{"lost memory", Expr{}.Const(0x2000).Deref(), ErrUnavailable},
		{"division by zero", Expr{}.Const(1).Const(0).Div(), ErrUnavailable},
	} {
		if _, err := Value(c.expr, testContext(8)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, err, c.want)
		}
	}
}

func TestOneLostPieceLeavesTheOthers(t *testing.T) {
	expr := Expr{}.Reg(3).Piece(4).Piece(2).Breg(20, 0).Piece(1).Fbreg(-8).Piece(8).Const(7).StackValue().Piece(4).
		Then(Expr{opImplicitPointer, 9, 0, 0, 0, 4}).Piece(4).Reg(1).Then(Expr{opBitPiece, 3, 5})
	want := []Piece{
		{Kind: InRegister, Bits: 32, Register: 3}, {Bits: 16}, {Bits: 8}, {Kind: InMemory, Bits: 64, Address: 0x7f8},
		{Kind: Computed, Bits: 32, Bytes: []byte{7, 0, 0, 0}}, {Kind: Implicit, Bits: 32, Target: 9, Offset: 4},
		{Kind: InRegister, Bits: 3, BitOffset: 5, Register: 1},
	}
	got, err := Locate(expr, testContext(4), nil)
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

// Random trees of operations must give what Go's own arithmetic does.
func TestBuiltExpressionsMatchGo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var grow func(depth int) (Expr, int64)
	grow = func(depth int) (Expr, int64) {
		if depth == 0 {
			n := int64(random.Uint64()) >> random.UintN(64)
			return Expr{}.Const(n), n
		}
		left, a := grow(random.IntN(depth))
		right, b := grow(depth - 1)
		switch both := left.Then(right); random.IntN(4) {
		case 0:
			return both.Plus(), a + b
		case 1:
			return both.Minus().Neg(), b - a
		case 2:
			return both.Mul(), a * b
		default:
			return both.And(), a & b
		}
	}
	for range 200 {
		expr, want := grow(12)
		wide, _ := Value(expr, testContext(8))
		narrow, _ := Value(expr, testContext(4))
		if wide != uint64(want) || narrow != uint64(uint32(want)) {
			t.Fatalf("% x gives %#x and %#x, want %#x", expr, wide, narrow, want)
		}
	}
}

func FuzzLocate(f *testing.F) {
	f.Add([]byte(Expr{}.Fbreg(-8).Deref().Piece(4).Const(3).StackValue().Piece(4)), false)
	f.Add([]byte{opEntryValue, 3, opRegvalType, 17, 1, opConvert, 2, opBra, 0, 0, opCall2, 1, 0}, true)
	f.Fuzz(func(t *testing.T, expr []byte, narrow bool) {
		ctx := testContext(map[bool]int{true: 4, false: 8}[narrow])
		if pieces, err := Locate(expr, ctx, nil); err == nil && len(pieces) == 0 {
			t.Error("a location has no piece")
		}
		if value, err := Value(expr, ctx); errors.Is(err, ErrUnavailable) && value != 0 {
			t.Errorf("%#x comes with %v", value, err)
		}
	})
}
