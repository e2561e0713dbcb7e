package cpu

import (
	"encoding/binary"
	"math/bits"
)

// The encodings of ARM and Thumb are those of the ARMv7-A Architecture Reference
// Manual, chapters A5 and A6.

const (
	armSP Register = 13
	armLR Register = 14
	armPC Register = 15
)

// arm builds an ARM or Thumb instruction.
type arm struct {
	*Instruction
	// pc is what the instruction sees when it reads the pc.
	pc int64
}

func armRegister(word uint32, low uint) Register { return Register(word >> low & 15) }

func conditionOf(code uint32) condition {
	if code >= 14 {
		return 0
	}
	return armCondition | condition(code)
}

// emit adds an effect, in which the pc is a constant when read and a jump when written.
func (a arm) emit(e effect) {
	if e.base == armPC {
		e.base, e.offset = None, e.offset+a.pc
	}
	if e.index == armPC {
		e.index, e.offset = None, e.offset+a.pc
	}
	a.add(e)
	if e.action != store && (e.register == armPC || Set(e.list).Has(armPC)) {
		a.Flow = Jumps
		if e.action == assign && e.base == armLR && e.index == None || e.action == load && (e.base == armSP || e.list != 0) {
			a.Flow = Returns
		}
	}
}

func (a arm) set(register, base Register, offset int64) {
	a.emit(effect{register: register, base: base, index: None, offset: offset})
}

func (a arm) spoil(register Register) {
	if a.clobber(register); register == armPC {
		a.Flow = Jumps
	}
}

func direction(loads bool) action {
	if loads {
		return load
	}
	return store
}

func signedBy(up bool, offset uint32) int64 {
	if up {
		return int64(offset)
	}
	return -int64(offset)
}

// transfer adds a load or store of e.register, and of second if that is not None.
// The offset and index apply before the access, or else only to the base after it.
func (a arm) transfer(e effect, second Register, before, writeBack bool) {
	first := e
	if !before {
		first.index, first.offset, first.vague = None, 0, false
	}
	other := first
	other.register, other.offset = second, first.offset+4
	if second != None && first.register == first.base {
		first, other = other, first
	}
	if a.emit(first); second != None {
		a.emit(other)
	}
	if writeBack && e.base != armPC {
		e.action, e.register = assign, e.base
		a.emit(e)
	}
}

// multiple adds an ldm or stm.
func (a arm) multiple(loads bool, base Register, list uint32, up, before, writeBack bool) {
	size := int64(4 * bits.OnesCount32(list))
	lowest, change := int64(0), size
	if !up {
		lowest, change = -size, -size
	}
	if up == before {
		lowest += 4
	}
	a.emit(effect{action: direction(loads), register: None, base: base, index: None, offset: lowest, list: uint16(list), size: 4})
	if writeBack && (!loads || !Set(list).Has(base)) {
		a.set(base, base, change)
	}
}

func decodeARM(in *Instruction, code []byte) bool {
	if len(code) < 4 {
		return false
	}
	w := binary.LittleEndian.Uint32(code)
	in.Size, in.condition = 4, conditionOf(w>>28)
	a := arm{in, int64(in.Address) + 8}
	if w&0x0fffffff == 0x01a0e00f && decodeLinkedJump(in, code[4:]) {
		return true
	}
	switch class := field(w, 27, 25); {
	case w>>28 == 15:
		a.unconditional(w)
	case class < 2:
		a.dataOrMiscellaneous(w)
	case class == 3 && bit(w, 4):
		a.media(w)
	case class < 4:
		a.wordOrByte(w)
	case class == 4:
		a.multiple(bit(w, 20), armRegister(w, 16), w&0xffff, bit(w, 23), bit(w, 24), bit(w, 21))
	case class == 5 && bit(w, 24):
		a.branch(Calls, uint64(a.pc+signExtend(w, 24)*4), false)
	case class == 5:
		a.branch(Jumps, uint64(a.pc+signExtend(w, 24)*4), false)
	case field(w, 27, 24) == 15:
		a.Flow = Syscall
	default:
		a.coprocessor(w)
	}
	return true
}

// decodeLinkedJump reads `mov lr, pc` and the jump after it as one call, which is
// how code for ARMv4 calls through a pointer.
func decodeLinkedJump(in *Instruction, code []byte) bool {
	jump := Instruction{Address: in.Address + 4}
	if !decodeARM(&jump, code[:min(len(code), 4)]) || jump.Flow != Jumps && jump.Flow != Returns {
		return false
	}
	*in = jump
	in.Address, in.Size, in.Flow = jump.Address-4, 8, Calls
	return true
}

func (a arm) unconditional(w uint32) {
	switch {
	case field(w, 27, 25) == 5:
		a.branch(Calls, uint64(a.pc+signExtend(w, 24)*4+int64(w>>23&2)), true)
	case w&0x0f100000 == 0x04000000:
		a.vectorElements(w)
	}
}

// vectorElements adds a NEON vld or vst.
func (a arm) vectorElements(w uint32) {
	a.move(direction(bit(w, 21)), None, armRegister(w, 16), 0, 0)
	if armRegister(w, 0) != armPC {
		a.clobber(armRegister(w, 16))
	}
}

