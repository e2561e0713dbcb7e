package arm

import (
	"encoding/binary"
	"math/bits"

	"github.com/backtrail/backtrail/internal/cpu"
)

// decoder builds an ARM or Thumb instruction.
type decoder struct {
	*cpu.Instruction
	// here is what the instruction sees when it reads the pc.
	here int64
}

func registerAt(word uint32, low uint) cpu.Register { return cpu.Register(word >> low & 15) }

func conditionOf(code uint32) cpu.Condition {
	if code >= 14 {
		return cpu.Always
	}
	return cpu.OnFlags | cpu.Condition(code)
}

// emit adds an effect, in which the pc is a constant when read and a jump when written.
func (a decoder) emit(e cpu.Effect) {
	if e.Base == pc {
		e.Base, e.Offset = none, e.Offset+a.here
	}
	if e.Index == pc {
		e.Index, e.Offset = none, e.Offset+a.here
	}
	a.Add(e)
	if e.Action != cpu.Store && e.Moves(pc) {
		a.Flow = cpu.Jumps
		if e.Action == cpu.Assign && e.Base == lr && e.Index == none || e.Action == cpu.Load && (e.Base == sp || e.List != 0) {
			a.Flow = cpu.Returns
		}
	}
}

func (a decoder) set(register, base cpu.Register, offset int64) {
	a.emit(cpu.Effect{Register: register, Base: base, Index: none, Offset: offset})
}

func (a decoder) spoil(register cpu.Register) {
	if a.Clobber(register); register == pc {
		a.Flow = cpu.Jumps
	}
}

func (a decoder) branch(flow cpu.Flow, target uint64, mode cpu.Mode) {
	a.Branch(flow, uint64(uint32(target)), mode)
}

// transfer adds a load or store of e.register, and of second if that is not None.
// The offset and index apply before the access, or else only to the base after it.
func (a decoder) transfer(e cpu.Effect, second cpu.Register, before, writeBack bool) {
	first := e
	if !before {
		first.Index, first.Offset, first.Partial = none, 0, false
	}
	other := first
	other.Register, other.Offset = second, first.Offset+4
	if second != none && first.Register == first.Base {
		first, other = other, first
	}
	if a.emit(first); second != none {
		a.emit(other)
	}
	if writeBack && e.Base != pc {
		e.Action, e.Register = cpu.Assign, e.Base
		a.emit(e)
	}
}

// multiple adds an ldm or stm.
func (a decoder) multiple(loads bool, base cpu.Register, list uint32, up, before, writeBack bool) {
	size := int64(4 * bits.OnesCount32(list))
	lowest, change := int64(0), size
	if !up {
		lowest, change = -size, -size
	}
	if up == before {
		lowest += 4
	}
	a.emit(cpu.Effect{Action: cpu.Direction(loads), Register: none, Base: base, Index: none, Offset: lowest, List: uint16(list), Size: 4})
	if writeBack && (!loads || !cpu.Set(list).Has(base)) {
		a.set(base, base, change)
	}
}

func decodeARM(code []byte, address uint64, _ cpu.Block) cpu.Instruction {
	in := cpu.Instruction{Address: address}
	if len(code) < 4 {
		return in
	}
	w := binary.LittleEndian.Uint32(code)
	in.Size, in.Condition = 4, conditionOf(w>>28)
	a := decoder{&in, int64(address) + 8}
	if w&0x0fffffff == 0x01a0e00f && decodeLinkedJump(&in, code[4:]) {
		return in
	}
	switch class := cpu.Field(w, 27, 25); {
	case w>>28 == 15:
		a.unconditional(w)
	case class < 2:
		a.dataOrMiscellaneous(w)
	case class == 3 && cpu.Bit(w, 4):
		a.media(w)
	case class < 4:
		a.wordOrByte(w)
	case class == 4:
		a.multiple(cpu.Bit(w, 20), registerAt(w, 16), w&0xffff, cpu.Bit(w, 23), cpu.Bit(w, 24), cpu.Bit(w, 21))
	case class == 5 && cpu.Bit(w, 24):
		a.branch(cpu.Calls, uint64(a.here+cpu.SignExtend(w, 24)*4), cpu.Standard)
	case class == 5:
		a.branch(cpu.Jumps, uint64(a.here+cpu.SignExtend(w, 24)*4), cpu.Standard)
	case cpu.Field(w, 27, 24) == 15:
		a.Flow = cpu.Syscall
	default:
		a.coprocessor(w)
	}
	return in
}

