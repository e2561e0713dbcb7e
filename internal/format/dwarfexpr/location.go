package dwarfexpr

import (
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// Kind is the sort of place that holds a piece of an object.
type Kind uint8

// The kinds.
const (
	Missing    Kind = iota // nowhere: it was optimized out, or what it needs is gone
	InMemory               // at Address
	InRegister             // in Register
	Computed               // nowhere, but it is the number in Bytes
	Literal                // nowhere, but it would lie in memory as Bytes
	Implicit               // a pointer to Offset bytes into the entry Target, which has no address
)

// Piece is where one part of an object is.
type Piece struct {
	Kind Kind
	// Bits is the size of the part, or zero if it is the whole object.
	// BitOffset is how far into the place it starts.
	Bits, BitOffset uint64
	Address         uint64
	Register        rule.Register
	Bytes           []byte
	Target          uint64
	Offset          int64
}

// Locate evaluates a location description, and appends the object's pieces in
// order. A piece that needs something not at hand is Missing, which is no error.
func Locate(expr []byte, ctx *Context, pieces []Piece, initialStack ...uint64) ([]Piece, error) {
	m := machine{ctx: ctx, pieces: pieces}
	for _, v := range initialStack {
		m.pushGeneric(v)
	}
	m.run(expr, 0)
	if len(m.pieces) == len(pieces) {
		m.endPiece(0, 0)
	}
	if m.err != nil {
		return pieces, m.err
	}
	return m.pieces, nil
}

// place runs the operations that say where a piece is.
func (m *machine) place(op byte, c *cursor.Cursor) bool {
	switch {
	case op >= opReg0 && op <= opReg31:
		m.current = Piece{Kind: InRegister, Register: rule.Register(op - opReg0)}
	case op == opRegx:
		m.current = Piece{Kind: InRegister, Register: m.registerNumber(c)}
	case op == opImplicitValue:
		m.current = Piece{Kind: Literal, Bytes: c.Bytes(c.ULEB())}
	case op == opStackValue:
		top := m.pop()
		m.current = Piece{Kind: Computed, Bytes: m.ctx.Order.AppendUint(nil, top.bits, top.Size)}
	case op == opImplicitPointer || op == opGNUImplicitPointer:
		m.current = Piece{Kind: Implicit, Target: c.Uint(m.referenceSize()), Offset: c.SLEB()}
	case op == opPiece:
		m.endSizedPiece(c.ULEB()*8, 0)
	case op == opBitPiece:
		m.endSizedPiece(c.ULEB(), c.ULEB())
	case op == opGNUUninit:
		m.lost = true
	default:
		return false
	}
	return true
}

func (m *machine) endSizedPiece(bits, offset uint64) {
	if bits == 0 {
		m.current, m.depth, m.lost = Piece{}, 0, false
		return
	}
	m.endPiece(bits, offset)
}

func (m *machine) endPiece(bits, offset uint64) {
	piece := m.current
	if piece.Kind == Missing && m.depth > 0 {
		piece = Piece{Kind: InMemory, Address: m.pop().bits}
	}
	if m.lost {
		piece = Piece{}
	}
	piece.Bits, piece.BitOffset = bits, offset
	m.pieces = append(m.pieces, piece)
	m.current, m.depth, m.lost = Piece{}, 0, false
}
