package dwarfexpr

import (
	"encoding/binary"
	"slices"

	"github.com/backtrail/backtrail/internal/format/rule"
)

// Expr builds an expression, for formats whose rules and locations are turned
// into DWARF's: Expr{}.Breg(5, -8).Deref(). Each method returns a new one.
type Expr []byte

func (e Expr) op(bytes ...byte) Expr { return append(slices.Clip(e), bytes...) }

func (e Expr) uleb(v uint64) Expr { return binary.AppendUvarint(e, v) }

func (e Expr) sleb(v int64) Expr {
	for ; v < -64 || v > 63; v >>= 7 {
		e = append(e, byte(v)|0x80)
	}
	return append(e, byte(v)&0x7f)
}

// Then runs another expression next.
func (e Expr) Then(next Expr) Expr { return e.op(next...) }

// Const pushes a number.
func (e Expr) Const(v int64) Expr { return e.op(opConsts).sleb(v) }

// Addr pushes one of the image's addresses, relocated. Only little-endian formats have a use for it.
func (e Expr) Addr(address uint64, pointerSize int) Expr {
	return e.AddrOf(binary.LittleEndian.AppendUint64(nil, address)[:pointerSize])
}

// AddrOf is Addr for an address as the image would store it.
func (e Expr) AddrOf(address []byte) Expr { return append(e.op(opAddr), address...) }

// Breg pushes a register's value plus an offset.
func (e Expr) Breg(r rule.Register, offset int64) Expr {
	return e.op(opBregx).uleb(uint64(r)).sleb(offset)
}

// Fbreg pushes the frame base plus an offset.
func (e Expr) Fbreg(offset int64) Expr { return e.op(opFbreg).sleb(offset) }

// CFA pushes the canonical frame address. Unwind rules cannot use it.
func (e Expr) CFA() Expr { return e.op(opCallFrameCFA) }

// Deref replaces an address by the pointer that is stored there.
func (e Expr) Deref() Expr { return e.op(opDeref) }

// Drop removes the top value.
func (e Expr) Drop() Expr { return e.op(opDrop) }

// Add adds a constant to the top value.
func (e Expr) Add(v int64) Expr { return e.Const(v).Plus() }

// Plus adds the top two values.
func (e Expr) Plus() Expr { return e.op(opPlus) }

// Minus takes the top value from the one below it.
func (e Expr) Minus() Expr { return e.op(opMinus) }

// Mul multiplies the top two values.
func (e Expr) Mul() Expr { return e.op(opMul) }

// Div divides the second value by the top one.
func (e Expr) Div() Expr { return e.op(opDiv) }

// Mod is the remainder of the second value by the top one.
func (e Expr) Mod() Expr { return e.op(opMod) }

// And keeps the bits that the top two values share.
func (e Expr) And() Expr { return e.op(opAnd) }

// Neg negates the top value.
func (e Expr) Neg() Expr { return e.op(opNeg) }

// Reg says that an object is in a register.
func (e Expr) Reg(r rule.Register) Expr { return e.op(opRegx).uleb(uint64(r)) }

// StackValue says that the top value is the object itself, not its address.
func (e Expr) StackValue() Expr { return e.op(opStackValue) }

// Literal gives an object's bytes.
func (e Expr) Literal(bytes []byte) Expr {
	return append(e.op(opImplicitValue).uleb(uint64(len(bytes))), bytes...)
}

// Piece ends the location of the next size bytes of an object. With no location before it, they are missing.
func (e Expr) Piece(size uint64) Expr { return e.op(opPiece).uleb(size) }

// ThreadLocal turns an offset in the image's thread-local block into an address.
func (e Expr) ThreadLocal() Expr { return e.op(opFormTLSAddress) }