// decodeLinkedJump reads `mov lr, pc` and the jump after it as one call, which is
// how code for ARMv4 calls through a pointer.
func decodeLinkedJump(in *cpu.Instruction, code []byte) bool {
	jump := decodeARM(code[:min(len(code), 4)], in.Address+4, 0)
	if jump.Flow != cpu.Jumps && jump.Flow != cpu.Returns {
		return false
	}
	*in = jump
	in.Address, in.Size, in.Flow = jump.Address-4, 8, cpu.Calls
	return true
}

func (a decoder) unconditional(w uint32) {
	switch {
	case cpu.Field(w, 27, 25) == 5:
		a.branch(cpu.Calls, uint64(a.here+cpu.SignExtend(w, 24)*4+int64(w>>23&2)), cpu.Compact)
	case w&0x0f100000 == 0x04000000:
		a.vectorElements(w)
	}
}

// vectorElements adds a NEON vld or vst.
func (a decoder) vectorElements(w uint32) {
	a.Move(cpu.Direction(cpu.Bit(w, 21)), none, registerAt(w, 16), 0, 0)
	if registerAt(w, 0) != pc {
		a.Clobber(registerAt(w, 16))
	}
}

func (a decoder) dataOrMiscellaneous(w uint32) {
	rd, rn, rm := registerAt(w, 12), registerAt(w, 16), registerAt(w, 0)
	wide := int64(w>>4&0xf000 | w&0xfff)
	switch {
	case w&0x0ffffff0 == 0x012fff10: // bx
		a.set(pc, rm, 0)
	case w&0x0ffffff0 == 0x012fff30: // blx
		a.set(pc, rm, 0)
		a.Flow = cpu.Calls
	case w&0x0ff000f0 == 0x01200070: // bkpt
		a.Flow = cpu.Traps
	case w&0x0f0000f0 == 0x00000090: // multiplications
		if a.Clobber(rn); cpu.Bit(w, 23) {
			a.Clobber(rd)
		}
	case w&0x0f0000f0 == 0x01000090: // swp, ldrex, strex
		a.Move(cpu.Direction(cpu.Bit(w, 20)), none, rn, 0, 0)
		a.Clobber(rd)
	case w&0x0e000090 == 0x00000090:
		a.halfOrDouble(w)
	case w&0x0ff00000 == 0x03000000: // movw
		a.set(rd, none, wide)
	case w&0x0ff00000 == 0x03400000: // movt
		a.Add(cpu.Effect{Action: cpu.Insert, Register: rd, Base: rd, Index: none, Shift: 16, Offset: wide})
	case w&0x0fb00000 == 0x03200000: // hints, msr
		a.Padding = w == 0xe320f000
	case w&0x0f900080 == 0x01000080: // multiplications of halves
		a.Clobber(rn)
	case w&0x0f900000 == 0x01000000: // mrs, clz, saturating sums
		if rd != pc {
			a.Clobber(rd)
		}
	default:
		a.dataProcessing(w)
	}
}

