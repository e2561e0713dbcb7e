package cpu

// The encoding is that of the Intel 64 and IA-32 Software Developer's Manual,
// volume 2, chapter 2 and appendix A.

const maxX86Size = 15

// What follows each opcode: m a ModRM byte; b, w, z and v an immediate of 8 bits,
// 16, the operand size up to 32, or the operand size; B and Z a ModRM byte and
// such an immediate; g the same for test alone; o an address; e and f the
// operands of enter and of a far branch. p is a prefix, and x is invalid.
var x86Shapes = [2]string{
	"mmmmbz..mmmmbz.x" + "mmmmbz..mmmmbz.." + "mmmmbzp.mmmmbzp." + "mmmmbzp.mmmmbzp." +
		"................" + "................" + "..mmppppzZbB...." + "bbbbbbbbbbbbbbbb" +
		"BZBBmmmmmmmmmmmm" + "..........f....." + "oooo....bz......" + "bbbbbbbbvvvvvvvv" +
		"BBw.mmBZe.w..b.." + "mmmmbb..mmmmmmmm" + "bbbbbbbbzzfb...." + "p.pp..gg......mm",
	"mmmmx.....x.xm.B" + "mmmmmmmmmmmmmmmm" + "mmmmxxxxmmmmmmmm" + "......x.xxxxxxxx" +
		"mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "BBBBmmm.mmmmmmmm" +
		"zzzzzzzzzzzzzzzz" + "mmmmmmmmmmmmmmmm" + "...mBmxx...mBmmm" + "mmmmmmmmmmBmmmmm" +
		"mmBmBBBm........" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm",
}

// x86Numbers turns a register's number in an instruction into its DWARF number on x86-64.
var x86Numbers = [16]Register{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15}

// x86 is an instruction split into its fields.
type x86 struct {
	*Instruction
	arch *Arch
	code []byte
	at   int

	table, opcode    byte // table 0 has one-byte opcodes, 1 follows 0f, 2 0f 38, 3 0f 3a
	rex, repeat      byte
	narrow, short    bool // the operand-size and address-size prefixes
	vex, evex        bool
	mode, reg, rm    byte
	memory           effect
	relative, hasMod bool
	immediate        int64
}

func decodeX86(in *Instruction, code []byte, arch *Arch) bool {
	x := x86{Instruction: in, arch: arch, code: code[:min(len(code), maxX86Size)]}
	x.readOpcode()
	if !x.readOperands() || x.at > len(x.code) {
		return false
	}
	in.Size = x.at
	if x.relative {
		x.memory.offset += int64(in.End())
	}
	x.describe()
	return true
}

// next returns the next byte. Past the end it gives zeros, and the caller notices at last.
func (x *x86) next() byte {
	x.at++
	if x.at > len(x.code) {
		return 0
	}
	return x.code[x.at-1]
}

func (x *x86) signed(size int) int64 {
	var n uint64
	for i := range size {
		n |= uint64(x.next()) << (8 * i)
	}
	return int64(n<<(64-8*size)) >> (64 - 8*size)
}

func (x *x86) long() bool { return x.arch == AMD64 }

func (x *x86) readOpcode() {
	for x.opcode = x.next(); ; x.opcode = x.next() {
		if x.long() && x.opcode&0xf0 == 0x40 {
			x.rex = x.opcode
			continue
		}
		if x86Shapes[0][x.opcode] != 'p' {
			break
		}
		x.rex = 0
		switch x.opcode {
		case 0x66:
			x.narrow = true
		case 0x67:
			x.short, x.memory.vague = true, true
		case 0x64, 0x65:
			x.memory.vague = true
		case 0xf2, 0xf3:
			x.repeat = x.opcode
		}
	}
	switch x.opcode {
	case 0x0f:
		x.table, x.opcode = 1, x.next()
		if x.opcode == 0x38 || x.opcode == 0x3a {
			x.table, x.opcode = 2+x.opcode>>1&1, x.next()
		}
	case 0xc4, 0xc5, 0x62:
		// In 32-bit code these are les, lds and bound, unless they name no memory.
		if x.long() || x.at < len(x.code) && x.code[x.at] >= 0xc0 {
			x.readVectorPrefix()
		}
	}
}

func (x *x86) readVectorPrefix() {
	first := x.next()
	last := first
	x.vex, x.evex, x.table, x.rex = true, x.opcode == 0x62, 1, ^first>>5&4
	if x.opcode != 0xc5 {
		last = x.next()
		x.table, x.rex = max(first&7, 1), ^first>>5|last>>4&8
	}
	if x.evex {
		x.next()
	}
	if !x.long() {
		x.rex = 0
	}
	x.repeat, x.opcode = [4]byte{2: 0xf3, 3: 0xf2}[last&3], x.next()
}

func (x *x86) readOperands() bool {
	shape := byte('m')
	if x.table < 2 {
		shape = x86Shapes[x.table][x.opcode]
	} else if x.table == 3 {
		shape = 'B'
	}
	if shape == 'm' || shape == 'B' || shape == 'Z' || shape == 'g' {
		x.readModRM()
	}
	size := 4
	if x.narrow && x.rex&8 == 0 {
		size = 2
	}
	switch shape {
	case 'x':
		return false
	case 'm', '.':
		return true
	case 'b', 'B':
		size = 1
	case 'w':
		size = 2
	case 'e':
		size = 3
	case 'f':
		size += 2
	case 'v':
		size = x.operandSize()
	case 'o':
		if size = x.arch.PointerSize; x.short {
			size /= 2
		}
	case 'g':
		if x.reg&7 > 1 {
			return true
		} else if x.opcode == 0xf6 {
			size = 1
		}
	}
	x.immediate = x.signed(size)
	return true
}

func (x *x86) readModRM() {
	b := x.next()
	x.hasMod, x.mode, x.reg, x.rm = true, b>>6, b>>3&7|x.rex&4<<1, b&7|x.rex&1<<3
	if x.mode == 3 {
		return
	}
	m := &x.memory
	m.base, m.index = x.register(x.rm), None
	displacement := [3]int{0, 1, 4}[x.mode]
	switch {
	case x.short && !x.long():
		if displacement == 4 || x.mode == 0 && x.rm == 6 {
			displacement = 2
		}
	case b&7 == 4:
		sib := x.next()
		m.base, m.shift = x.register(sib&7|x.rex&1<<3), sib>>6
		if index := sib>>3&7 | x.rex&2<<2; index != 4 {
			m.index = x.register(index)
		}
		if x.mode == 0 && sib&7 == 5 {
			m.base, displacement = None, 4
		}
	case x.mode == 0 && b&7 == 5:
		m.base, displacement, x.relative = None, 4, x.long()
	}
	if displacement > 0 {
		m.offset = x.signed(displacement)
	}
	// EVEX scales a short displacement by a size that depends on the instruction.
	m.vague = m.vague || x.evex && displacement == 1 && m.offset != 0
}

// X86Register returns the register that has a number in x86 instructions.
func (a *Arch) X86Register(number byte) Register {
	if a == AMD64 {
		return x86Numbers[number]
	}
	return Register(number)
}

func (x *x86) register(number byte) Register { return x.arch.X86Register(number) }

func (x *x86) operandSize() int {
	switch {
	case x.rex&8 != 0:
		return 8
	case x.narrow:
		return 2
	}
	return 4
}
