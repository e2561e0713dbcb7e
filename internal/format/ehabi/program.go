package ehabi

import (
	"math/bits"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/format/rule"
)

const (
	sp rule.Register = 13
	lr rule.Register = 14
	pc rule.Register = 15
)

// maxReloads bounds how often a program may take its stack pointer from the stack. Real ones do once.
const maxReloads = 2

// location is a register, or the word that an earlier location points at, plus an offset.
type location struct {
	register rule.Register
	through  *location
	offset   int64
}

func (l location) expression() dwarfexpr.Expr {
	if l.through != nil {
		return l.through.expression().Deref().Add(l.offset)
	}
	return dwarfexpr.Expr{}.Breg(l.register, l.offset)
}

// machine undoes a prologue.
type machine struct {
	// top is the virtual stack pointer.
	top     location
	popped  [16]*location
	reloads int
}

func run(program []byte) (rule.Rule, bool) {
	const finish = 0xb0
	m := machine{top: location{register: sp}}
	c := cursor.New(program, cursor.Little)
	for c.Left() > 0 {
		op := c.U8()
		if op == finish {
			break
		}
		if !m.step(op, &c) || c.Err() != nil || m.reloads > maxReloads {
			return rule.Rule{}, false
		}
	}
	return m.rule(), true
}

// step runs one instruction, and reports whether it is a valid one.
func (m *machine) step(op uint8, c *cursor.Cursor) bool {
	count := int64(op&7) + 1
	switch {
	case op < 0x40:
		m.top.offset += int64(op)*4 + 4
	case op < 0x80:
		m.top.offset -= int64(op&0x3f)*4 + 4
	case op < 0x90:
		mask := uint16(op&15)<<12 | uint16(c.U8())<<4
		m.pop(mask)
		return mask != 0
	case op < 0xa0:
		return m.moveTo(rule.Register(op & 15))
	case op < 0xb0:
		m.pop((1<<count-1)<<4 | uint16(op&8)<<11)
	case op == 0xb1:
		mask := c.U8()
		m.pop(uint16(mask))
		return mask != 0 && mask < 16
	case op == 0xb2:
		m.top.offset += 0x204 + int64(uint32(c.ULEB()))*4
	case op == 0xb3: // floating-point registers in the older format, which adds a word
		m.top.offset += int64(c.U8()&15)*8 + 12
	case op == 0xb4: // the code that authenticates the return address
		m.top.offset += 4
	case op == 0xb5:
	case op >= 0xb8 && op < 0xc0:
		m.top.offset += count*8 + 4
	case op == 0xc6, op == 0xc8, op == 0xc9:
		m.top.offset += int64(c.U8()&15)*8 + 8
	case op == 0xc7:
		m.top.offset += int64(bits.OnesCount8(c.U8())) * 4
	case op >= 0xc0 && op < 0xc6, op >= 0xd0 && op < 0xd8:
		m.top.offset += count * 8
	default:
		return false
	}
	return true
}

func (m *machine) pop(mask uint16) {
	for r := range m.popped {
		if mask>>r&1 != 0 {
			m.popped[r] = new(m.top)
			m.top.offset += 4
		}
	}
	if mask>>sp&1 != 0 {
		m.top = location{through: m.popped[sp]}
		m.reloads++
	}
}

func (m *machine) moveTo(register rule.Register) bool {
	if m.top = (location{register: register}); m.popped[register] != nil {
		m.top = location{through: m.popped[register]}
		m.reloads++
	}
	return register != sp && register != pc
}

func (m *machine) rule() rule.Rule {
	r := rule.Rule{CFA: rule.CFA{Register: m.top.register, Offset: m.top.offset}, ReturnAddress: lr}
	if m.top.through != nil {
		r.CFA = rule.CFA{Expression: m.top.expression()}
	}
	for i, where := range m.popped {
		switch register := rule.Register(i); {
		case where == nil || register == sp:
		case where.through == m.top.through && where.register == m.top.register:
			r.Saved = append(r.Saved, rule.Saved{Register: register, How: rule.AtOffset, Offset: where.offset - m.top.offset})
		default:
			r.Saved = append(r.Saved, rule.Saved{Register: register, How: rule.AtExpression, Expression: where.expression()})
		}
	}
	if m.popped[pc] != nil {
		// Only the return from a signal restores every register.
		r.ReturnAddress, r.Signal = pc, m.popped[0] != nil && m.popped[sp] != nil
	}
	return r
}
