package x86

import "github.com/backtrail/backtrail/internal/cpu"

// What each opcode with no special meaning to us changes: r the ModRM register,
// w the ModRM operand, x both, and in capitals a byte of them; s the operand if
// it is in memory; a the accumulator, d that and edx. - only reads its operand,
// and n does not even that.
var changed = [2]string{
	"WwRraa..WwRraa.." + "WwRraa..WwRraa.." + "WwRraa.aWwRraa.a" + "WwRraa.a----...a" +
		"................" + "................" + "..-r.....r.r...." + "................" +
		"WwWw--XxWwRrwn-w" + "........ad.....a" + "................" + "................" +
		"Ww..rrWw........" + "WwWwaaaa--------" + "....aa......aa.." + "......Ww......Ww",
	"--rr.........n.." + "-s-s---snnnnnnnn" + "---------s-srr--" + ".ddd............" +
		"rrrrrrrrrrrrrrrr" + "r---------------" + "----------------" + "--------------ws" +
		"................" + "WWWWWWWWWWWWWWWW" + "...-ww.....www-r" + "Wwrwrrrrr-wwrrrr" +
		"Xx-s-r-s........" + "------sr--------" + "-------s--------" + "----------------",
}

// Registers, as instructions number them.
const (
	ax, cx, dx, si, di = 0, 1, 2, 6, 7
)

func (x *decoder) describe() {
	switch {
	case x.table == 0 && (x.describeFlow() || x.describeStack() || x.describeMove() || x.describeArithmetic()):
	case x.table == 1 && !x.vex && x.describeTwoByte():
	default:
		x.change(x.changes())
	}
}

func (x *decoder) relativeBranch(flow cpu.Flow, when cpu.Condition) {
	target := x.End() + uint64(x.immediate)
	if !x.long {
		target = uint64(uint32(target))
	}
	x.Branch(flow, target, cpu.Standard)
	x.Condition = when
}

func (x *decoder) describeFlow() bool {
	pc, sp, word := x.pc, x.sp, x.word
	switch op := x.opcode; {
	case op&0xf0 == 0x70, op&0xfc == 0xe0:
		x.relativeBranch(cpu.Jumps, cpu.Sometimes)
	case op == 0xe8 && x.immediate == 0 && x.at < len(x.code) && x.code[x.at]&0xf8 == 0x58: // call and pop, to learn its own address
		x.push(none)
	case op == 0xe8:
		x.relativeBranch(cpu.Calls, 0)
	case op == 0xe9, op == 0xeb:
		x.relativeBranch(cpu.Jumps, 0)
	case op == 0xc2, op == 0xc3:
		x.Flow = cpu.Returns
		x.Move(cpu.Load, pc, sp, 0, word)
		x.Assign(sp, sp, int64(word)+x.immediate&0xffff)
	case op == 0xff && x.reg&7 == 2:
		const gateSlot = 0x10 // where i386's thread block points at the vdso's __kernel_vsyscall
		x.Flow, x.Gate = cpu.Calls, x.mode != 3 && x.memory.Partial && x.memory.Base == none && x.memory.Offset == gateSlot
		x.read(pc, word)
	case op == 0xff && x.reg&7 == 4:
		x.Flow = cpu.Jumps
		x.read(pc, word)
	case op == 0xcd && byte(x.immediate) == 0x80:
		x.Flow = cpu.Syscall
	case op == 0xcc, op == 0xcd, op == 0xf4, op == 0xca, op == 0xcb, op == 0xcf, op == 0xea, op == 0xff && x.reg&7 == 7:
		x.Flow, x.Padding = cpu.Traps, op == 0xcc
	default:
		return false
	}
	return true
}

func (x *decoder) push(register cpu.Register) {
	word := x.word
	x.Move(cpu.Store, register, x.sp, -int64(word), word)
	x.Assign(x.sp, x.sp, -int64(word))
}

func (x *decoder) pop(register cpu.Register) {
	x.Move(cpu.Load, register, x.sp, 0, x.word)
	if register != x.sp {
		x.Assign(x.sp, x.sp, int64(x.word))
	}
}

// inOpcode returns the register that the opcode's low bits name.
func (x *decoder) inOpcode() byte { return x.opcode&7 | x.rex&1<<3 }

