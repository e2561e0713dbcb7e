package cpu

import "encoding/binary"

// isWideThumb reports whether a halfword starts a 32-bit instruction.
func isWideThumb(h uint32) bool { return h >= 0xe800 }

// advanceIT returns the state of an IT block after one of its instructions.
func advanceIT(state uint8) uint8 {
	if state&7 == 0 {
		return 0
	}
	return state&0xe0 | state<<1&0x1f
}

func decodeThumb(in *Instruction, code []byte, itState uint8) bool {
	if len(code) < 2 {
		return false
	}
	if itState != 0 {
		in.condition = conditionOf(uint32(itState >> 4))
	}
	h := uint32(binary.LittleEndian.Uint16(code))
	a := arm{in, int64(in.Address) + 4}
	if !isWideThumb(h) {
		in.Size = 2
		a.thumb(h)
		return true
	}
	if len(code) < 4 {
		return false
	}
	in.Size = 4
	a.thumb2(h<<16 | uint32(binary.LittleEndian.Uint16(code[2:])))
	return true
}

func lowRegister(h uint32, low uint) Register { return Register(h >> low & 7) }

func (a arm) thumb(h uint32) {
	rd, rn, upper := lowRegister(h, 0), lowRegister(h, 3), lowRegister(h, 8)
	byte8, five, loads := int64(h&0xff), int64(field(h, 10, 6)), bit(h, 11)
	switch h >> 11 {
	case 0: // lsl
		if five == 0 {
			a.set(rd, rn, 0)
		} else {
			a.emit(effect{register: rd, base: None, index: rn, shift: uint8(five)})
		}
	case 1, 2:
		a.clobber(rd)
	case 3: // add, sub
		if bit(h, 10) {
			a.set(rd, rn, signedBy(!bit(h, 9), field(h, 8, 6)))
		} else {
			a.emit(effect{register: rd, base: rn, index: lowRegister(h, 6), subtracts: bit(h, 9)})
		}
	case 4:
		a.set(upper, None, byte8)
	case 6, 7:
		a.set(upper, upper, signedBy(!loads, h&0xff))
	case 8:
		a.thumbRegisters(h)
	case 9:
		a.move(load, upper, None, a.pc&^3+byte8*4, 4)
	case 10, 11:
		form := field(h, 11, 9)
		size := [8]uint8{4, 2, 1, 1, 4, 2, 1, 2}[form]
		a.emit(effect{action: direction(form > 2), register: rd, base: rn, index: lowRegister(h, 6), size: size})
	case 12, 13:
		a.move(direction(loads), rd, rn, five*4, 4)
	case 14, 15:
		a.move(direction(loads), rd, rn, five, 1)
	case 16, 17:
		a.move(direction(loads), rd, rn, five*2, 2)
	case 18, 19:
		a.move(direction(loads), upper, armSP, byte8*4, 4)
	case 20:
		a.set(upper, None, a.pc&^3+byte8*4)
	case 21:
		a.set(upper, armSP, byte8*4)
	case 22, 23:
		a.thumbMiscellaneous(h)
	case 24, 25:
		a.multiple(loads, upper, h&0xff, true, false, true)
	case 26, 27:
		a.thumbConditional(h)
	case 28:
		a.branch(Jumps, uint64(a.pc+signExtend(h, 11)*2), true)
	}
}

func (a arm) thumbRegisters(h uint32) {
	rd, rm := lowRegister(h, 0)|Register(h>>4&8), armRegister(h, 3)
	switch opcode := field(h, 9, 6); {
	case !bit(h, 10) && opcode == 9: // neg
		a.emit(effect{register: lowRegister(h, 0), base: None, index: lowRegister(h, 3), subtracts: true})
	case !bit(h, 10):
		if opcode != 8 && opcode != 10 && opcode != 11 {
			a.clobber(lowRegister(h, 0))
		}
	case opcode>>2 == 0:
		a.emit(effect{register: rd, base: rd, index: rm})
	case opcode>>2 == 1:
		if rd == armSP {
			a.add(effect{action: probe, register: armSP, base: rm, index: None})
		}
	case opcode>>2 == 2:
		a.set(rd, rm, 0)
		a.padding = h == 0x46c0
	case h == 0x4778: // bx pc, with which a veneer enters ARM state
		a.branch(Jumps, uint64(a.pc&^3), false)
	default:
		if a.set(armPC, rm, 0); bit(h, 7) {
			a.Flow = Calls
		}
	}
}

func (a arm) thumbMiscellaneous(h uint32) {
	switch field(h, 11, 8) {
	case 0:
		a.set(armSP, armSP, signedBy(!bit(h, 7), h&0x7f*4))
	case 1, 3, 9, 11: // cbz, cbnz
		a.branch(Jumps, uint64(a.pc)+uint64(h>>3&0x40|h>>2&0x3e), true)
		a.condition = someCondition
	case 2, 10:
		a.clobber(lowRegister(h, 0))
	case 4, 5:
		a.multiple(false, armSP, h&0xff|h&0x100<<6, false, true, true)
	case 12, 13:
		a.multiple(true, armSP, h&0xff|h&0x100<<7, true, false, true)
	case 14:
		a.Flow = Traps
	case 15:
		if a.padding = h == 0xbf00; h&15 != 0 {
			a.itState = uint8(h)
		}
	}
}

func (a arm) thumbConditional(h uint32) {
	switch code := field(h, 11, 8); code {
	case 14:
		a.Flow = Traps
	case 15:
		a.Flow = Syscall
	default:
		a.branch(Jumps, uint64(a.pc+signExtend(h, 8)*2), true)
		a.condition = conditionOf(code)
	}
}
