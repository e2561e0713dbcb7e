package arm

import (
	"math/bits"

	"github.com/backtrail/backtrail/internal/cpu"
)

// thumb2 adds a 32-bit Thumb instruction, whose first halfword is the high one of w.
func (a decoder) thumb2(w uint32) {
	if registerAt(w, 16) == pc && (w>>27 != 0x1e || !cpu.Bit(w, 15)) && w&0xfff0ffe0 != 0xe8d0f000 {
		a.here &^= 3 // literals are found from the word that holds the pc
	}
	switch {
	case w&0xfe400000 == 0xe8000000:
		a.multiple(cpu.Bit(w, 20), registerAt(w, 16), w&0xffff, cpu.Bit(w, 23), cpu.Bit(w, 24), cpu.Bit(w, 21))
	case w&0xfe400000 == 0xe8400000:
		a.dualOrExclusive(w)
	case w&0xfe000000 == 0xea000000:
		shift := uint8(w>>10&0x1c | w>>6&3)
		a.thumbData(w, cpu.Effect{Index: registerAt(w, 0), Shift: shift, Partial: w&0x30 != 0})
	case w&0xef000000 == 0xef000000: // NEON arithmetic
	case w&0xec000000 == 0xec000000:
		a.coprocessor(w)
	case w&0xf8008000 == 0xf0008000:
		a.thumbBranch(w)
	case w&0xfa000000 == 0xf0000000:
		a.thumbData(w, cpu.Effect{Index: none, Offset: int64(int32(expandThumbImmediate(w)))})
	case w&0xfa000000 == 0xf2000000:
		a.plainImmediate(w)
	case w&0xff100000 == 0xf9000000:
		a.vectorElements(w)
	case w&0xfe000000 == 0xf8000000:
		a.thumbSingle(w)
	case w&0xff800000 == 0xfb800000 && registerAt(w, 12) != pc: // long multiplications
		a.Clobber(registerAt(w, 12))
		a.Clobber(registerAt(w, 8))
	default:
		a.Clobber(registerAt(w, 8))
	}
}

func thumbImmediate12(w uint32) uint32 { return w>>15&0x800 | w>>4&0x700 | w&0xff }

func expandThumbImmediate(w uint32) uint32 {
	n := thumbImmediate12(w)
	if n >= 0x400 {
		return bits.RotateLeft32(0x80|n&0x7f, -int(n>>7))
	}
	return n & 0xff * [4]uint32{1, 0x00010001, 0x01000100, 0x01010101}[n>>8]
}

// thumbData adds a data-processing instruction, whose second operand e holds.
func (a decoder) thumbData(w uint32, e cpu.Effect) {
	const or, orNot, add, subtract = 2, 3, 8, 13
	e.Register, e.Base = registerAt(w, 8), registerAt(w, 16)
	plain := e.Index != none && e.Shift == 0 && !e.Partial
	switch opcode := cpu.Field(w, 24, 21); {
	case e.Register == pc: // comparisons
		if opcode == subtract && e.Base == sp && plain {
			a.Add(cpu.Effect{Action: cpu.Probe, Register: sp, Base: e.Index, Index: none})
		}
	case opcode == or && e.Base == pc && plain:
		a.set(e.Register, e.Index, 0)
	case opcode == or && e.Base == pc:
		e.Base = none
		a.emit(e)
	case opcode == orNot && e.Base == pc && e.Index == none:
		a.set(e.Register, none, ^e.Offset)
	case opcode == add:
		a.emit(e)
	case opcode == subtract:
		e.Offset, e.Subtracts = -e.Offset, true
		a.emit(e)
	default:
		a.Clobber(e.Register)
	}
}

func (a decoder) plainImmediate(w uint32) {
	rd, rn, n := registerAt(w, 8), registerAt(w, 16), int64(thumbImmediate12(w))
	switch cpu.Field(w, 24, 20) {
	case 0: // addw
		a.set(rd, rn, n)
	case 10: // subw
		a.set(rd, rn, -n)
	case 4: // movw
		a.set(rd, none, int64(rn)<<12|n)
	case 12: // movt
		a.Add(cpu.Effect{Action: cpu.Insert, Register: rd, Base: rd, Index: none, Shift: 16, Offset: int64(rn)<<12 | n})
	default:
		a.Clobber(rd)
	}
}