func (x *decoder) describeStack() bool {
	sp, fp, word := x.sp, x.fp, x.word
	switch op := x.opcode; {
	case op&0xf8 == 0x50:
		x.push(x.register(x.inOpcode()))
	case op&0xf8 == 0x58:
		x.pop(x.register(x.inOpcode()))
	case op == 0x68, op == 0x6a:
		x.Assign(none, none, x.immediate) // it may be a function's address
		x.push(none)
	case op == 0x9c, op < 0x20 && op&7 == 6:
		x.push(none)
	case op == 0x9d, op < 0x20 && op&7 == 7:
		x.pop(none)
	case op == 0xff && x.reg&7 == 6:
		x.read(none, word)
		x.push(none)
	case op == 0x8f:
		x.pop(none)
		x.change('w')
	case op == 0x60:
		x.Assign(sp, sp, -32)
	case op == 0x61:
		x.Assign(sp, sp, 32)
		x.Clobbers = 0xff &^ (1 << sp)
	case op == 0xc8: // enter
		x.push(fp)
		x.Assign(fp, sp, 0)
		x.Assign(sp, sp, -(x.immediate & 0xffff))
	case op == 0xc9: // leave
		x.Assign(sp, fp, int64(word))
		x.Move(cpu.Load, fp, fp, 0, word)
	default:
		return false
	}
	return true
}

// access adds a use of the memory operand.
func (x *decoder) access(action cpu.Action, register cpu.Register, size int) {
	e := x.memory
	e.Action, e.Register, e.Size = action, register, uint8(size)
	x.Add(e)
}

// read copies the ModRM operand to a register.
func (x *decoder) read(register cpu.Register, size int) {
	if x.mode == 3 {
		x.Assign(register, x.register(x.rm), 0)
	} else {
		x.access(cpu.Load, register, size)
	}
}

func (x *decoder) describeMove() bool {
	size := x.operandSize()
	whole := size == x.word
	switch op := x.opcode; {
	case op == 0x90 && x.rex&1 == 0:
		x.Padding = x.repeat == 0
	case op&0xf8 == 0x90:
		x.Clobber(x.register(ax))
		x.Clobber(x.register(x.inOpcode()))
	case op == 0x89 && whole && x.mode == 3:
		x.Assign(x.register(x.rm), x.register(x.reg), 0)
		x.Padding = x.rm == si && x.reg == si
	case op == 0x89 && whole:
		x.access(cpu.Store, x.register(x.reg), size)
	case op == 0x8b && whole:
		x.read(x.register(x.reg), size)
	case op == 0x8d && whole && x.mode != 3:
		x.access(cpu.Assign, x.register(x.reg), 0)
		x.Padding = x.memory.Base == x.register(x.reg) && x.memory.Index == none && x.memory.Offset == 0
	case op&0xf8 == 0xb0:
		x.clobberPart(x.inOpcode(), true)
	case op&0xf8 == 0xb8 && size == 2:
		x.Clobber(x.register(x.inOpcode()))
	case op&0xf8 == 0xb8:
		x.Assign(x.register(x.inOpcode()), none, x.immediate)
	case op == 0xc7 && x.mode == 3 && size > 2:
		x.Assign(x.register(x.rm), none, x.immediate)
	case op == 0xc7:
		x.Assign(none, none, x.immediate)
		x.change('w')
	case op&0xfc == 0xa0:
		x.memory.Base, x.memory.Index, x.memory.Offset = none, none, x.immediate
		if op == 0xa1 && whole {
			x.access(cpu.Load, x.register(ax), size)
		} else {
			x.change([2]byte{'r', 's'}[op>>1&1])
		}
	case op >= 0xa4 && op <= 0xaf && op&0xfe != 0xa8:
		x.describeString()
	default:
		return false
	}
	return true
}

func (x *decoder) describeString() {
	use := func(action cpu.Action, pointer byte) {
		x.Move(action, none, x.register(pointer), 0, 0)
		x.Clobber(x.register(pointer))
	}
	switch x.opcode &^ 1 {
	case 0xa4: // movs
		use(cpu.Load, si)
		use(cpu.Store, di)
	case 0xa6: // cmps
		use(cpu.Load, si)
		use(cpu.Load, di)
	case 0xaa: // stos
		use(cpu.Store, di)
	case 0xac: // lods
		use(cpu.Load, si)
		x.Clobber(x.register(ax))
	case 0xae: // scas
		use(cpu.Load, di)
	}
	if x.repeat != 0 {
		x.Clobber(x.register(cx))
	}
}

