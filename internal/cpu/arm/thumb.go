package arm

import (
	"encoding/binary"

	"github.com/backtrail/backtrail/internal/cpu"
)

// isWideThumb reports whether a halfword starts a 32-bit instruction.
func isWideThumb(h uint32) bool { return h >= 0xe800 }

// advanceIT returns the state of an IT block after one of its instructions.
func advanceIT(state cpu.Block) cpu.Block {
	if state&7 == 0 {
		return 0
	}
	return state&0xe0 | state<<1&0x1f
}

func decodeThumb(code []byte, address uint64, block cpu.Block) cpu.Instruction {
	in := cpu.Instruction{Address: address, Block: advanceIT(block)}
	if len(code) < 2 {
		return in
	}
	if block != 0 {
		in.Condition = conditionOf(uint32(block >> 4))
	}
	a := decoder{&in, int64(address) + 4}
	if h := uint32(binary.LittleEndian.Uint16(code)); !isWideThumb(h) {
		in.Size = 2
		a.thumb(h)
	} else if len(code) >= 4 {
		in.Size = 4
		a.thumb2(h<<16 | uint32(binary.LittleEndian.Uint16(code[2:])))
	}
	return in
}

func lowRegister(h uint32, low uint) cpu.Register { return cpu.Register(h >> low & 7) }

func (a decoder) thumb(h uint32) {
	rd, rn, upper := lowRegister(h, 0), lowRegister(h, 3), lowRegister(h, 8)
	byte8, five, loads := int64(h&0xff), int64(cpu.Field(h, 10, 6)), cpu.Bit(h, 11)
	switch h >> 11 {
	case 0: // lsl
		if five == 0 {
			a.set(rd, rn, 0)
		} else {
			a.emit(cpu.Effect{Register: rd, Base: none, Index: rn, Shift: uint8(five)})
		}
	case 1, 2:
		a.Clobber(rd)
	case 3: // add, sub
		if cpu.Bit(h, 10) {
			a.set(rd, rn, cpu.Signed(!cpu.Bit(h, 9), cpu.Field(h, 8, 6)))
		} else {
			a.emit(cpu.Effect{Register: rd, Base: rn, Index: lowRegister(h, 6), Subtracts: cpu.Bit(h, 9)})
		}
	case 4:
		a.set(upper, none, byte8)
	case 6, 7:
		a.set(upper, upper, cpu.Signed(!loads, h&0xff))
	case 8:
		a.thumbRegisters(h)
	case 9:
		a.Move(cpu.Load, upper, none, a.here&^3+byte8*4, 4)
	case 10, 11:
		form := cpu.Field(h, 11, 9)
		size := [8]uint8{4, 2, 1, 1, 4, 2, 1, 2}[form]
		a.emit(cpu.Effect{Action: cpu.Direction(form > 2), Register: rd, Base: rn, Index: lowRegister(h, 6), Size: size})
	case 12, 13:
		a.Move(cpu.Direction(loads), rd, rn, five*4, 4)
	case 14, 15:
		a.Move(cpu.Direction(loads), rd, rn, five, 1)
	case 16, 17:
		a.Move(cpu.Direction(loads), rd, rn, five*2, 2)
	case 18, 19:
		a.Move(cpu.Direction(loads), upper, sp, byte8*4, 4)
	case 20:
		a.set(upper, none, a.here&^3+byte8*4)
	case 21:
		a.set(upper, sp, byte8*4)
	case 22, 23:
		a.thumbMiscellaneous(h)
	case 24, 25:
		a.multiple(loads, upper, h&0xff, true, false, true)
	case 26, 27:
		a.thumbConditional(h)
	case 28:
		a.branch(cpu.Jumps, uint64(a.here+cpu.SignExtend(h, 11)*2), cpu.Compact)
	}
}

func (a decoder) thumbRegisters(h uint32) {
	rd, rm := lowRegister(h, 0)|cpu.Register(h>>4&8), registerAt(h, 3)
	switch opcode := cpu.Field(h, 9, 6); {
	case !cpu.Bit(h, 10) && opcode == 9: // neg
		a.emit(cpu.Effect{Register: lowRegister(h, 0), Base: none, Index: lowRegister(h, 3), Subtracts: true})
	case !cpu.Bit(h, 10):
		if opcode != 8 && opcode != 10 && opcode != 11 {
			a.Clobber(lowRegister(h, 0))
		}
	case opcode>>2 == 0:
		a.emit(cpu.Effect{Register: rd, Base: rd, Index: rm})
	case opcode>>2 == 1:
		if rd == sp {
			a.Add(cpu.Effect{Action: cpu.Probe, Register: sp, Base: rm, Index: none})
		}
	case opcode>>2 == 2:
		a.set(rd, rm, 0)
		a.Padding = h == 0x46c0
	case h == 0x4778: // bx pc, with which a veneer enters ARM state
		a.branch(cpu.Jumps, uint64(a.here&^3), cpu.Standard)
	default:
		if a.set(pc, rm, 0); cpu.Bit(h, 7) {
			a.Flow = cpu.Calls
		}
	}
}

func (a decoder) thumbMiscellaneous(h uint32) {
	switch cpu.Field(h, 11, 8) {
	case 0:
		a.set(sp, sp, cpu.Signed(!cpu.Bit(h, 7), h&0x7f*4))
	case 1, 3, 9, 11: // cbz, cbnz
		a.branch(cpu.Jumps, uint64(a.here)+uint64(h>>3&0x40|h>>2&0x3e), cpu.Compact)
		a.Condition = cpu.Sometimes
	case 2, 10:
		a.Clobber(lowRegister(h, 0))
	case 4, 5:
		a.multiple(false, sp, h&0xff|h&0x100<<6, false, true, true)
	case 12, 13:
		a.multiple(true, sp, h&0xff|h&0x100<<7, true, false, true)
	case 14:
		a.Flow = cpu.Traps
	case 15:
		if a.Padding = h == 0xbf00; h&15 != 0 {
			a.Block = cpu.Block(h)
		}
	}
}

func (a decoder) thumbConditional(h uint32) {
	switch code := cpu.Field(h, 11, 8); code {
	case 14:
		a.Flow = cpu.Traps
	case 15:
		a.Flow = cpu.Syscall
	default:
		a.branch(cpu.Jumps, uint64(a.here+cpu.SignExtend(h, 8)*2), cpu.Compact)
		a.Condition = conditionOf(code)
	}
}