func (a decoder) dualOrExclusive(w uint32) {
	rt, rn := registerAt(w, 12), registerAt(w, 16)
	switch {
	case cpu.Bit(w, 24) || cpu.Bit(w, 21): // ldrd, strd
		e := cpu.Effect{Action: cpu.Direction(cpu.Bit(w, 20)), Register: rt, Base: rn, Index: none, Size: 4}
		e.Offset = cpu.Signed(cpu.Bit(w, 23), w&0xff*4)
		a.transfer(e, registerAt(w, 8), cpu.Bit(w, 24), cpu.Bit(w, 21))
	case w&0xfff0ffe0 == 0xe8d0f000: // tbb, tbh
		a.spoil(pc)
	case cpu.Bit(w, 20): // ldrex
		a.exclusive(cpu.Load, w, rt)
	case cpu.Bit(w, 23):
		a.exclusive(cpu.Store, w, registerAt(w, 0))
	default:
		a.exclusive(cpu.Store, w, registerAt(w, 8))
	}
}

func (a decoder) exclusive(action cpu.Action, w uint32, result cpu.Register) {
	offset := int64(0)
	if !cpu.Bit(w, 23) {
		offset = int64(w & 0xff * 4)
	}
	a.Move(action, none, registerAt(w, 16), offset, 0)
	a.Clobber(result)
}

func (a decoder) thumbSingle(w uint32) {
	e := cpu.Effect{Action: cpu.Direction(cpu.Bit(w, 20)), Register: registerAt(w, 12), Base: registerAt(w, 16), Index: none}
	e.Size = 1 << cpu.Field(w, 22, 21)
	before, writeBack := true, false
	switch {
	case e.Register == pc && e.Size != 4: // pld
		return
	case cpu.Bit(w, 23) || e.Base == pc:
		e.Offset = cpu.Signed(cpu.Bit(w, 23), w&0xfff)
	case cpu.Bit(w, 11):
		e.Offset, before, writeBack = cpu.Signed(cpu.Bit(w, 9), w&0xff), cpu.Bit(w, 10), cpu.Bit(w, 8)
	default:
		e.Index, e.Shift = registerAt(w, 0), uint8(cpu.Field(w, 5, 4))
	}
	a.transfer(e, none, before, writeBack)
}

func (a decoder) thumbBranch(w uint32) {
	sign, j1, j2 := w>>26&1, w>>13&1, w>>11&1
	far := cpu.SignExtend(sign<<23|(j1^sign^1)<<22|(j2^sign^1)<<21|cpu.Field(w, 25, 16)<<11|w&0x7ff, 24) * 2
	switch {
	case w&0x5000 == 0x5000:
		a.branch(cpu.Calls, uint64(a.here+far), cpu.Compact)
	case w&0x5001 == 0x4000:
		a.branch(cpu.Calls, uint64(a.here&^3+far), cpu.Standard)
	case w&0x5000 == 0x1000:
		a.branch(cpu.Jumps, uint64(a.here+far), cpu.Compact)
	case w&0x5000 == 0x4000, w&0xfff0f000 == 0xf7f0a000:
		a.Flow = cpu.Traps
	case cpu.Field(w, 25, 23) != 7:
		near := cpu.SignExtend(sign<<19|j2<<18|j1<<17|cpu.Field(w, 21, 16)<<11|w&0x7ff, 20) * 2
		a.branch(cpu.Jumps, uint64(a.here+near), cpu.Compact)
		a.Condition = conditionOf(cpu.Field(w, 25, 22))
	case w&0xffe00000 == 0xf3e00000: // mrs
		a.Clobber(registerAt(w, 8))
	default:
		a.Padding = w == 0xf3af8000
	}
}
