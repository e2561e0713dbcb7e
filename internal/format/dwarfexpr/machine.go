package dwarfexpr

import (
	"fmt"
	"math"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// machine is one evaluation. Its first error sticks.
type machine struct {
	ctx *Context
	// The stack is shallow in practice; what does not fit in near goes in far.
	near  [8]number
	far   []number
	depth int
	steps int
	err   error
	// lost means that the current piece used something that is not at hand. The
	// machine runs on with zero in its place, to reach the next piece.
	lost    bool
	current Piece
	pieces  []Piece
}

func (m *machine) run(expr []byte, calls int) {
	c := cursor.New(expr, m.ctx.Order)
	for c.Left() > 0 && m.err == nil {
		if m.steps++; m.steps > MaxSteps {
			m.fail(ErrLimit)
			return
		}
		op := c.U8()
		known := m.constant(op, &c) || m.fetch(op, &c) || m.place(op, &c) || m.compute(op, &c) ||
			m.shuffle(op, &c) || m.jump(op, &c, calls) || m.typed(op, &c) || m.outside(op, &c)
		if !known {
			m.fail(fmt.Errorf("%w: unknown operation %#x", ErrInvalid, op))
		}
	}
	if c.Err() != nil {
		m.fail(ErrInvalid)
	}
}

func (m *machine) fail(err error) {
	if m.err == nil {
		m.err = err
	}
}

// need notes whether something was at hand.
func (m *machine) need(value uint64, ok bool) uint64 {
	m.lost = m.lost || !ok
	return value
}

func (m *machine) generic() Type { return Type{Size: m.ctx.PointerSize} }

func (m *machine) pushGeneric(v uint64) { m.push(m.generic().of(v)) }

func (m *machine) push(n number) {
	switch {
	case m.depth < len(m.near):
		m.near[m.depth] = n
	case m.depth < MaxStack:
		m.far = append(m.far[:m.depth-len(m.near)], n)
	default:
		m.fail(ErrLimit)
		return
	}
	m.depth++
}

func (m *machine) peek(below int) number {
	switch i := m.depth - 1 - below; {
	case i < 0:
		m.fail(ErrInvalid)
		return number{}
	case i < len(m.near):
		return m.near[i]
	default:
		return m.far[i-len(m.near)]
	}
}

func (m *machine) pop() number {
	n := m.peek(0)
	m.depth = max(m.depth-1, 0)
	return n
}

func (m *machine) constant(op byte, c *cursor.Cursor) bool {
	switch {
	case op >= opLit0 && op <= opLit31:
		m.pushGeneric(uint64(op - opLit0))
	case op >= opConst1u && op <= opConst8s:
		// These run 1u, 1s, 2u, 2s and so on.
		if size := 1 << ((op - opConst1u) / 2); op%2 == 0 {
			m.pushGeneric(c.Uint(size))
		} else {
			m.pushGeneric(uint64(c.Int(size)))
		}
	case op == opConstu:
		m.pushGeneric(c.ULEB())
	case op == opConsts:
		m.pushGeneric(uint64(c.SLEB()))
	case op == opAddr:
		m.pushGeneric(m.relocated(c.Uint(m.ctx.PointerSize)))
	default:
		return false
	}
	return true
}

// fetch runs the operations that read the frame's registers and memory.
func (m *machine) fetch(op byte, c *cursor.Cursor) bool {
	switch {
	case op >= opBreg0 && op <= opBreg31:
		m.pushGeneric(m.register(rule.Register(op-opBreg0)) + uint64(c.SLEB()))
	case op == opBregx:
		m.pushGeneric(m.register(m.registerNumber(c)) + uint64(c.SLEB()))
	case op == opFbreg:
		m.pushGeneric(m.need(m.frame().Base()) + uint64(c.SLEB()))
	case op == opCallFrameCFA:
		m.pushGeneric(m.need(m.frame().CFA()))
	case op == opDeref:
		m.pushGeneric(m.load(m.pop().bits, m.ctx.PointerSize))
	case op == opDerefSize:
		// clang reads a spilled vector register whole, and means its low part.
		m.pushGeneric(m.load(m.pop().bits, min(int(c.U8()), 8)))
	default:
		return false
	}
	return true
}

func (m *machine) registerNumber(c *cursor.Cursor) rule.Register {
	return rule.Register(min(c.ULEB(), math.MaxUint16))
}

func (m *machine) register(r rule.Register) uint64 {
	if m.ctx.Register == nil {
		return m.need(0, false)
	}
	return m.need(m.ctx.Register(r))
}

func (m *machine) frame() Frame {
	if m.ctx.Frame == nil {
		return noFrame{}
	}
	return m.ctx.Frame
}

func (m *machine) load(address uint64, size int) uint64 {
	if m.ctx.Memory == nil || m.lost || m.err != nil || size < 1 || size > 8 {
		return m.need(0, false)
	}
	return m.need(m.ctx.Memory(address, size))
}

func (m *machine) shuffle(op byte, c *cursor.Cursor) bool {
	switch op {
	case opDup:
		m.push(m.peek(0))
	case opOver:
		m.push(m.peek(1))
	case opPick:
		m.push(m.peek(int(c.U8())))
	case opDrop:
		m.pop()
	case opSwap:
		top, second := m.pop(), m.pop()
		m.push(top)
		m.push(second)
	case opRot:
		top, second, third := m.pop(), m.pop(), m.pop()
		m.push(top)
		m.push(third)
		m.push(second)
	case opNop:
	default:
		return false
	}
	return true
}

func (m *machine) jump(op byte, c *cursor.Cursor, calls int) bool {
	switch op {
	case opSkip, opBra:
		distance := c.Int(2)
		// A loop on a value that is not at hand might never end.
		if op == opSkip && (distance >= 0 || !m.lost) || op == opBra && m.pop().bits != 0 && !m.lost {
			c.Seek(c.Pos() + uint64(distance))
		}
	case opCall2:
		m.call(c.Uint(2), false, calls)
	case opCall4:
		m.call(c.Uint(4), false, calls)
	case opCallRef:
		m.call(c.Uint(m.referenceSize()), true, calls)
	default:
		return false
	}
	return true
}

func (m *machine) call(offset uint64, global bool, calls int) {
	if calls >= maxCallDepth {
		m.fail(ErrLimit)
		return
	}
	if m.ctx.Unit != nil {
		if expr, ok := m.ctx.Unit.Procedure(offset, global); ok {
			m.run(expr, calls+1)
			return
		}
	}
	m.fail(ErrUnavailable)
}
