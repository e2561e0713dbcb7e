package logs

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// canFault reports whether an instruction traps, or uses memory that may not be there.
func (b *binary) canFault(at cpu.Place) (can bool, size int) {
	in, ok := b.Arch.Decode(b.Bytes(at.Address), at)
	if !ok || in.Flow == cpu.Traps {
		return true, in.Size
	}
	return slices.ContainsFunc(b.Arch.Accesses(&in), func(access cpu.Access) bool {
		if access.Base == cpu.None && access.Index == cpu.None {
			segment := b.Segment(uint64(access.Displacement))
			return !access.Partial && (segment == nil || access.Write && !segment.Writable)
		}
		r, hasRule := b.Rule(at.Address)
		return access.Index != cpu.None || access.Base != b.Arch.SP && (!hasRule || access.Base != r.CFA.Register)
	}), in.Size
}

// canFault reports whether the instruction after a mention's call can.
func (m *mention) canFault() bool {
	if m.image.Arch == nil {
		return true
	}
	returns, _ := m.returnAddress()
	for _, mode := range m.image.Arch.Modes() {
		at := cpu.Place{Address: m.image.Arch.PlaceOf(returns).Address, Mode: mode}
		if len(m.image.Code().CallsBefore(at)) > 0 {
			can, _ := m.image.canFault(at)
			return can
		}
	}
	return true
}

// callsHarmless reports whether a mention's callee can neither fault nor call, so that no trace starts inside it.
func callsHarmless(m *mention) bool {
	c := m.callee()
	if c == nil || len(c.branches) > 0 {
		return false
	}
	for at := c.Address; at < c.end; {
		can, size := m.image.canFault(c.At(at))
		if can {
			return false
		}
		at += uint64(size)
	}
	return true
}
