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

// lineMachine runs a line program. Half of the time of a batch of look-ups is spent
// here, so it reads the bytes itself, and leaves only what is rare to a cursor.
type lineMachine struct {
	Row
	pos   uint32
	table *LineTable
}

func (m *lineMachine) reset() { m.Row = Row{File: 1, Line: 1, IsStatement: m.table.isStatement} }

// next runs to the next row, unless the program ends.
func (m *lineMachine) next() bool {
	if m.Discriminator = 0; m.end {
		m.reset()
	}
	t := m.table
	program, pos := t.program, uint(m.pos)
	for pos < uint(len(program)) {
		op := program[pos]
		if pos++; op >= t.opcodeBase {
			m.Address += uint64(t.advances[op].address)
			m.Line += uint32(t.advances[op].line)
			m.pos = uint32(pos)
			return true
		}
		switch short := pos < uint(len(program)) && program[pos] < 0x80; {
		case op == opSetColumn && short:
			m.Column, pos = uint32(program[pos]), pos+1
		case op == opNegateStmt:
			m.IsStatement = !m.IsStatement
		case op == opCopy:
			m.pos = uint32(pos)
			return true
		case op == opExtended && short && program[pos] == 2 && pos+2 < uint(len(program)) && program[pos+1] == opSetDiscriminator:
			m.Discriminator, pos = uint32(program[pos+2]), pos+3
		case op == opConstAddPC:
			m.Address += uint64(t.advances[255].address)
		default:
			c := cursor.At(program, t.order, uint64(pos))
			m.run(op, &c)
			if pos = uint(c.Pos()); m.end {
				m.pos = uint32(pos)
				return true
			}
		}
	}
	return false
}

// run runs an opcode that has operands.
func (m *lineMachine) run(op byte, c *cursor.Cursor) {
	switch op {
	case opExtended:
		m.extended(c.Sub(c.ULEB()))
	case opAdvancePC:
		m.Address += c.ULEB() * uint64(m.table.instructionSize)
	case opAdvanceLine:
		m.Line += uint32(c.SLEB())
	case opSetFile:
		m.File = uint32(c.ULEB())
	case opSetColumn:
		m.Column = uint32(c.ULEB())
	case opFixedAdvancePC:
		m.Address += uint64(c.U16())
	default:
		for range m.table.operandCounts[op-1] {
			c.ULEB()
		}
	}
}

func (m *lineMachine) extended(operands cursor.Cursor) {
	switch operands.U8() {
	case opEndSequence:
		m.end = true
	case opSetAddress:
		m.Address = operands.Uint(operands.Left()) - m.table.base
	case opSetDiscriminator:
		m.Discriminator = uint32(operands.ULEB())
	}
}
