package dwarfexpr

import (
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// SoleRegister returns the register that a location names, if that is all it does.
func SoleRegister(expr []byte) (rule.Register, bool) {
	c := cursor.New(expr, cursor.Little)
	switch op := c.U8(); {
	case op >= opReg0 && op <= opReg31:
		return rule.Register(op - opReg0), c.Left() == 0
	case op == opRegx:
		number := c.ULEB()
		return rule.Register(number), c.Err() == nil && c.Left() == 0 && number < 1<<16
	}
	return 0, false
}

// UsesFrame reports whether a location starts from the frame base, the CFA or
// an offset from a register, as that of a stack slot does.
func UsesFrame(expr []byte) bool {
	if len(expr) == 0 {
		return false
	}
	op := expr[0]
	return op == opFbreg || op == opBregx || op == opCallFrameCFA || op >= opBreg0 && op <= opBreg31
}

// IsOffset reports whether a location is just a constant distance from the frame base, the CFA or a register.
func IsOffset(expr []byte) bool {
	if !UsesFrame(expr) {
		return false
	}
	ctx := Context{PointerSize: 8, Frame: frameAtZero{}, Register: func(rule.Register) (uint64, bool) { return 0, true }}
	pieces, err := Locate(expr, &ctx, nil)
	return err == nil && pieces[0].Kind == InMemory && pieces[0].Bits == 0
}

type frameAtZero struct{ noFrame }

func (frameAtZero) CFA() (uint64, bool)  { return 0, true }
func (frameAtZero) Base() (uint64, bool) { return 0, true }

// FromFrameBase reports whether a location counts from the frame base or the CFA.
func FromFrameBase(expr []byte) bool {
	return len(expr) > 0 && (expr[0] == opFbreg || expr[0] == opCallFrameCFA)
}

// FromCFA reports whether a location counts from the CFA, directly or through
// the frame base, so that it holds wherever the registers point.
func FromCFA(expr, frameBase []byte) bool {
	if len(expr) > 0 && expr[0] == opFbreg {
		expr = frameBase
	}
	return len(expr) > 0 && expr[0] == opCallFrameCFA
}

// IsEntryValue reports whether a location starts from what a register held when the function was entered.
func IsEntryValue(expr []byte) bool {
	return len(expr) > 0 && (expr[0] == opEntryValue || expr[0] == opGNUEntryValue)
}

// IsStatic reports whether a location starts with one of the image's addresses.
func IsStatic(expr []byte) bool { return len(expr) > 0 && expr[0] == opAddr }

// IsThreadLocal reports whether a location ends by turning to the thread's own storage.
func IsThreadLocal(expr []byte) bool {
	return !IsStatic(expr) && len(expr) > 1 && (expr[len(expr)-1] == opFormTLSAddress || expr[len(expr)-1] == opGNUPushTLSAddress)
}

// Pointee turns a pointer's location into that of what lies at an offset from where it points.
func Pointee(pointer []byte, offset int64) Expr {
	if register, ok := SoleRegister(pointer); ok {
		return Expr{}.Breg(register, offset)
	}
	switch last := len(pointer) - 1; {
	case IsEntryValue(pointer) && pointer[last] == opStackValue:
		return Expr(pointer[:last]).Add(offset)
	case IsOffset(pointer):
		return Expr(pointer).Deref().Add(offset)
	}
	return nil
}
