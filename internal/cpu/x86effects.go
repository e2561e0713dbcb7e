package cpu

// What each opcode with no special meaning to us changes: r the ModRM register,
// w the ModRM operand, x both, and in capitals a byte of them; s the operand if
// it is in memory; a the accumulator, d that and edx. - only reads its operand,
// and n does not even that.
var x86Changes = [2]string{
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

func (x *x86) describe() {
	switch {
	case x.table == 0 && (x.describeFlow() || x.describeStack() || x.describeMove() || x.describeArithmetic()):
	case x.table == 1 && !x.vex && x.describeTwoByte():
	default:
		x.change(x.changes())
	}
}

func (x *x86) relativeBranch(flow Flow, when condition) {
	x.branch(flow, x.End()+uint64(x.immediate), false)
	x.condition = when
}

func (x *x86) describeFlow() bool {
	pc, sp, word := x.arch.PC, x.arch.SP, x.arch.PointerSize
	switch op := x.opcode; {
	case op&0xf0 == 0x70, op&0xfc == 0xe0:
		x.relativeBranch(Jumps, someCondition)
	case op == 0xe8 && x.immediate == 0 && x.at < len(x.code) && x.code[x.at]&0xf8 == 0x58: // call and pop, to learn its own address
		x.push(None)
	case op == 0xe8:
		x.relativeBranch(Calls, 0)
	case op == 0xe9, op == 0xeb:
		x.relativeBranch(Jumps, 0)
	case op == 0xc2, op == 0xc3:
		x.Flow = Returns
		x.move(load, pc, sp, 0, word)
		x.assign(sp, sp, int64(word)+x.immediate&0xffff)
	case op == 0xff && x.reg&7 == 2:
		x.Flow = Calls
		x.read(pc, word)
	case op == 0xff && x.reg&7 == 4:
		x.Flow = Jumps
		x.read(pc, word)
	case op == 0xcd && byte(x.immediate) == 0x80:
		x.Flow = Syscall
	case op == 0xcc, op == 0xcd, op == 0xf4, op == 0xca, op == 0xcb, op == 0xcf, op == 0xea, op == 0xff && x.reg&7 == 7:
		x.Flow, x.padding = Traps, op == 0xcc
	default:
		return false
	}
	return true
}

func (x *x86) push(register Register) {
	word := x.arch.PointerSize
	x.move(store, register, x.arch.SP, -int64(word), word)
	x.assign(x.arch.SP, x.arch.SP, -int64(word))
}

func (x *x86) pop(register Register) {
	x.move(load, register, x.arch.SP, 0, x.arch.PointerSize)
	if register != x.arch.SP {
		x.assign(x.arch.SP, x.arch.SP, int64(x.arch.PointerSize))
	}
}

// inOpcode returns the register that the opcode's low bits name.
func (x *x86) inOpcode() byte { return x.opcode&7 | x.rex&1<<3 }

func (x *x86) describeStack() bool {
	sp, fp, word := x.arch.SP, x.arch.FP, x.arch.PointerSize
	switch op := x.opcode; {
	case op&0xf8 == 0x50:
		x.push(x.register(x.inOpcode()))
	case op&0xf8 == 0x58:
		x.pop(x.register(x.inOpcode()))
	case op == 0x68, op == 0x6a:
		x.assign(None, None, x.immediate) // it may be a function's address
		x.push(None)
	case op == 0x9c, op < 0x20 && op&7 == 6:
		x.push(None)
	case op == 0x9d, op < 0x20 && op&7 == 7:
		x.pop(None)
	case op == 0xff && x.reg&7 == 6:
		x.read(None, word)
		x.push(None)
	case op == 0x8f:
		x.pop(None)
		x.change('w')
	case op == 0x60:
		x.assign(sp, sp, -32)
	case op == 0x61:
		x.assign(sp, sp, 32)
		x.clobbers = 0xff &^ (1 << sp)
	case op == 0xc8: // enter
		x.push(fp)
		x.assign(fp, sp, 0)
		x.assign(sp, sp, -(x.immediate & 0xffff))
	case op == 0xc9: // leave
		x.assign(sp, fp, int64(word))
		x.move(load, fp, fp, 0, word)
	default:
		return false
	}
	return true
}

// access adds a use of the memory operand.
func (x *x86) access(action action, register Register, size int) {
	e := x.memory
	e.action, e.register, e.size = action, register, uint8(size)
	x.add(e)
}

// read copies the ModRM operand to a register.
func (x *x86) read(register Register, size int) {
	if x.mode == 3 {
		x.assign(register, x.register(x.rm), 0)
	} else {
		x.access(load, register, size)
	}
}

func (x *x86) describeMove() bool {
	size := x.operandSize()
	whole := size == x.arch.PointerSize
	switch op := x.opcode; {
	case op == 0x90 && x.rex&1 == 0:
		x.padding = x.repeat == 0
	case op&0xf8 == 0x90:
		x.clobber(x.register(ax))
		x.clobber(x.register(x.inOpcode()))
	case op == 0x89 && whole && x.mode == 3:
		x.assign(x.register(x.rm), x.register(x.reg), 0)
		x.padding = x.rm == si && x.reg == si
	case op == 0x89 && whole:
		x.access(store, x.register(x.reg), size)
	case op == 0x8b && whole:
		x.read(x.register(x.reg), size)
	case op == 0x8d && whole && x.mode != 3:
		x.access(assign, x.register(x.reg), 0)
		x.padding = x.memory.base == x.register(x.reg) && x.memory.index == None && x.memory.offset == 0
	case op&0xf8 == 0xb0:
		x.clobberPart(x.inOpcode(), true)
	case op&0xf8 == 0xb8 && size == 2:
		x.clobber(x.register(x.inOpcode()))
	case op&0xf8 == 0xb8:
		x.assign(x.register(x.inOpcode()), None, x.immediate)
	case op == 0xc7 && x.mode == 3 && size > 2:
		x.assign(x.register(x.rm), None, x.immediate)
	case op == 0xc7:
		x.assign(None, None, x.immediate)
		x.change('w')
	case op&0xfc == 0xa0:
		x.memory.base, x.memory.index, x.memory.offset = None, None, x.immediate
		x.change([2]byte{'r', 's'}[op>>1&1])
	case op >= 0xa4 && op <= 0xaf && op&0xfe != 0xa8:
		x.describeString()
	default:
		return false
	}
	return true
}

func (x *x86) describeString() {
	use := func(action action, pointer byte) {
		x.move(action, None, x.register(pointer), 0, 0)
		x.clobber(x.register(pointer))
	}
	switch x.opcode &^ 1 {
	case 0xa4: // movs
		use(load, si)
		use(store, di)
	case 0xa6: // cmps
		use(load, si)
		use(load, di)
	case 0xaa: // stos
		use(store, di)
	case 0xac: // lods
		use(load, si)
		x.clobber(x.register(ax))
	case 0xae: // scas
		use(load, di)
	}
	if x.repeat != 0 {
		x.clobber(x.register(cx))
	}
}

func (x *x86) describeArithmetic() bool {
	op := x.opcode
	if op&0xf0 == 0x40 {
		x.assign(x.register(op&7), x.register(op&7), 1-int64(op&8)/4)
		return true
	}
	if x.mode != 3 {
		return false
	}
	to, from := x.register(x.rm), x.register(x.reg)
	if op < 0x40 && op&2 != 0 {
		to, from = from, to
	}
	switch immediate := op == 0x81 || op == 0x83; {
	case op&^2 == 0x31 && to == from && !x.narrow:
		x.assign(to, None, 0)
	case x.operandSize() != x.arch.PointerSize:
		return false
	case immediate && x.reg&7 == 0:
		x.assign(to, to, x.immediate)
	case immediate && x.reg&7 == 5:
		x.assign(to, to, -x.immediate)
	case op&^2 == 0x01, op&^2 == 0x29:
		x.add(effect{register: to, base: to, index: from, subtracts: op >= 0x29})
	case op&^2 == 0x39 && to == x.arch.SP:
		x.add(effect{action: probe, register: to, base: from, index: None})
	case op&^2 == 0x39 && from == x.arch.SP:
		x.add(effect{action: probe, register: from, base: to, index: None})
	default:
		return false
	}
	return true
}

func (x *x86) describeTwoByte() bool {
	switch op := x.opcode; {
	case op&0xf0 == 0x80:
		x.relativeBranch(Jumps, someCondition)
	case op == 0x05, op == 0x34:
		x.Flow = Syscall
	case op == 0x0b, op == 0xb9, op == 0xff:
		x.Flow = Traps
	case op == 0x1f:
		x.padding = true
	case op == 0xa0, op == 0xa8:
		x.push(None)
	case op == 0xa1, op == 0xa9:
		x.pop(None)
	case op == 0xa2: // cpuid
		x.clobbers = 0xf
	case op&0xf8 == 0xc8:
		x.clobber(x.register(x.inOpcode()))
	default:
		return false
	}
	return true
}

// changes returns the instruction's letter, as in x86Changes.
func (x *x86) changes() byte {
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
	return x86Changes[x.table][op]
}

func (x *x86) change(letter byte) {
	isByte := letter >= 'A' && letter <= 'Z'
	if isByte {
		letter += 'a' - 'A'
	}
	inMemory := x.mode != 3 && (x.hasMod || letter == 'r' || letter == 's')
	switch writes := letter == 'w' || letter == 'x'; {
	case inMemory && (writes || letter == 's'):
		x.access(store, None, 0)
	case inMemory && letter != 'n':
		x.access(load, None, 0)
	case writes:
		x.clobberPart(x.rm, isByte)
	}
	switch letter {
	case 'r', 'x':
		x.clobberPart(x.reg, isByte)
	case 'a':
		x.clobber(x.register(ax))
	case 'd':
		x.clobber(x.register(ax))
		x.clobber(x.register(dx))
	}
}

func (x *x86) clobberPart(number byte, isByte bool) {
	if isByte && x.rex == 0 {
		number &= 3 // ah, ch, dh and bh
	}
	x.clobber(x.register(number))
}
