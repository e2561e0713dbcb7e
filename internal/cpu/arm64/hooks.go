package arm64

import (
	"encoding/binary"

	"github.com/backtrail/backtrail/internal/cpu"
)

var hooks = cpu.Hooks{
	NewAssembler: func(code *cpu.Stretch) cpu.Assembler { return assembler{code} },
	Saved:        append(cpu.Consecutive(lr), none),
	Reach:        120 << 20,
	Calls:        cpu.GenericHookCalls,
}

// assembler implements cpu.Assembler. Each variable is the register of the same number.
type assembler struct{ *cpu.Stretch }

// savedSize is that of the registers on the stack, and baseIsSP is the field that makes an instruction address it.
const savedSize, baseIsSP = 32 * 8, 31 << 5

func (a assembler) emit(instructions ...uint32) {
	for _, instruction := range instructions {
		a.Bytes = binary.LittleEndian.AppendUint32(a.Bytes, instruction)
	}
}

func (a assembler) jump(target uint64) { a.emit(0x14000000 | uint32(target-a.End())>>2&0x3ffffff) }

// operate writes an instruction with three register fields.
func (a assembler) operate(opcode uint32, result, left, right cpu.Var) {
	a.emit(opcode | uint32(right)<<16 | uint32(left)<<5 | uint32(result))
}

// moveAll stores or loads every register, given the opcodes for a pair and for one.
func (a assembler) moveAll(pair, single uint32) {
	for r := uint32(0); r < uint32(lr); r += 2 {
		a.emit(pair | r<<15 | (r+1)<<10 | baseIsSP | r)
	}
	a.emit(single | uint32(lr)<<10 | baseIsSP | uint32(lr))
}

func (a assembler) Save(cpu.Mode) {
	a.emit(0xd10003ff | savedSize<<10) // sub sp, sp, savedSize
	a.moveAll(0xa9000000, 0xf9000000)  // stp, str
}

func (a assembler) Resume(function cpu.Stretch, _ cpu.Mode) cpu.Stretch {
	const paciasp, pacibsp, ret = 0xd503233f, 0xd503237f, 0xd65f03c0
	a.moveAll(0xa9400000, 0xf9400000)  // ldp, ldr
	a.emit(0x910003ff | savedSize<<10) // add sp, sp, savedSize
	for at := function.Address; len(function.From(at)) >= 4; at += 4 {
		instruction := binary.LittleEndian.Uint32(function.From(at))
		in := decode(function.From(at), at, 0)
		if in.Landing || instruction == paciasp || instruction == pacibsp {
			// An indirect call must land on one of these.
			continue
		}
		isRelative := instruction&0x1f000000 == 0x10000000 || instruction&0x3b000000 == 0x18000000 // adr, adrp; a literal
		if isRelative || in.Flow != cpu.Next && instruction != ret {
			break
		}
		a.emit(instruction)
		a.jump(at + 4)
		jump := assembler{&cpu.Stretch{Address: at}}
		jump.jump(a.Address)
		return *jump.Stretch
	}
	return cpu.Stretch{}
}

func (a assembler) Set(v cpu.Var, value uint64) {
	a.emit(0xd2800000 | uint32(uint16(value))<<5 | uint32(v)) // movz
	for part := uint32(1); part < 4; part++ {
		if bits := uint32(uint16(value >> (16 * part))); bits != 0 {
			a.emit(0xf2800000 | part<<21 | bits<<5 | uint32(v)) // movk
		}
	}
}

func (a assembler) Move(v, from cpu.Var)      { a.operate(0xaa000000, v, from, from) } // orr
func (a assembler) Add(v, other cpu.Var)      { a.operate(0x8b000000, v, v, other) }
func (a assembler) Subtract(v, other cpu.Var) { a.operate(0xcb000000, v, v, other) }
func (a assembler) And(v, other cpu.Var)      { a.operate(0x8a000000, v, v, other) }
func (a assembler) StackPointer(v cpu.Var)    { a.emit(0x91000000 | baseIsSP | uint32(v)) }
func (a assembler) ThreadPointer()            { a.emit(0xd53bd040) } // mrs x0, tpidr_el0

func (a assembler) ShiftLeft(v cpu.Var, bits int) {
	const zero = 31
	a.operate(0xaa000000|uint32(bits)<<10, v, zero, v) // orr
}

func (a assembler) Load(v, base cpu.Var, offset int) {
	a.operate(0xf9400000|uint32(offset/8)<<10, v, base, 0)
}

func (a assembler) Store(v, base cpu.Var, offset int) {
	a.operate(0xf9000000|uint32(offset/8)<<10, v, base, 0)
}

func (a assembler) JumpIf(left cpu.Var, is cpu.Comparison, right cpu.Var, target uint64) {
	condition := [...]uint32{cpu.Equal: 0, cpu.NotEqual: 1, cpu.NotBelow: 2, cpu.Below: 3}[is]
	a.operate(0xeb00001f, 0, left, right) // cmp
	a.emit(0x54000000 | uint32(target-a.End())>>2&0x7ffff<<5 | condition)
}

func (a assembler) FetchAdd() {
	a.emit(
		0xc85ffc40, // ldaxr x0, [x2]
		0x8b030001, // add x1, x0, x3
		0xc809fc41, // stlxr w9, x1, [x2]
		0x35ffffa9, // cbnz w9, back to the ldaxr
		0xd5033bbf, // dmb ish
	)
}

func (a assembler) Copy() {
	a.emit(
		0xa8c12829, // ldp x9, x10, [x1], 16
		0xa8812809, // stp x9, x10, [x0], 16
		0xf1004042, // subs x2, x2, 16
		0x54ffffa8, // b.hi back to the ldp
	)
}

func (a assembler) SystemCall(number uint64) {
	a.Set(cpu.Var(x8), number)
	a.emit(0xd4000001) // svc 0
}
