package x86

import "github.com/backtrail/backtrail/internal/cpu"

// What follows each opcode: m a ModRM byte; b, w, z and v an immediate of 8 bits,
// 16, the operand size up to 32, or the operand size; B and Z a ModRM byte and
// such an immediate; g the same for test alone; o an address; e and f the
// operands of enter and of a far branch. p is a prefix, and x is invalid.
var shapes = [2]string{
	"mmmmbz..mmmmbz.x" + "mmmmbz..mmmmbz.." + "mmmmbzp.mmmmbzp." + "mmmmbzp.mmmmbzp." +
		"................" + "................" + "..mmppppzZbB...." + "bbbbbbbbbbbbbbbb" +
		"BZBBmmmmmmmmmmmm" + "..........f....." + "oooo....bz......" + "bbbbbbbbvvvvvvvv" +
		"BBw.mmBZe.w..b.." + "mmmmbb..mmmmmmmm" + "bbbbbbbbzzfb...." + "p.pp..gg......mm",
	"mmmmx.....x.xm.B" + "mmmmmmmmmmmmmmmm" + "mmmmxxxxmmmmmmmm" + "......x.xxxxxxxx" +
		"mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "BBBBmmm.mmmmmmmm" +
		"zzzzzzzzzzzzzzzz" + "mmmmmmmmmmmmmmmm" + "...mBmxx...mBmmm" + "mmmmmmmmmmBmmmmm" +
		"mmBmBBBm........" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm",
}

// width is one of the two modes that the CPU runs in.
type width struct {
	long       bool
	word       int
	pc, sp, fp cpu.Register
	// numbers turns a register's number in an instruction into its DWARF number.
	numbers [16]cpu.Register
}

var (
	long   = &width{true, 8, rip, rsp, rbp, [16]cpu.Register{rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15}}
	legacy = &width{false, 4, eip, esp, ebp, [16]cpu.Register{eax, ecx, edx, ebx, esp, ebp, esi, edi}}
)

// Numbered returns the register that has a number in the instructions of either CPU.
func Numbered(arch *cpu.Arch, number byte) cpu.Register {
	if arch == AMD64 {
		return long.numbers[number]
	}
	return legacy.numbers[number]
}

// decoder is an instruction split into its fields.
type decoder struct {
	cpu.Instruction
	*width
	code []byte
	at   int

	table, opcode    byte // table 0 has one-byte opcodes, 1 follows 0f, 2 0f 38, 3 0f 3a
	rex, repeat      byte
	narrow, short    bool // the operand-size and address-size prefixes
	vex, evex        bool
	mode, reg, rm    byte
	memory           cpu.Effect
	relative, hasMod bool
	immediate        int64
}

func (w *width) decode(code []byte, address uint64, _ cpu.Block) cpu.Instruction {
	x := decoder{width: w, code: code[:min(len(code), cpu.MaxInstructionSize)]}
	x.Address = address
	x.readOpcode()
	if !x.readOperands() || x.at > len(x.code) {
		return x.Instruction
	}
	x.Size = x.at
	if x.relative {
		x.memory.Offset += int64(x.End())
	}
	x.describe()
	return x.Instruction
}

// next returns the next byte. Past the end it gives zeros, and the caller notices at last.
func (x *decoder) next() byte {
	x.at++
	if x.at > len(x.code) {
		return 0
	}
	return x.code[x.at-1]
}

func (x *decoder) signed(size int) int64 {
	var n uint64
	for i := range size {
		n |= uint64(x.next()) << (8 * i)
	}
	return int64(n<<(64-8*size)) >> (64 - 8*size)
}

func (x *decoder) readOpcode() {
	for x.opcode = x.next(); ; x.opcode = x.next() {
		if x.long && x.opcode&0xf0 == 0x40 {
			x.rex = x.opcode
			continue
		}
		if shapes[0][x.opcode] != 'p' {
			break
		}
		x.rex = 0
		switch x.opcode {
		case 0x66:
			x.narrow = true
		case 0x67:
			x.short, x.memory.Partial = true, true
		case 0x64, 0x65:
			x.memory.Partial = true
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
		if x.long || x.at < len(x.code) && x.code[x.at] >= 0xc0 {
			x.readVectorPrefix()
		}
	}
}

func (x *decoder) readVectorPrefix() {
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
	if !x.long {
		x.rex = 0
	}
	x.repeat, x.opcode = [4]byte{2: 0xf3, 3: 0xf2}[last&3], x.next()
}

func (x *decoder) readOperands() bool {
	shape := byte('m')
	if x.table < 2 {
		shape = shapes[x.table][x.opcode]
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
		if size = x.word; x.short {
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

func (x *decoder) readModRM() {
	b := x.next()
	x.hasMod, x.mode, x.reg, x.rm = true, b>>6, b>>3&7|x.rex&4<<1, b&7|x.rex&1<<3
	if x.mode == 3 {
		return
	}
	m := &x.memory
	m.Base, m.Index = x.register(x.rm), none
	displacement := [3]int{0, 1, 4}[x.mode]
	switch {
	case x.short && !x.long:
		if displacement == 4 || x.mode == 0 && x.rm == 6 {
			displacement = 2
		}
	case b&7 == 4:
		sib := x.next()
		m.Base, m.Shift = x.register(sib&7|x.rex&1<<3), sib>>6
		if index := sib>>3&7 | x.rex&2<<2; index != 4 {
			m.Index = x.register(index)
		}
		if x.mode == 0 && sib&7 == 5 {
			m.Base, displacement = none, 4
		}
	case x.mode == 0 && b&7 == 5:
		m.Base, displacement, x.relative = none, 4, x.long
	}
	if displacement > 0 {
		m.Offset = x.signed(displacement)
	}
	// EVEX scales a short displacement by a size that depends on the instruction.
	m.Partial = m.Partial || x.evex && displacement == 1 && m.Offset != 0
}

func (x *decoder) register(number byte) cpu.Register { return x.numbers[number] }

func (x *decoder) operandSize() int {
	switch {
	case x.rex&8 != 0:
		return 8
	case x.narrow:
		return 2
	}
	return 4
}
