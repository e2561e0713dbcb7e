package mips

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// encoding is the byte order of instructions.
type encoding cursor.Order

const syscall = 0x0000000c

// The major opcodes that are not loads or stores.
const (
	opSpecial, opRegisterImmediate, opJ, opJAL, opBEQ, opBGTZ = 0x00, 0x01, 0x02, 0x03, 0x04, 0x07
	opADDI, opADDIU, opORI, opLUI                             = 0x08, 0x09, 0x0d, 0x0f
	opCOP0, opCOP1, opCOP2, opCOP1X, opBEQL, opBGTZL          = 0x10, 0x11, 0x12, 0x13, 0x14, 0x17
	opSpecial2, opJALX, opSpecial3                            = 0x1c, 0x1d, 0x1f
)

func (e encoding) word(code []byte) uint32 { return uint32(cursor.Order(e).Uint(code[:4])) }

func (e encoding) bytes(words ...uint32) string {
	var code []byte
	for _, w := range words {
		code = cursor.Order(e).AppendUint(code, uint64(w), 4)
	}
	return string(code)
}

func (e encoding) mayCall(code *cpu.Stretch, address uint64) bool {
	const bal = 0x0411
	rest := code.From(address)
	return len(rest) >= 4 && (e.word(rest)>>26 == opJAL || e.word(rest)>>16 == bal)
}

// decode reads a branch and its delay slot as one instruction, which is how they run and how a fault in either is reported.
func (e encoding) decode(code []byte, address uint64, _ cpu.Block) cpu.Instruction {
	in := cpu.Instruction{Address: address}
	if len(code) < 4 {
		return in
	}
	d := decoder{&in, e.word(code)}
	if in.Size = 4; !d.branch() {
		d.plain()
	} else if len(code) >= 8 {
		flow := in.Flow
		decoder{&in, e.word(code[4:])}.plain()
		in.Size, in.Flow, in.Padding = 8, flow, false
	}
	return in
}

// decoder adds one word to an instruction.
type decoder struct {
	*cpu.Instruction
	w uint32
}

// register returns a register field, in which zero is None.
func (d decoder) register(low uint) cpu.Register {
	if r := cpu.Register(d.w >> low & 31); r != 0 {
		return r
	}
	return none
}

func (d decoder) immediate() int64 { return cpu.SignExtend(d.w, 16) }

// branch adds the word if it has a delay slot, and reports whether it does.
func (d decoder) branch() bool {
	const jr, jalr, branchOnFlag = 8, 9, 8
	op, rs, rt := d.w>>26, d.register(21), cpu.Field(d.w, 20, 16)
	switch {
	case op == opSpecial && (d.w&0x3f == jr || d.w&0x3f == jalr):
		if d.Assign(pc, rs, 0); d.register(11) == ra {
			d.Flow = cpu.Calls
		} else if d.Flow = cpu.Jumps; rs == ra {
			d.Flow = cpu.Returns
		}
	case op == opJ:
		d.Branch(cpu.Jumps, d.regionTarget(), cpu.Standard)
	case op == opJAL:
		d.Branch(cpu.Calls, d.regionTarget(), cpu.Standard)
	case op == opJALX:
		d.Branch(cpu.Calls, d.regionTarget(), cpu.Compact)
	case op == opRegisterImmediate && rt&^3 == 0x10:
		d.branchAndLink(rs == none, rt)
	case op == opRegisterImmediate && rt&^3 == 0:
		d.relative(rs == none && rt&1 != 0, rt&2 != 0)
	case op >= opBEQ && op <= opBGTZ, op >= opBEQL && op <= opBGTZL:
		d.relative(op&^0x10 == opBEQ && rs == d.register(16), op >= opBEQL)
	case (op == opCOP1 || op == opCOP2) && rs == branchOnFlag:
		d.relative(false, rt&2 != 0)
	default:
		return false
	}
	return true
}

func (d decoder) regionTarget() uint64 { return (d.Address+4)&0xf0000000 | uint64(d.w&0x3ffffff)<<2 }

func (d decoder) relativeTarget() uint64 {
	return uint64(uint32(int64(d.Address) + 4 + 4*d.immediate()))
}

