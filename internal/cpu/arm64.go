package cpu

import (
	"encoding/binary"
	"math/bits"
)

// The encoding is that of the Arm Architecture Reference Manual for A-profile, chapter C4.

const (
	arm64LR Register = 30
	arm64SP Register = 31
	arm64PC Register = 32
)

// arm64 builds an AArch64 instruction.
type arm64 struct {
	*Instruction
	w uint32
}

// orSP returns a register field in which 31 is the stack pointer.
func (a arm64) orSP(low uint) Register { return Register(a.w >> low & 31) }

// orZero returns a register field in which 31 is zero.
func (a arm64) orZero(low uint) Register {
	if r := a.orSP(low); r != arm64SP {
		return r
	}
	return None
}

func decodeARM64(in *Instruction, code []byte) bool {
	if len(code) < 4 {
		return false
	}
	w := binary.LittleEndian.Uint32(code)
	in.Size = 4
	switch a := (arm64{in, w}); {
	case w>>16 == 0: // udf
		a.Flow, a.padding = Traps, w == 0
	case field(w, 28, 26) == 4:
		a.immediate()
	case field(w, 28, 26) == 5:
		a.control()
	case w&0x0a000000 == 0x08000000:
		a.loadOrStore()
	case field(w, 27, 25) == 5:
		a.registers()
	case w&0x5f20fc00 == 0x1e200000 && 1<<field(w, 18, 16)&0b01110011 != 0, w&0xbfe0ec00 == 0x0e002c00: // from a vector register
		a.clobber(a.orZero(0))
	case w&0xffa0f800 == 0x04205000: // addvl and addpl, by the length of an SVE vector
		a.clobber(a.orSP(0))
	}
	return true
}

func (a arm64) immediate() {
	w := a.w
	switch class := field(w, 25, 23); {
	case class < 2 && bit(w, 31): // adrp
		a.assign(a.orZero(0), None, int64(a.Address&^0xfff)+signExtend(w>>3&0x1ffffc|w>>29&3, 21)<<12)
	case class < 2: // adr
		a.assign(a.orZero(0), None, int64(a.Address)+signExtend(w>>3&0x1ffffc|w>>29&3, 21))
	case class == 2:
		to := a.orSP(0)
		if bit(w, 29) {
			to = a.orZero(0)
		}
		if bit(w, 31) {
			a.assign(to, a.orSP(5), signedBy(!bit(w, 30), field(w, 21, 10)<<(12*(w>>22&1))))
		} else {
			a.clobber(to)
		}
	case class == 4 && w&0x600003e0 == 0x200003e0:
		a.assign(a.orSP(0), None, a.bitmask())
	case class == 4 && field(w, 30, 29) != 3:
		a.clobber(a.orSP(0))
	case class == 5:
		a.moveWide()
	default:
		a.clobber(a.orZero(0))
	}
}

// bitmask returns the constant of a logical instruction.
func (a arm64) bitmask() int64 {
	ones, rotation := field(a.w, 15, 10), field(a.w, 21, 16)
	size := uint32(1) << max(bits.Len32(a.w>>16&0x40|^ones&0x3f)-1, 1)
	pattern := uint64(1)<<(ones&(size-1)+1) - 1
	for ; size < 64; size *= 2 {
		pattern |= pattern << size
	}
	if pattern = bits.RotateLeft64(pattern, -int(rotation)); !bit(a.w, 31) {
		pattern &= 1<<32 - 1
	}
	return int64(pattern)
}

func (a arm64) moveWide() {
	rd, n, shift := a.orZero(0), int64(field(a.w, 20, 5)), uint8(16*field(a.w, 22, 21))
	switch field(a.w, 31, 29) {
	case 2, 6:
		a.assign(rd, None, n<<shift)
	case 4:
		a.assign(rd, None, ^(n << shift))
	case 3, 7:
		a.add(effect{action: insert, register: rd, base: rd, index: None, shift: shift, offset: n})
	default:
		a.clobber(rd)
	}
}

