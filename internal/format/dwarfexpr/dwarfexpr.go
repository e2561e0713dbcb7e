// Package dwarfexpr evaluates and builds DWARF expressions and location
// descriptions.
//
// Specification: DWARF 5, sections 2.5, 2.6 and 7.7, and the GNU operations
// that came before it.
package dwarfexpr

import (
	"errors"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// The limits of one evaluation. Compilers stay under a few hundred steps.
const (
	MaxSteps     = 10000
	MaxStack     = 256
	maxCallDepth = 8
)

// The ways in which an evaluation fails.
var (
	ErrUnavailable = errors.New("the expression needs a register or memory that is not at hand")
	ErrLimit       = errors.New("the expression runs too long")
	ErrInvalid     = errors.New("the expression is not valid")
)

// Context is the machine that an expression runs against. What is nil is not at hand.
type Context struct {
	PointerSize int
	Order       cursor.Order
	Register    func(rule.Register) (uint64, bool)
	// Memory reads an unsigned integer of 1 to 8 bytes.
	Memory func(address uint64, size int) (uint64, bool)
	// Bias is added to the addresses that an expression names.
	Bias uint64
	// Unwind rules use neither Frame nor Unit.
	Frame Frame
	Unit  Unit
}

// Frame is what a variable's location can ask of the call that it belongs to.
type Frame interface {
	CFA() (uint64, bool)
	// Base is what Fbreg counts from.
	Base() (uint64, bool)
	// WideRegister gives 8 bytes that start in a register, on a machine with 4-byte pointers.
	WideRegister(rule.Register) (uint64, bool)
	// EntryValue gives what a register held, or pointed at if size is not zero,
	// when the function was entered.
	EntryValue(register rule.Register, size int) (uint64, bool)
	// Parameter gives what the caller would have passed for a parameter that
	// was optimized away, by its offset in the unit.
	Parameter(offset uint64) (uint64, bool)
	// ThreadLocal turns an offset in the module's thread-local block into an address.
	ThreadLocal(offset uint64) (uint64, bool)
}

// noFrame has nothing at hand.
type noFrame struct{}

func (noFrame) CFA() (uint64, bool)                          { return 0, false }
func (noFrame) Base() (uint64, bool)                         { return 0, false }
func (noFrame) WideRegister(rule.Register) (uint64, bool)    { return 0, false }
func (noFrame) EntryValue(rule.Register, int) (uint64, bool) { return 0, false }
func (noFrame) Parameter(uint64) (uint64, bool)              { return 0, false }
func (noFrame) ThreadLocal(uint64) (uint64, bool)            { return 0, false }

// Unit is what an expression can ask of the compilation unit that holds it.
type Unit interface {
	// LinkedAt is what the unit adds to the image's own addresses: the preferred base of a PE file, and else zero.
	LinkedAt() uint64
	// ReferenceSize is the size of an offset in .debug_info.
	ReferenceSize() int
	// Address returns an entry of the unit's table in .debug_addr.
	Address(index uint64) (uint64, bool)
	// BaseType returns the type at an offset in the unit.
	BaseType(offset uint64) (Type, bool)
	// Procedure returns the location of the entry at an offset in the unit or,
	// if global, in the section.
	Procedure(offset uint64, global bool) ([]byte, bool)
}

// Value evaluates an expression and returns the top of its stack.
func Value(expr []byte, ctx *Context, initialStack ...uint64) (uint64, error) {
	m := machine{ctx: ctx}
	for _, v := range initialStack {
		m.pushGeneric(v)
	}
	m.run(expr, 0)
	if m.err == nil && m.lost {
		return 0, ErrUnavailable
	}
	if m.current.Kind == InRegister {
		// A frame base may be given as a register, which stands for its contents.
		m.pushGeneric(m.register(m.current.Register))
	}
	top := m.pop()
	if m.err == nil && m.lost {
		return 0, ErrUnavailable
	}
	return top.bits, m.err
}