// relative adds a branch. Only a likely one skips its delay slot when it is not taken.
func (d decoder) relative(always, likely bool) {
	if d.Branch(cpu.Jumps, d.relativeTarget(), cpu.Standard); !always {
		d.Condition, d.AlwaysActs = cpu.Sometimes, !likely
	}
}

func (d decoder) branchAndLink(testsZero bool, form uint32) {
	// One that is never taken, or goes to where it would return, only gets the pc.
	if testsZero && (form&1 == 0 || d.immediate() == 1) {
		d.Assign(ra, none, int64(d.Address)+8)
		return
	}
	d.relative(testsZero, form&2 != 0)
	d.Flow = cpu.Calls
}

// transferSizes has the bytes that each load or store moves, from opcode 0x20 up. An f marks one
// that is not to or from a whole general register, and a dot what touches no memory.
const transferSizes = "12f412f." + "12f4..f." + "4ff.fff." + "4ff.fff."

func (d decoder) plain() {
	op, rs, rt := d.w>>26, d.register(21), d.register(16)
	switch {
	case op == opSpecial:
		d.special()
	case op == opADDI, op == opADDIU:
		d.Assign(rt, rs, d.immediate())
	case op == opLUI:
		d.Assign(rt, none, d.immediate()<<16)
	case op == opORI && rs == none:
		d.Assign(rt, none, int64(d.w&0xffff))
	case op == opORI && rs == rt:
		d.Add(cpu.Effect{Action: cpu.Insert, Register: rt, Base: rt, Index: none, Offset: int64(d.w & 0xffff)})
	case op > opADDIU && op < opLUI, op >= opCOP0 && op <= opCOP2 && d.w>>21&31 < 4:
		d.Clobber(rt)
	case op == opCOP1X && d.w&0x30 == 0 && d.w&0xf != 0xf:
		d.Add(cpu.Effect{Action: cpu.Direction(d.w&8 == 0), Register: none, Base: rs, Index: rt})
	case op == opSpecial2, op == opSpecial3 && d.w&0x3f == 0x20:
		d.Clobber(d.register(11))
	case op == opSpecial3:
		d.Clobber(rt)
	case op >= 0x20:
		d.transfer(op, rt, rs)
	}
}

func (d decoder) transfer(op uint32, register, base cpu.Register) {
	const storeConditional, firstCoprocessor = 0x38, 0x30
	action, size := cpu.Direction(op&8 == 0), transferSizes[op-0x20]
	switch {
	case size == '.':
	case size != 'f':
		if d.Move(action, register, base, d.immediate(), int(size-'0')); op == storeConditional {
			d.Clobber(register)
		}
	default:
		if d.Move(action, none, base, d.immediate(), 0); action == cpu.Load && op < firstCoprocessor {
			d.Clobber(register)
		}
	}
}

func (d decoder) special() {
	const sll, brk, sync, mthi, mtlo, add, subtract, or, teq = 0x00, 0x0d, 0x0f, 0x11, 0x13, 0x20, 0x22, 0x25, 0x34
	rd, rs, rt := d.register(11), d.register(21), d.register(16)
	switch function := d.w & 0x3f; {
	case d.w == 0, d.w == 0x00200825: // nop, and the move of at to itself that stands for one on Loongson
		d.Padding = true
	case function == syscall:
		d.Flow, d.Clobbers = cpu.Syscall, 1<<at|1<<v1|1<<a3|0xff<<t0|1<<t8|1<<t9
	case function == brk, function == teq && rs == rt:
		d.Flow = cpu.Traps
	case function == sll:
		d.Add(cpu.Effect{Register: rd, Base: none, Index: rt, Shift: uint8(cpu.Field(d.w, 10, 6))})
	case (function == or || function&^1 == add) && (rs == none || rt == none):
		d.Assign(rd, min(rs, rt), 0)
	case function&^1 == add, function&^1 == subtract:
		d.Add(cpu.Effect{Register: rd, Base: rs, Index: rt, Subtracts: function&^1 == subtract})
	case function == sync, function == mthi, function == mtlo, function&^3 == 0x18, function >= 0x30:
	default:
		d.Clobber(rd)
	}
}
