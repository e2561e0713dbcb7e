package arm64

import (
	"encoding/binary"
	"math/bits"

	"github.com/backtrail/backtrail/internal/cpu"
)

// decoder builds an instruction from its word.
type decoder struct {
	*cpu.Instruction
	w uint32
}

// orSP returns a register field in which 31 is the stack pointer.
func (a decoder) orSP(low uint) cpu.Register { return cpu.Register(a.w >> low & 31) }

// orZero returns a register field in which 31 is zero.
func (a decoder) orZero(low uint) cpu.Register {
	if r := a.orSP(low); r != sp {
		return r
	}
	return none
}

func decode(code []byte, address uint64, _ cpu.Block) cpu.Instruction {
	in := cpu.Instruction{Address: address}
	if len(code) < 4 {
		return in
	}
	w := binary.LittleEndian.Uint32(code)
	in.Size = 4
	switch a := (decoder{&in, w}); {
	case w>>16 == 0: // udf
		a.Flow, a.Padding = cpu.Traps, w == 0
	case cpu.Field(w, 28, 26) == 4:
		a.immediate()
	case cpu.Field(w, 28, 26) == 5:
		a.control()
	case w&0x0a000000 == 0x08000000:
		a.loadOrStore()
	case cpu.Field(w, 27, 25) == 5:
		a.registers()
	case w&0x5f20fc00 == 0x1e200000 && 1<<cpu.Field(w, 18, 16)&0b01110011 != 0, w&0xbfe0ec00 == 0x0e002c00: // from a vector register
		a.Clobber(a.orZero(0))
	case w&0xffa0f800 == 0x04205000: // addvl and addpl, by the length of an SVE vector
		a.Clobber(a.orSP(0))
	}
	return in
}

func (a decoder) immediate() {
	w := a.w
	switch class := cpu.Field(w, 25, 23); {
	case class < 2 && cpu.Bit(w, 31): // adrp
		a.Assign(a.orZero(0), none, int64(a.Address&^0xfff)+cpu.SignExtend(w>>3&0x1ffffc|w>>29&3, 21)<<12)
	case class < 2: // adr
		a.Assign(a.orZero(0), none, int64(a.Address)+cpu.SignExtend(w>>3&0x1ffffc|w>>29&3, 21))
	case class == 2:
		to := a.orSP(0)
		if cpu.Bit(w, 29) {
			to = a.orZero(0)
		}
		if cpu.Bit(w, 31) {
			a.Assign(to, a.orSP(5), cpu.Signed(!cpu.Bit(w, 30), cpu.Field(w, 21, 10)<<(12*(w>>22&1))))
		} else {
			a.Clobber(to)
		}
	case class == 4 && w&0x600003e0 == 0x200003e0:
		a.Assign(a.orSP(0), none, a.bitmask())
	case class == 4 && cpu.Field(w, 30, 29) != 3:
		a.Clobber(a.orSP(0))
	case class == 5:
		a.moveWide()
	default:
		a.Clobber(a.orZero(0))
	}
}

// bitmask returns the constant of a logical instruction.
func (a decoder) bitmask() int64 {
	ones, rotation := cpu.Field(a.w, 15, 10), cpu.Field(a.w, 21, 16)
	size := uint32(1) << max(bits.Len32(a.w>>16&0x40|^ones&0x3f)-1, 1)
	pattern := uint64(1)<<(ones&(size-1)+1) - 1
	for ; size < 64; size *= 2 {
		pattern |= pattern << size
	}
	if pattern = bits.RotateLeft64(pattern, -int(rotation)); !cpu.Bit(a.w, 31) {
		pattern &= 1<<32 - 1
	}
	return int64(pattern)
}

func (a decoder) moveWide() {
	rd, n, shift := a.orZero(0), int64(cpu.Field(a.w, 20, 5)), uint8(16*cpu.Field(a.w, 22, 21))
	switch cpu.Field(a.w, 31, 29) {
	case 2, 6:
		a.Assign(rd, none, n<<shift)
	case 4:
		a.Assign(rd, none, ^(n << shift))
	case 3, 7:
		a.Add(cpu.Effect{Action: cpu.Insert, Register: rd, Base: rd, Index: none, Shift: shift, Offset: n})
	default:
		a.Clobber(rd)
	}
}

func (a decoder) control() {
	w := a.w
	relative := func(flow cpu.Flow, offset int64, when cpu.Condition) {
		a.Branch(flow, a.Address+uint64(offset*4), cpu.Standard)
		a.Condition = when
	}
	switch {
	case w>>26 == 0x05:
		relative(cpu.Jumps, cpu.SignExtend(w, 26), 0)
	case w>>26 == 0x25:
		relative(cpu.Calls, cpu.SignExtend(w, 26), 0)
	case w>>24 == 0x54, cpu.Field(w, 30, 25) == 0x1a:
		relative(cpu.Jumps, cpu.SignExtend(w>>5, 19), cpu.Sometimes)
	case cpu.Field(w, 30, 25) == 0x1b:
		relative(cpu.Jumps, cpu.SignExtend(w>>5, 14), cpu.Sometimes)
	case w&0xffe0001f == 0xd4000001:
		a.Flow = cpu.Syscall
	case w>>24 == 0xd4:
		a.Flow = cpu.Traps
	case w&0xfffffbff == 0xd65f0bff: // retaa, retab
		a.Flow = cpu.Returns
		a.Assign(pc, lr, 0)
	case w>>25 == 0x6b:
		a.Flow = [4]cpu.Flow{cpu.Jumps, cpu.Calls, cpu.Returns, cpu.Traps}[cpu.Field(w, 22, 21)]
		a.Assign(pc, a.orZero(5), 0)
	case w&0xffffffe0 == 0xd50b7420: // dc zva, with which memset clears memory
		a.Move(cpu.Store, none, a.orZero(0), 0, 0)
	case cpu.Bit(w, 21): // mrs
		a.Clobber(a.orZero(0))
	default:
		// Hints that sign or authenticate the link register leave its address bits alone.
		a.Padding, a.Landing = w == 0xd503201f, w&^0xc0 == 0xd503241f
	}
}