func (a arm) dataOrMiscellaneous(w uint32) {
	rd, rn, rm := armRegister(w, 12), armRegister(w, 16), armRegister(w, 0)
	wide := int64(w>>4&0xf000 | w&0xfff)
	switch {
	case w&0x0ffffff0 == 0x012fff10: // bx
		a.set(armPC, rm, 0)
	case w&0x0ffffff0 == 0x012fff30: // blx
		a.set(armPC, rm, 0)
		a.Flow = Calls
	case w&0x0ff000f0 == 0x01200070: // bkpt
		a.Flow = Traps
	case w&0x0f0000f0 == 0x00000090: // multiplications
		if a.clobber(rn); bit(w, 23) {
			a.clobber(rd)
		}
	case w&0x0f0000f0 == 0x01000090: // swp, ldrex, strex
		a.move(direction(bit(w, 20)), None, rn, 0, 0)
		a.clobber(rd)
	case w&0x0e000090 == 0x00000090:
		a.halfOrDouble(w)
	case w&0x0ff00000 == 0x03000000: // movw
		a.set(rd, None, wide)
	case w&0x0ff00000 == 0x03400000: // movt
		a.add(effect{action: insert, register: rd, base: rd, index: None, shift: 16, offset: wide})
	case w&0x0fb00000 == 0x03200000: // hints, msr
		a.padding = w == 0xe320f000
	case w&0x0f900080 == 0x01000080: // multiplications of halves
		a.clobber(rn)
	case w&0x0f900000 == 0x01000000: // mrs, clz, saturating sums
		if rd != armPC {
			a.clobber(rd)
		}
	default:
		a.dataProcessing(w)
	}
}

func (a arm) dataProcessing(w uint32) {
	const subtract, add, compare, move, moveNot = 2, 4, 10, 13, 15
	e := effect{register: armRegister(w, 12), base: armRegister(w, 16), index: None}
	if bit(w, 25) {
		e.offset = int64(int32(bits.RotateLeft32(w&0xff, -2*int(field(w, 11, 8)))))
	} else {
		e.index, e.shift, e.vague = armRegister(w, 0), uint8(field(w, 11, 7)), w&0x70 != 0
	}
	switch opcode := field(w, 24, 21); {
	case opcode == compare && e.base == armSP && w&0x02000ff0 == 0:
		a.add(effect{action: probe, register: armSP, base: e.index, index: None})
	case opcode&12 == 8:
	case opcode == add:
		a.emit(e)
	case opcode == subtract:
		e.offset, e.subtracts = -e.offset, true
		a.emit(e)
	case opcode == move && w&0x02000ff0 == 0:
		a.set(e.register, e.index, 0)
		a.padding = w == 0xe1a00000
	case opcode == move:
		e.base = None
		a.emit(e)
	case opcode == moveNot && bit(w, 25):
		a.set(e.register, None, ^e.offset)
	default:
		a.spoil(e.register)
	}
}

func (a arm) wordOrByte(w uint32) {
	e := effect{action: direction(bit(w, 20)), register: armRegister(w, 12), base: armRegister(w, 16), index: None, size: 4}
	if bit(w, 22) {
		e.size = 1
	}
	if bit(w, 25) {
		e.index, e.shift, e.subtracts, e.vague = armRegister(w, 0), uint8(field(w, 11, 7)), !bit(w, 23), w&0x60 != 0
	} else {
		e.offset = signedBy(bit(w, 23), w&0xfff)
	}
	a.transfer(e, None, bit(w, 24), !bit(w, 24) || bit(w, 21))
}

func (a arm) halfOrDouble(w uint32) {
	e := effect{action: direction(bit(w, 20)), register: armRegister(w, 12), base: armRegister(w, 16), index: None, size: 2}
	second := None
	if !bit(w, 20) && bit(w, 6) {
		e.action, e.size, second = direction(!bit(w, 5)), 4, e.register|1
	}
	if bit(w, 22) {
		e.offset = signedBy(bit(w, 23), w>>4&0xf0|w&15)
	} else {
		e.index, e.subtracts = armRegister(w, 0), !bit(w, 23)
	}
	a.transfer(e, second, bit(w, 24), !bit(w, 24) || bit(w, 21))
}

func (a arm) media(w uint32) {
	switch {
	case w&0x0ff000f0 == 0x07f000f0: // udf
		a.Flow = Traps
	case field(w, 24, 23) == 2, field(w, 24, 20) == 0x18: // multiplications, divisions, usad8
		a.clobber(armRegister(w, 16))
	default:
		a.clobber(armRegister(w, 12))
	}
}

// coprocessor adds a floating-point instruction, which is the same in Thumb-2.
func (a arm) coprocessor(w uint32) {
	rt, rn := armRegister(w, 12), armRegister(w, 16)
	switch {
	case w&0x0ff00000 == 0x0c500000: // to two registers
		a.clobber(rt)
		a.clobber(rn)
	case w&0x0ff00000 == 0x0c400000:
	case field(w, 27, 25) == 6: // vldr, vstr, vpush, vpop
		e := effect{action: direction(bit(w, 20)), register: None, base: rn, index: None, size: 4 << (w >> 8 & 1)}
		e.offset = signedBy(bit(w, 23), w&0xff*4)
		a.transfer(e, None, bit(w, 24), bit(w, 21))
	case w&0x0f100010 == 0x0e100010 && rt != armPC: // to one register
		a.clobber(rt)
	}
}
