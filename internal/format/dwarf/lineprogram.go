package dwarf

import "github.com/backtrail/backtrail/internal/format/cursor"

// Standard opcodes.
const (
	opExtended = iota
	opCopy
	opAdvancePC
	opAdvanceLine
	opSetFile
	opSetColumn
	opNegateStmt
	opSetBasicBlock
	opConstAddPC
	opFixedAdvancePC
	opSetPrologueEnd
)

// Extended opcodes.
const (
	opEndSequence      = 1
	opSetAddress       = 2
	opSetDiscriminator = 4
)

// Row is the place in the source that the code from an address on came from.
type Row struct {
	Address                           uint64
	File, Line, Column, Discriminator uint32
	IsStatement                       bool
	// end marks the address after a sequence.
	end bool
	// prologueEnd marks the first row of a function's body.
	prologueEnd bool
}

// advance is what a special opcode adds, worked out beforehand to save a division for each row.
type advance struct {
	address uint16
	line    int16
}

// lineMachine runs a line program.
type lineMachine struct {
	Row
	c     cursor.Cursor
	table *LineTable
}

func (m *lineMachine) reset() { m.Row = Row{File: 1, Line: 1, IsStatement: m.table.isStatement} }

// next runs to the next row, unless the program ends.
func (m *lineMachine) next() bool {
	t, c := m.table, &m.c
	if m.Discriminator, m.prologueEnd = 0, false; m.end {
		m.reset()
	}
	for c.Left() > 0 {
		op := c.U8()
		if op >= t.opcodeBase {
			m.Address += uint64(t.advances[op].address)
			m.Line += uint32(t.advances[op].line)
			return true
		}
		switch op {
		case opExtended:
			if m.extended(); m.end {
				return true
			}
		case opCopy:
			return true
		case opAdvancePC:
			m.Address += c.ULEB() * uint64(t.instructionSize)
		case opAdvanceLine:
			m.Line += uint32(c.SLEB())
		case opSetFile:
			m.File = uint32(c.ULEB())
		case opSetColumn:
			m.Column = uint32(c.ULEB())
		case opNegateStmt:
			m.IsStatement = !m.IsStatement
		case opConstAddPC:
			m.Address += uint64(t.advances[255].address)
		case opFixedAdvancePC:
			m.Address += uint64(c.U16())
		case opSetPrologueEnd:
			m.prologueEnd = true
		default:
			for range t.operandCounts[op-1] {
				c.ULEB()
			}
		}
	}
	return false
}

func (m *lineMachine) extended() {
	operands := m.c.Sub(m.c.ULEB())
	switch operands.U8() {
	case opEndSequence:
		m.end = true
	case opSetAddress:
		m.Address = operands.Uint(operands.Left()) - m.table.base
	case opSetDiscriminator:
		m.Discriminator = uint32(operands.ULEB())
	}
}