func (x *decoder) describeArithmetic() bool {
	op := x.opcode
	if op&0xf0 == 0x40 {
		x.Assign(x.register(op&7), x.register(op&7), 1-int64(op&8)/4)
		return true
	}
	if op == 0x05 && x.operandSize() == x.word {
		x.Assign(x.register(ax), x.register(ax), x.immediate)
		return true
	}
	if x.mode != 3 {
		x.Accumulates = op == 0x03 && x.operandSize() == x.word
		return false
	}
	to, from := x.register(x.rm), x.register(x.reg)
	if op < 0x40 && op&2 != 0 {
		to, from = from, to
	}
	switch immediate := op == 0x81 || op == 0x83; {
	case op&^2 == 0x31 && to == from && !x.narrow:
		x.Assign(to, none, 0)
	case x.operandSize() != x.word:
		return false
	case immediate && x.reg&7 == 0:
		x.Assign(to, to, x.immediate)
	case immediate && x.reg&7 == 5:
		x.Assign(to, to, -x.immediate)
	case op&^2 == 0x01, op&^2 == 0x29:
		x.Add(cpu.Effect{Register: to, Base: to, Index: from, Subtracts: op >= 0x29})
	case op&^2 == 0x39 && to == x.sp:
		x.Add(cpu.Effect{Action: cpu.Probe, Register: to, Base: from, Index: none})
	case op&^2 == 0x39 && from == x.sp:
		x.Add(cpu.Effect{Action: cpu.Probe, Register: from, Base: to, Index: none})
	default:
		return false
	}
	return true
}

func (x *decoder) describeTwoByte() bool {
	switch op := x.opcode; {
	case op&0xf0 == 0x80:
		x.relativeBranch(cpu.Jumps, cpu.Sometimes)
	case op&0xf0 == 0x40 && x.operandSize() == x.word: // cmov
		to := x.register(x.reg)
		x.Assign(to, to, 0)
		x.read(to, x.word)
		x.Clobber(to)
		x.Selects = true
	case op == 0x05, op == 0x34:
		x.Flow = cpu.Syscall
	case op == 0x0b, op == 0xb9, op == 0xff:
		x.Flow = cpu.Traps
	case op == 0x1e && x.repeat == 0xf3 && x.mode == 3 && x.reg == 7 && x.rm&^1 == 2: // endbr
		x.Landing = true
	case op == 0x1f:
		x.Padding = true
	case op == 0xa0, op == 0xa8:
		x.push(none)
	case op == 0xa1, op == 0xa9:
		x.pop(none)
	case op == 0xa2: // cpuid
		x.Clobbers = 0xf
	case op&0xf8 == 0xc8:
		x.Clobber(x.register(x.inOpcode()))
	default:
		return false
	}
	return true
}

// changes returns the instruction's letter, as in changed.
func (x *decoder) changes() byte {
	op, sub := x.opcode, x.reg&7
	switch x.table {
	case 0:
		switch {
		case op&0xfc == 0x80 && sub == 7, op&0xfe == 0xf6 && sub < 2:
			return '-'
		case op&0xfe == 0xf6 && sub > 3:
			return 'd'
		case op&0xf9 == 0xd9 && (sub&2 != 0 || sub == 1 && op != 0xd9): // x87 stores
			return 's'
		}
	case 1:
		switch {
		case x.vex && op&0xfc == 0x90: // kmov
			return "-s-r"[op&3]
		case x.vex && (op&0xf0 == 0x40 || op&0xf0 == 0x90), op == 0x7e && x.repeat == 0xf3, op == 0xba && sub == 4,
			op&0xfe == 0x2c && x.repeat == 0:
			return '-'
		case op == 0xae && (sub == 0 || sub == 3 || sub == 4 || sub == 6):
			return 's'
		}
	case 2:
		switch {
		case op == 0xf1 && x.repeat == 0, op == 0x2e, op == 0x2f, op == 0x63, op == 0x8a, op == 0x8b, op == 0x8e:
			return 's'
		case op >= 0xf0 && op != 0xf3:
			return 'r'
		}
		return '-'
	case 3:
		switch op {
		case 0x14, 0x15, 0x16, 0x17:
			return 'w'
		case 0x19, 0x1b, 0x1d, 0x39, 0x3b:
			return 's'
		case 0xf0:
			return 'r'
		}
		return '-'
	default:
		return '-'
	}
	return changed[x.table][op]
}

func (x *decoder) change(letter byte) {
	isByte := letter >= 'A' && letter <= 'Z'
	if isByte {
		letter += 'a' - 'A'
	}
	inMemory := x.mode != 3 && (x.hasMod || letter == 'r' || letter == 's')
	switch writes := letter == 'w' || letter == 'x'; {
	case inMemory && (writes || letter == 's'):
		x.access(cpu.Store, none, 0)
	case inMemory && letter != 'n':
		x.access(cpu.Load, none, 0)
	case writes:
		x.clobberPart(x.rm, isByte)
	}
	switch letter {
	case 'r', 'x':
		x.clobberPart(x.reg, isByte)
	case 'a':
		x.Clobber(x.register(ax))
	case 'd':
		x.Clobber(x.register(ax))
		x.Clobber(x.register(dx))
	}
}

func (x *decoder) clobberPart(number byte, isByte bool) {
	if isByte && x.rex == 0 {
		number &= 3 // ah, ch, dh and bh
	}
	x.Clobber(x.register(number))
}