func (a decoder) dataProcessing(w uint32) {
	const subtract, add, compare, move, moveNot = 2, 4, 10, 13, 15
	e := cpu.Effect{Register: registerAt(w, 12), Base: registerAt(w, 16), Index: none}
	if cpu.Bit(w, 25) {
		e.Offset = int64(int32(bits.RotateLeft32(w&0xff, -2*int(cpu.Field(w, 11, 8)))))
	} else {
		e.Index, e.Shift, e.Partial = registerAt(w, 0), uint8(cpu.Field(w, 11, 7)), w&0x70 != 0
	}
	switch opcode := cpu.Field(w, 24, 21); {
	case opcode == compare && e.Base == sp && w&0x02000ff0 == 0:
		a.Add(cpu.Effect{Action: cpu.Probe, Register: sp, Base: e.Index, Index: none})
	case opcode&12 == 8:
	case opcode == add:
		a.emit(e)
	case opcode == subtract:
		e.Offset, e.Subtracts = -e.Offset, true
		a.emit(e)
	case opcode == move && w&0x02000ff0 == 0:
		a.set(e.Register, e.Index, 0)
		a.Padding = w == 0xe1a00000
	case opcode == move:
		e.Base = none
		a.emit(e)
	case opcode == moveNot && cpu.Bit(w, 25):
		a.set(e.Register, none, ^e.Offset)
	default:
		a.spoil(e.Register)
	}
}

func (a decoder) wordOrByte(w uint32) {
	e := cpu.Effect{Action: cpu.Direction(cpu.Bit(w, 20)), Register: registerAt(w, 12), Base: registerAt(w, 16), Index: none, Size: 4}
	if cpu.Bit(w, 22) {
		e.Size = 1
	}
	if cpu.Bit(w, 25) {
		e.Index, e.Shift, e.Subtracts, e.Partial = registerAt(w, 0), uint8(cpu.Field(w, 11, 7)), !cpu.Bit(w, 23), w&0x60 != 0
	} else {
		e.Offset = cpu.Signed(cpu.Bit(w, 23), w&0xfff)
	}
	a.transfer(e, none, cpu.Bit(w, 24), !cpu.Bit(w, 24) || cpu.Bit(w, 21))
}

func (a decoder) halfOrDouble(w uint32) {
	e := cpu.Effect{Action: cpu.Direction(cpu.Bit(w, 20)), Register: registerAt(w, 12), Base: registerAt(w, 16), Index: none, Size: 2}
	second := none
	if !cpu.Bit(w, 20) && cpu.Bit(w, 6) {
		e.Action, e.Size, second = cpu.Direction(!cpu.Bit(w, 5)), 4, e.Register|1
	}
	if cpu.Bit(w, 22) {
		e.Offset = cpu.Signed(cpu.Bit(w, 23), w>>4&0xf0|w&15)
	} else {
		e.Index, e.Subtracts = registerAt(w, 0), !cpu.Bit(w, 23)
	}
	a.transfer(e, second, cpu.Bit(w, 24), !cpu.Bit(w, 24) || cpu.Bit(w, 21))
}

func (a decoder) media(w uint32) {
	switch {
	case w&0x0ff000f0 == 0x07f000f0: // udf
		a.Flow = cpu.Traps
	case cpu.Field(w, 24, 23) == 2, cpu.Field(w, 24, 20) == 0x18: // multiplications, divisions, usad8
		a.Clobber(registerAt(w, 16))
	default:
		a.Clobber(registerAt(w, 12))
	}
}

// coprocessor adds a floating-point instruction, which is the same in Thumb-2.
func (a decoder) coprocessor(w uint32) {
	rt, rn := registerAt(w, 12), registerAt(w, 16)
	switch {
	case w&0x0ff00000 == 0x0c500000: // to two registers
		a.Clobber(rt)
		a.Clobber(rn)
	case w&0x0ff00000 == 0x0c400000:
	case cpu.Field(w, 27, 25) == 6: // vldr, vstr, vpush, vpop
		e := cpu.Effect{Action: cpu.Direction(cpu.Bit(w, 20)), Register: none, Base: rn, Index: none, Size: 4 << (w >> 8 & 1)}
		e.Offset = cpu.Signed(cpu.Bit(w, 23), w&0xff*4)
		a.transfer(e, none, cpu.Bit(w, 24), cpu.Bit(w, 21))
	case w&0x0f100010 == 0x0e100010 && rt != pc: // to one register
		a.Clobber(rt)
	}
}