func (a decoder) registers() {
	w := a.w
	e := cpu.Effect{Register: a.orZero(0), Base: a.orZero(5), Index: a.orZero(16), Subtracts: cpu.Bit(w, 30)}
	switch {
	case w&0xffe0ffe0 == 0xaa0003e0: // mov
		a.Assign(e.Register, e.Index, 0)
	case w&0x9fe00000 == 0x8b000000: // add and sub, shifted left
		e.Shift = uint8(cpu.Field(w, 15, 10))
		a.Add(e)
	case w&0xffe0ffff == 0xeb2063ff:
		a.Add(cpu.Effect{Action: cpu.Probe, Register: sp, Base: e.Index, Index: none})
	case w&0xbfe00000 == 0x8b200000: // add and sub, extended
		e.Register, e.Base, e.Shift, e.Partial = a.orSP(0), a.orSP(5), uint8(cpu.Field(w, 12, 10)), cpu.Field(w, 14, 13) != 3
		a.Add(e)
	case w&0x1fe00000 == 0x1a400000, w&0xffff8000 == 0xdac10000: // ccmp; pointer authentication
	default:
		a.Clobber(e.Register)
	}
}

func (a decoder) loadOrStore() {
	w := a.w
	e := cpu.Effect{Action: cpu.Direction(cpu.Bit(w, 22)), Register: a.orZero(0), Base: a.orSP(5), Index: none}
	if cpu.Bit(w, 26) {
		e.Register = none
	}
	switch cpu.Field(w, 29, 28) {
	case 0: // exclusive and ordered accesses; vector structures
		if a.Move(e.Action, none, e.Base, 0, 0); cpu.Bit(w, 26) && cpu.Bit(w, 23) {
			a.Clobber(e.Base)
		} else if !cpu.Bit(w, 26) {
			a.Clobber(a.orZero(16))
		}
		if e.Action == cpu.Load {
			a.Clobber(e.Register)
		}
	case 1: // literals, and the memory copies of Armv8.8
		if !cpu.Bit(w, 24) && w>>30 != 3 {
			a.Move(cpu.Load, e.Register, none, int64(a.Address)+cpu.SignExtend(w>>5, 19)*4, 4<<(w>>30&1))
		}
	case 2:
		a.pair(e)
	case 3:
		a.single(e)
	}
}

func (a decoder) pair(e cpu.Effect) {
	second := a.orZero(10)
	if e.Size = 4 << (a.w >> 31); cpu.Bit(a.w, 26) {
		e.Size, second = 4<<(a.w>>30), none
	}
	offset, mode := cpu.SignExtend(a.w>>15, 7)*int64(e.Size), cpu.Field(a.w, 24, 23)
	if mode != 1 {
		e.Offset = offset
	}
	other := e
	other.Register, other.Offset = second, e.Offset+int64(e.Size)
	if e.Register == e.Base {
		e, other = other, e
	}
	a.Add(e)
	if a.Add(other); mode&1 != 0 {
		a.Assign(e.Base, e.Base, offset)
	}
}

func (a decoder) single(e cpu.Effect) {
	w := a.w
	scale := uint8(w >> 30)
	switch {
	case cpu.Bit(w, 26) && cpu.Bit(w, 23):
		scale = 4
	case !cpu.Bit(w, 24) && cpu.Bit(w, 21) && cpu.Field(w, 11, 10) == 0: // atomic operations
		a.Move(cpu.Store, none, e.Base, 0, 1<<scale)
		a.Clobber(e.Register)
		return
	case cpu.Bit(w, 23) && scale == 3: // prfm
		return
	case cpu.Bit(w, 23):
		e.Action = cpu.Load
	}
	e.Size = 1 << scale
	offset, mode := cpu.SignExtend(w>>12, 9), cpu.Field(w, 11, 10)
	switch {
	case cpu.Bit(w, 24):
		e.Offset, mode = int64(cpu.Field(w, 21, 10))<<scale, 0
	case cpu.Bit(w, 21):
		e.Index, e.Shift, e.Partial, mode = a.orZero(16), scale*uint8(w>>12&1), !cpu.Bit(w, 13), 0
	case mode != 1:
		e.Offset = offset
	}
	if a.Add(e); mode&1 != 0 {
		a.Assign(e.Base, e.Base, offset)
	}
}
