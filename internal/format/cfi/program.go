package cfi

import (
	"slices"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// Limits on one function's program.
const (
	maxRememberedStates = 64
	maxSavedRegisters   = 128
)

// The DW_CFA instructions. The first three keep an operand in their low six bits.
const (
	opAdvanceLoc = 0x40
	opOffset     = 0x80
	opRestore    = 0xc0
)

const (
	opNop = iota
	opSetLoc
	opAdvanceLoc1
	opAdvanceLoc2
	opAdvanceLoc4
	opOffsetExtended
	opRestoreExtended
	opUndefined
	opSameValue
	opRegister
	opRememberState
	opRestoreState
	opDefCFA
	opDefCFARegister
	opDefCFAOffset
	opDefCFAExpression
	opExpression
	opOffsetExtendedSF
	opDefCFASF
	opDefCFAOffsetSF
	opValOffset
	opValOffsetSF
	opValExpression
	opNegateRAStateWithPC    = 0x2c
	opNegateRAState          = 0x2d
	opArgsSize               = 0x2e
	opNegativeOffsetExtended = 0x2f
)

// machine runs a function's program up to one address.
type machine struct {
	section      *Section
	cie          *cie
	c            cursor.Cursor
	location     uint64
	row, initial rule.Rule
	remembered   []rule.Rule
	hasCFA       bool
}

func (t *Table) execute(f *fde, address uint64) (rule.Rule, bool) {
	m := machine{section: &t.section, cie: f.cie, location: f.start}
	m.row = rule.Rule{ReturnAddress: f.cie.returnAddress, Signal: f.cie.signal}
	if !m.run(f.cie.instructions, address) {
		return rule.Rule{}, false
	}
	m.initial = clone(m.row)
	ok := m.run(f.instructions, address)
	return m.row, ok && m.hasCFA
}

func clone(r rule.Rule) rule.Rule {
	r.Saved = slices.Clone(r.Saved)
	return r
}

func (m *machine) run(program cursor.Cursor, address uint64) bool {
	for m.c = program; m.c.Left() > 0 && m.location <= address; {
		switch op := m.c.U8(); op & 0xc0 {
		case opAdvanceLoc:
			m.advance(uint64(op & 0x3f))
		case opOffset:
			m.atOffset(rule.Register(op&0x3f), rule.AtOffset, int64(m.c.ULEB()))
		case opRestore:
			m.restore(rule.Register(op & 0x3f))
		default:
			if !m.stepRow(op) && !m.stepCFA(op) && !m.stepRegister(op) {
				return false
			}
		}
	}
	return m.c.Err() == nil
}

// stepRow runs the instructions that move to another row, or change all of one.
func (m *machine) stepRow(op uint8) bool {
	switch op {
	case opNop, opNegateRAState, opNegateRAStateWithPC: // signatures are stripped from every return address
	case opArgsSize:
		m.c.ULEB()
	case opSetLoc:
		m.location = m.section.pointer(&m.c, m.cie.encoding)
	case opAdvanceLoc1, opAdvanceLoc2, opAdvanceLoc4:
		m.advance(m.c.Uint(1 << (op - opAdvanceLoc1)))
	case opRememberState:
		m.remembered = append(m.remembered, clone(m.row))
		return len(m.remembered) <= maxRememberedStates
	case opRestoreState:
		last := len(m.remembered) - 1
		if last < 0 {
			return false
		}
		// The standard restores only the registers, but GCC counts on the CFA too.
		m.row, m.remembered = m.remembered[last], m.remembered[:last]
	default:
		return false
	}
	return true
}

func (m *machine) stepCFA(op uint8) bool {
	c, cfa := &m.c, &m.row.CFA
	switch op {
	case opDefCFA:
		*cfa = rule.CFA{Register: readRegister(c), Offset: int64(c.ULEB())}
	case opDefCFASF:
		*cfa = rule.CFA{Register: readRegister(c), Offset: c.SLEB() * m.cie.dataAlignment}
	case opDefCFARegister:
		cfa.Register, cfa.Expression = readRegister(c), nil
	case opDefCFAOffset:
		cfa.Offset = int64(c.ULEB())
	case opDefCFAOffsetSF:
		cfa.Offset = c.SLEB() * m.cie.dataAlignment
	case opDefCFAExpression:
		cfa.Expression = c.Bytes(c.ULEB())
	default:
		return false
	}
	m.hasCFA = true
	return true
}

func (m *machine) stepRegister(op uint8) bool {
	c := &m.c
	register := readRegister(c)
	switch op {
	case opOffsetExtended:
		m.atOffset(register, rule.AtOffset, int64(c.ULEB()))
	case opOffsetExtendedSF:
		m.atOffset(register, rule.AtOffset, c.SLEB())
	case opNegativeOffsetExtended:
		m.atOffset(register, rule.AtOffset, -int64(c.ULEB()))
	case opValOffset:
		m.atOffset(register, rule.IsOffset, int64(c.ULEB()))
	case opValOffsetSF:
		m.atOffset(register, rule.IsOffset, c.SLEB())
	case opRestoreExtended:
		m.restore(register)
	case opUndefined:
		m.set(rule.Saved{Register: register, How: rule.Undefined})
	case opSameValue:
		m.set(rule.Saved{Register: register, How: rule.Unchanged})
	case opRegister:
		m.set(rule.Saved{Register: register, How: rule.InRegister, From: readRegister(c)})
	case opExpression:
		m.set(rule.Saved{Register: register, How: rule.AtExpression, Expression: c.Bytes(c.ULEB())})
	case opValExpression:
		m.set(rule.Saved{Register: register, How: rule.IsExpression, Expression: c.Bytes(c.ULEB())})
	default:
		return false
	}
	return true
}

func (m *machine) advance(delta uint64) { m.location += delta * m.cie.codeAlignment }

func (m *machine) atOffset(register rule.Register, how rule.How, factored int64) {
	m.set(rule.Saved{Register: register, How: how, Offset: factored * m.cie.dataAlignment})
}

func (m *machine) set(saved rule.Saved) {
	if m.row.Set(saved); len(m.row.Saved) > maxSavedRegisters {
		m.c.Fail(errUnsupported)
	}
}

func (m *machine) restore(register rule.Register) {
	if saved, ok := m.initial.Find(register); ok {
		m.set(saved)
		return
	}
	m.row.Saved = slices.DeleteFunc(m.row.Saved, func(s rule.Saved) bool { return s.Register == register })
}
