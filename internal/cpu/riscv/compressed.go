package riscv

import "github.com/backtrail/backtrail/internal/cpu"

// popularAt returns one of the eight registers that a three-bit field names.
func popularAt(h uint32, low uint) cpu.Register { return s0 + cpu.Register(h>>low&7) }

// compressed adds a 16-bit instruction. Its quadrant and its function make an octal number.
func (d decoder) compressed(h uint32) {
	rd, small := registerAt(h, 7), cpu.SignExtend(h>>7&0x20|h>>2&0x1f, 6)
	switch kind := h&3<<3 | h>>13; {
	case h == 0:
		d.Flow, d.Padding = cpu.Traps, true
	case h == 1:
		d.Padding = true
	case kind == 0o00: // c.addi4spn
		d.Assign(popularAt(h, 2), sp, int64(h>>1&0x3c0|h>>7&0x30|h>>2&8|h>>4&4))
	case kind == 0o04: // the byte and halfword transfers of Zcb
		d.Move(cpu.Direction(!cpu.Bit(h, 11)), popularAt(h, 2), popularAt(h, 7), int64(h>>4&2|h>>6&^(h>>10)&1), 1+int(h>>10&1))
	case kind < 0o10:
		d.compressedTransfer(h, popularAt(h, 2), popularAt(h, 7), h>>7&0x38|h<<1&0x40|h>>4&4, h>>7&0x38|h<<1&0xc0)
	case kind == 0o11 && d.width == 4: // c.jal
		d.jump(ra, jumpOffset(h))
	case kind == 0o10, kind == 0o11: // c.addi, c.addiw
		d.Assign(rd, rd, small)
	case kind == 0o12: // c.li
		d.Assign(rd, none, small)
	case kind == 0o13 && rd == sp: // c.addi16sp
		d.Assign(sp, sp, cpu.SignExtend(h>>3&0x200|h<<4&0x180|h<<1&0x40|h<<3&0x20|h>>2&0x10, 10))
	case kind == 0o13: // c.lui
		d.Assign(rd, none, small<<12)
	case kind == 0o14 && h&0x1c60 == 0x0c00: // c.sub
		d.Add(cpu.Effect{Register: popularAt(h, 7), Base: popularAt(h, 7), Index: popularAt(h, 2), Subtracts: true})
	case kind == 0o14:
		d.Clobber(popularAt(h, 7))
	case kind == 0o15: // c.j
		d.jump(none, jumpOffset(h))
	case kind < 0o20: // c.beqz, c.bnez
		d.conditional(cpu.SignExtend(h>>4&0x100|h<<1&0xc0|h<<3&0x20|h>>7&0x18|h>>2&6, 9))
	case kind == 0o20: // c.slli
		d.shift(rd, rd, uint32(small)&63)
	case kind < 0o24:
		d.compressedTransfer(h, rd, sp, h>>7&0x20|h>>2&0x1c|h<<4&0xc0, h>>7&0x20|h>>2&0x18|h<<4&0x1c0)
	case kind == 0o24:
		d.compressedRegisters(cpu.Bit(h, 12), rd, registerAt(h, 2))
	default:
		d.compressedTransfer(h, registerAt(h, 2), sp, h>>7&0x3c|h>>1&0xc0, h>>7&0x38|h>>1&0x1c0)
	}
}

func jumpOffset(h uint32) int64 {
	return cpu.SignExtend(h>>1&0xb40|h<<2&0x400|h<<1&0x80|h<<3&0x20|h>>7&0x10|h>>2&0xe, 12)
}

// compressedTransfer adds a load or a store, given its offset as a word's and as a doubleword's.
func (d decoder) compressedTransfer(h uint32, register, base cpu.Register, wordOffset, doubleOffset uint32) {
	const double, word, widest = 1, 2, 3
	form, action := cpu.Field(h, 14, 13), cpu.Direction(!cpu.Bit(h, 15))
	if form == double || form == widest && d.width == 4 {
		register = none // it is a floating-point one
	}
	if form == word || form == widest && d.width == 4 {
		d.Move(action, register, base, int64(wordOffset), 4)
	} else {
		d.Move(action, register, base, int64(doubleOffset), 8)
	}
}

// compressedRegisters adds c.jr or c.mv or, as their second forms, c.jalr, c.ebreak or c.add.
func (d decoder) compressedRegisters(second bool, rd, rs2 cpu.Register) {
	switch {
	case rs2 != none && second:
		d.Add(cpu.Effect{Register: rd, Base: rd, Index: rs2})
	case rs2 != none:
		d.Assign(rd, rs2, 0)
	case rd == none:
		d.Flow = cpu.Traps
	case second:
		d.jumpTo(ra, rd, 0)
	default:
		d.jumpTo(none, rd, 0)
	}
}
