package cpu

import "math/bits"

// thumb2 adds a 32-bit Thumb instruction, whose first halfword is the high one of w.
func (a arm) thumb2(w uint32) {
	if armRegister(w, 16) == armPC && (w>>27 != 0x1e || !bit(w, 15)) && w&0xfff0ffe0 != 0xe8d0f000 {
		a.pc &^= 3 // literals are found from the word that holds the pc
	}
	switch {
	case w&0xfe400000 == 0xe8000000:
		a.multiple(bit(w, 20), armRegister(w, 16), w&0xffff, bit(w, 23), bit(w, 24), bit(w, 21))
	case w&0xfe400000 == 0xe8400000:
		a.dualOrExclusive(w)
	case w&0xfe000000 == 0xea000000:
		shift := uint8(w>>10&0x1c | w>>6&3)
		a.thumbData(w, effect{index: armRegister(w, 0), shift: shift, vague: w&0x30 != 0})
	case w&0xef000000 == 0xef000000: // NEON arithmetic
	case w&0xec000000 == 0xec000000:
		a.coprocessor(w)
	case w&0xf8008000 == 0xf0008000:
		a.thumbBranch(w)
	case w&0xfa000000 == 0xf0000000:
		a.thumbData(w, effect{index: None, offset: int64(int32(expandThumbImmediate(w)))})
	case w&0xfa000000 == 0xf2000000:
		a.plainImmediate(w)
	case w&0xff100000 == 0xf9000000:
		a.vectorElements(w)
	case w&0xfe000000 == 0xf8000000:
		a.thumbSingle(w)
	case w&0xff800000 == 0xfb800000 && armRegister(w, 12) != armPC: // long multiplications
		a.clobber(armRegister(w, 12))
		a.clobber(armRegister(w, 8))
	default:
		a.clobber(armRegister(w, 8))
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
func (a arm) thumbData(w uint32, e effect) {
	const or, orNot, add, subtract = 2, 3, 8, 13
	e.register, e.base = armRegister(w, 8), armRegister(w, 16)
	plain := e.index != None && e.shift == 0 && !e.vague
	switch opcode := field(w, 24, 21); {
	case e.register == armPC: // comparisons
		if opcode == subtract && e.base == armSP && plain {
			a.add(effect{action: probe, register: armSP, base: e.index, index: None})
		}
	case opcode == or && e.base == armPC && plain:
		a.set(e.register, e.index, 0)
	case opcode == or && e.base == armPC:
		e.base = None
		a.emit(e)
	case opcode == orNot && e.base == armPC && e.index == None:
		a.set(e.register, None, ^e.offset)
	case opcode == add:
		a.emit(e)
	case opcode == subtract:
		e.offset, e.subtracts = -e.offset, true
		a.emit(e)
	default:
		a.clobber(e.register)
	}
}

func (a arm) plainImmediate(w uint32) {
	rd, rn, n := armRegister(w, 8), armRegister(w, 16), int64(thumbImmediate12(w))
	switch field(w, 24, 20) {
	case 0: // addw
		a.set(rd, rn, n)
	case 10: // subw
		a.set(rd, rn, -n)
	case 4: // movw
		a.set(rd, None, int64(rn)<<12|n)
	case 12: // movt
		a.add(effect{action: insert, register: rd, base: rd, index: None, shift: 16, offset: int64(rn)<<12 | n})
	default:
		a.clobber(rd)
	}
}

func (a arm) dualOrExclusive(w uint32) {
	rt, rn := armRegister(w, 12), armRegister(w, 16)
	switch {
	case bit(w, 24) || bit(w, 21): // ldrd, strd
		e := effect{action: direction(bit(w, 20)), register: rt, base: rn, index: None, size: 4}
		e.offset = signedBy(bit(w, 23), w&0xff*4)
		a.transfer(e, armRegister(w, 8), bit(w, 24), bit(w, 21))
	case w&0xfff0ffe0 == 0xe8d0f000: // tbb, tbh
		if a.spoil(armPC); rn == armPC {
			a.tableEntry = 1 + uint8(w>>4&1)
		}
	case bit(w, 20): // ldrex
		a.exclusive(load, w, rt)
	case bit(w, 23):
		a.exclusive(store, w, armRegister(w, 0))
	default:
		a.exclusive(store, w, armRegister(w, 8))
	}
}

func (a arm) exclusive(action action, w uint32, result Register) {
	offset := int64(0)
	if !bit(w, 23) {
		offset = int64(w & 0xff * 4)
	}
	a.move(action, None, armRegister(w, 16), offset, 0)
	a.clobber(result)
}

func (a arm) thumbSingle(w uint32) {
	e := effect{action: direction(bit(w, 20)), register: armRegister(w, 12), base: armRegister(w, 16), index: None}
	e.size = 1 << field(w, 22, 21)
	before, writeBack := true, false
	switch {
	case e.register == armPC && e.size != 4: // pld
		return
	case bit(w, 23) || e.base == armPC:
		e.offset = signedBy(bit(w, 23), w&0xfff)
	case bit(w, 11):
		e.offset, before, writeBack = signedBy(bit(w, 9), w&0xff), bit(w, 10), bit(w, 8)
	default:
		e.index, e.shift = armRegister(w, 0), uint8(field(w, 5, 4))
	}
	a.transfer(e, None, before, writeBack)
}

func (a arm) thumbBranch(w uint32) {
	sign, j1, j2 := w>>26&1, w>>13&1, w>>11&1
	far := signExtend(sign<<23|(j1^sign^1)<<22|(j2^sign^1)<<21|field(w, 25, 16)<<11|w&0x7ff, 24) * 2
	switch {
	case w&0x5000 == 0x5000:
		a.branch(Calls, uint64(a.pc+far), true)
	case w&0x5001 == 0x4000:
		a.branch(Calls, uint64(a.pc&^3+far), false)
	case w&0x5000 == 0x1000:
		a.branch(Jumps, uint64(a.pc+far), true)
	case w&0x5000 == 0x4000, w&0xfff0f000 == 0xf7f0a000:
		a.Flow = Traps
	case field(w, 25, 23) != 7:
		near := signExtend(sign<<19|j2<<18|j1<<17|field(w, 21, 16)<<11|w&0x7ff, 20) * 2
		a.branch(Jumps, uint64(a.pc+near), true)
		a.condition = conditionOf(field(w, 25, 22))
	case w&0xffe00000 == 0xf3e00000: // mrs
		a.clobber(armRegister(w, 8))
	default:
		a.padding = w == 0xf3af8000
	}
}
