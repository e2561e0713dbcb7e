package dwarfexpr

import (
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// outside runs the operations that reach beyond the frame: to its caller, its
// unit or its thread.
func (m *machine) outside(op byte, c *cursor.Cursor) bool {
	switch op {
	case opAddrx, opGNUAddrIndex:
		m.pushGeneric(m.relocated(m.indexed(c.ULEB())))
	case opConstx, opGNUConstIndex:
		m.pushGeneric(m.indexed(c.ULEB()))
	case opEntryValue, opGNUEntryValue:
		m.entryValue(c.Bytes(c.ULEB()))
	case opGNUParameterRef:
		m.pushGeneric(m.need(m.frame().Parameter(c.Uint(4))))
	case opFormTLSAddress, opGNUPushTLSAddress:
		m.pushGeneric(m.need(m.frame().ThreadLocal(m.pop().bits)))
	case opGNUVariableValue:
		c.Skip(uint64(m.referenceSize()))
		m.pushGeneric(m.need(0, false))
	case opPushObjectAddress:
		m.pushGeneric(m.need(0, false))
	default:
		return false
	}
	return true
}

func (m *machine) relocated(address uint64) uint64 {
	if m.ctx.Unit != nil {
		address -= m.ctx.Unit.LinkedAt()
	}
	return address + m.ctx.Bias
}

func (m *machine) indexed(index uint64) uint64 {
	if m.ctx.Unit == nil {
		return m.need(0, false)
	}
	return m.need(m.ctx.Unit.Address(index))
}

func (m *machine) referenceSize() int {
	if m.ctx.Unit == nil {
		return 4
	}
	return m.ctx.Unit.ReferenceSize()
}

// entryValue knows the operands that call sites can answer: a register, with or
// without a type, and what a register points at.
func (m *machine) entryValue(operand []byte) {
	c := cursor.New(operand, m.ctx.Order)
	register, size, as, known := rule.Register(0), 0, m.generic(), true
	switch op := c.U8(); {
	case op >= opReg0 && op <= opReg31:
		register = rule.Register(op - opReg0)
	case op == opRegx:
		register = m.registerNumber(&c)
	case op == opRegvalType || op == opGNURegvalType:
		register, as = m.registerNumber(&c), m.baseType(c.ULEB())
	case op >= opBreg0 && op <= opBreg31 && c.SLEB() == 0:
		register, size = rule.Register(op-opBreg0), m.ctx.PointerSize
		if next := c.U8(); next == opDerefSize {
			size = int(c.U8())
		} else {
			known = next == opDeref
		}
	default:
		known = false
	}
	if !known || c.Err() != nil || c.Left() > 0 {
		m.push(as.of(m.need(0, false)))
		return
	}
	m.push(as.of(m.need(m.frame().EntryValue(register, size))))
}
