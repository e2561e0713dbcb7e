package riscv

import (
	"encoding/binary"

	"github.com/backtrail/backtrail/internal/cpu"
)

// width is the size of a register, in bytes.
type width int

// The major opcodes.
const (
	opLoad, opLoadFloat, opImmediate, opAUIPC, opImmediateWord = 0x03, 0x07, 0x13, 0x17, 0x1b
	opStore, opStoreFloat, opAtomic, opRegisters, opLUI        = 0x23, 0x27, 0x2f, 0x33, 0x37
	opRegistersWord, opFloat, opVector                         = 0x3b, 0x53, 0x57
	opBranch, opJALR, opJAL, opSystem                          = 0x63, 0x67, 0x6f, 0x73
)

// decoder builds an instruction.
type decoder struct {
	*cpu.Instruction
	width
}

// registerAt returns a register field, in which x0 is None.
func registerAt(w uint32, low uint) cpu.Register {
	if r := cpu.Register(w >> low & 31); r != 0 {
		return r
	}
	return none
}

func (size width) decode(code []byte, address uint64, _ cpu.Block) cpu.Instruction {
	in := cpu.Instruction{Address: address}
	switch d := (decoder{&in, size}); {
	case len(code) >= 2 && code[0]&3 != 3:
		in.Size = 2
		d.compressed(uint32(binary.LittleEndian.Uint16(code)))
	case len(code) >= 4 && code[0]&0x1f != 0x1f:
		in.Size = 4
		if w := binary.LittleEndian.Uint32(code); len(code) < 8 || !d.farJump(w, binary.LittleEndian.Uint32(code[4:])) {
			d.word(w)
		}
	}
	return in
}

// farJump reads an auipc and the jalr that completes it as one direct call or jump.
func (d decoder) farJump(first, second uint32) bool {
	scratch := registerAt(first, 7)
	if first&0x7f != opAUIPC || second&0x707f != opJALR || registerAt(second, 15) != scratch {
		return false
	}
	d.Size = 8
	d.jump(registerAt(second, 7), int64(int32(first&^0xfff))+cpu.SignExtend(second>>20, 12))
	if scratch != ra {
		d.Assign(scratch, none, int64(d.Address)+int64(int32(first&^0xfff)))
	}
	return true
}

func (d decoder) branch(flow cpu.Flow, offset int64) {
	target := d.Address + uint64(offset)
	if d.width == 4 {
		target = uint64(uint32(target))
	}
	d.Branch(flow, target, cpu.Standard)
}

// jump adds a jal. One that links in t0 is a call of millicode, which leaves ra alone.
func (d decoder) jump(link cpu.Register, offset int64) {
	if d.Millicode = link == t0; link == ra || link == t0 {
		d.branch(cpu.Calls, offset)
		return
	}
	d.branch(cpu.Jumps, offset)
	d.Clobber(link)
}

func (d decoder) jumpTo(link, base cpu.Register, offset int64) {
	switch d.Assign(pc, base, offset); {
	case link == ra:
		d.Flow = cpu.Calls
	case link == none && base == ra:
		d.Flow = cpu.Returns
	default:
		d.Flow, d.Millicode = cpu.Jumps, link == none && base == t0
		d.Clobber(link)
	}
}

func (d decoder) conditional(offset int64) {
	d.branch(cpu.Jumps, offset)
	d.Condition = cpu.Sometimes
}

func (d decoder) word(w uint32) {
	rd, rs1, rs2, function := registerAt(w, 7), registerAt(w, 15), registerAt(w, 20), cpu.Field(w, 14, 12)
	immediate, storeOffset := cpu.SignExtend(w>>20, 12), cpu.SignExtend(w>>20&^31|w>>7&31, 12)
	switch op := w & 0x7f; {
	case op == opLUI:
		d.Assign(rd, none, int64(int32(w&^0xfff)))
	case op == opAUIPC:
		d.Assign(rd, none, int64(d.Address)+int64(int32(w&^0xfff)))
	case op == opJAL:
		d.jump(rd, cpu.SignExtend(w>>11&0x100000|w&0xff000|w>>9&0x800|w>>20&0x7fe, 21))
	case op == opJALR:
		d.jumpTo(rd, rs1, immediate)
	case op == opBranch:
		d.conditional(cpu.SignExtend(w>>19&0x1000|w<<4&0x800|w>>20&0x7e0|w>>7&0x1e, 13))
	case op == opLoad:
		d.Move(cpu.Load, rd, rs1, immediate, 1<<(function&3))
	case op == opStore:
		d.Move(cpu.Store, rs2, rs1, storeOffset, 1<<(function&3))
	case op == opLoadFloat || op == opStoreFloat:
		d.floatTransfer(op == opLoadFloat, function, rs1, immediate, storeOffset)
	case op == opAtomic:
		const loadReserved = 2
		d.Move(cpu.Direction(w>>27 == loadReserved), none, rs1, 0, 1<<(function&3))
		d.Clobber(rd)
	case w == opImmediate:
		d.Padding = true
	case (op == opImmediate || op == opImmediateWord) && function == 0:
		d.Assign(rd, rs1, immediate)
	case op == opImmediate && function == 1 && immediate>>6 == 0:
		d.shift(rd, rs1, uint32(immediate))
	case op == opRegisters && w&0xbe007000 == 0: // add, sub
		d.Add(cpu.Effect{Register: rd, Base: rs1, Index: rs2, Subtracts: cpu.Bit(w, 30)})
	case op == opSystem && function == 0:
		d.system(w)
	case op == opImmediate, op == opImmediateWord, op == opRegisters, op == opRegistersWord, op == opSystem,
		op == opFloat && (w>>27 == 0x14 || w>>27 == 0x18 || w>>27 == 0x1c), // comparisons, conversions and moves to an integer
		op == opVector && (function == 7 || function == 2 && w>>26 == 0x10):
		if d.Clobber(rd); w == 0xc0001073 { // unimp
			d.Flow = cpu.Traps
		}
	}
}

// floatTransfer adds the load or store of a floating-point register, or of a vector, which has no offset.
func (d decoder) floatTransfer(loads bool, function uint32, base cpu.Register, loadOffset, storeOffset int64) {
	switch {
	case function == 0 || function > 4:
		d.Move(cpu.Direction(loads), none, base, 0, 0)
	case loads:
		d.Move(cpu.Load, none, base, loadOffset, 1<<function)
	default:
		d.Move(cpu.Store, none, base, storeOffset, 1<<function)
	}
}

func (d decoder) shift(to, from cpu.Register, left uint32) {
	d.Add(cpu.Effect{Register: to, Base: none, Index: from, Shift: uint8(left)})
}

func (d decoder) system(w uint32) {
	const ecall, wfi = 0x73, 0x10500073
	switch w {
	case ecall:
		d.Flow = cpu.Syscall
	case wfi:
	default: // ebreak, and the returns from a trap
		d.Flow = cpu.Traps
	}
}