func (a arm64) control() {
	w := a.w
	relative := func(flow Flow, offset int64, when condition) {
		a.branch(flow, a.Address+uint64(offset*4), false)
		a.condition = when
	}
	switch {
	case w>>26 == 0x05:
		relative(Jumps, signExtend(w, 26), 0)
	case w>>26 == 0x25:
		relative(Calls, signExtend(w, 26), 0)
	case w>>24 == 0x54, field(w, 30, 25) == 0x1a:
		relative(Jumps, signExtend(w>>5, 19), someCondition)
	case field(w, 30, 25) == 0x1b:
		relative(Jumps, signExtend(w>>5, 14), someCondition)
	case w&0xffe0001f == 0xd4000001:
		a.Flow = Syscall
	case w>>24 == 0xd4:
		a.Flow = Traps
	case w&0xfffffbff == 0xd65f0bff: // retaa, retab
		a.Flow = Returns
		a.assign(arm64PC, arm64LR, 0)
	case w>>25 == 0x6b:
		a.Flow = [4]Flow{Jumps, Calls, Returns, Traps}[field(w, 22, 21)]
		a.assign(arm64PC, a.orZero(5), 0)
	case w&0xffffffe0 == 0xd50b7420: // dc zva, with which memset clears memory
		a.move(store, None, a.orZero(0), 0, 0)
	case bit(w, 21): // mrs
		a.clobber(a.orZero(0))
	default:
		// Hints that sign or authenticate the link register leave its address bits alone.
		a.padding = w == 0xd503201f
	}
}

func (a arm64) registers() {
	w := a.w
	e := effect{register: a.orZero(0), base: a.orZero(5), index: a.orZero(16), subtracts: bit(w, 30)}
	switch {
	case w&0xffe0ffe0 == 0xaa0003e0: // mov
		a.assign(e.register, e.index, 0)
	case w&0x9fe00000 == 0x8b000000: // add and sub, shifted left
		e.shift = uint8(field(w, 15, 10))
		a.add(e)
	case w&0xffe0ffff == 0xeb2063ff:
		a.add(effect{action: probe, register: arm64SP, base: e.index, index: None})
	case w&0xbfe00000 == 0x8b200000: // add and sub, extended
		e.register, e.base, e.shift, e.vague = a.orSP(0), a.orSP(5), uint8(field(w, 12, 10)), field(w, 14, 13) != 3
		a.add(e)
	case w&0x1fe00000 == 0x1a400000, w&0xffff8000 == 0xdac10000: // ccmp; pointer authentication
	default:
		a.clobber(e.register)
	}
}

func (a arm64) loadOrStore() {
	w := a.w
	e := effect{action: direction(bit(w, 22)), register: a.orZero(0), base: a.orSP(5), index: None}
	if bit(w, 26) {
		e.register = None
	}
	switch field(w, 29, 28) {
	case 0: // exclusive and ordered accesses; vector structures
		if a.move(e.action, None, e.base, 0, 0); bit(w, 26) && bit(w, 23) {
			a.clobber(e.base)
		} else if !bit(w, 26) {
			a.clobber(a.orZero(16))
		}
		if e.action == load {
			a.clobber(e.register)
		}
	case 1: // literals, and the memory copies of Armv8.8
		if !bit(w, 24) && w>>30 != 3 {
			a.move(load, e.register, None, int64(a.Address)+signExtend(w>>5, 19)*4, 4<<(w>>30&1))
		}
	case 2:
		a.pair(e)
	case 3:
		a.single(e)
	}
}

func (a arm64) pair(e effect) {
	second := a.orZero(10)
	if e.size = 4 << (a.w >> 31); bit(a.w, 26) {
		e.size, second = 4<<(a.w>>30), None
	}
	offset, mode := signExtend(a.w>>15, 7)*int64(e.size), field(a.w, 24, 23)
	if mode != 1 {
		e.offset = offset
	}
	other := e
	other.register, other.offset = second, e.offset+int64(e.size)
	if e.register == e.base {
		e, other = other, e
	}
	a.add(e)
	if a.add(other); mode&1 != 0 {
		a.assign(e.base, e.base, offset)
	}
}

func (a arm64) single(e effect) {
	w := a.w
	scale := uint8(w >> 30)
	switch {
	case bit(w, 26) && bit(w, 23):
		scale = 4
	case !bit(w, 24) && bit(w, 21) && field(w, 11, 10) == 0: // atomic operations
		a.move(store, None, e.base, 0, 1<<scale)
		a.clobber(e.register)
		return
	case bit(w, 23) && scale == 3: // prfm
		return
	case bit(w, 23):
		e.action = load
	}
	e.size = 1 << scale
	offset, mode := signExtend(w>>12, 9), field(w, 11, 10)
	switch {
	case bit(w, 24):
		e.offset, mode = int64(field(w, 21, 10))<<scale, 0
	case bit(w, 21):
		e.index, e.shift, e.vague, mode = a.orZero(16), scale*uint8(w>>12&1), !bit(w, 13), 0
	case mode != 1:
		e.offset = offset
	}
	if a.add(e); mode&1 != 0 {
		a.assign(e.base, e.base, offset)
	}
}
