package riscv

import (
	"encoding/binary"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// saved has every register but the stack pointer, and fillers to keep the stack aligned.
var saved = slices.Concat([]cpu.Register{none, ra, none}, cpu.Consecutive(t6)[sp+1:])

func (size width) hooks() cpu.Hooks {
	return cpu.Hooks{
		NewAssembler: func(code *cpu.Stretch) cpu.Assembler { return assembler{code, size} },
		Saved:        saved,
		Reach:        1 << 30,
		Calls:        cpu.GenericHookCalls,
	}
}

// assembler implements cpu.Assembler. The variables are the registers from a0 on, and t1 is its own.
type assembler struct {
	*cpu.Stretch
	width
}

const (
	zero cpu.Register = 0
	// The functions of opRegisters, with the bit that subtracts, and of opBranch.
	add, subtract, and           = 0, 1 << 18, 7
	ifEqual, ifNotEqual, ifBelow = 0, 1, 6
)

func variable(v cpu.Var) cpu.Register { return a0 + cpu.Register(v) }

// emit writes an instruction, given what fills the fields of its result and of its second operand.
func (a assembler) emit(opcode, function uint32, result uint32, first cpu.Register, second uint32) {
	a.Bytes = binary.LittleEndian.AppendUint32(a.Bytes, second<<20|uint32(first)<<15|function<<12|result<<7|opcode)
}

func (a assembler) addImmediate(to, from cpu.Register, constant int) {
	a.emit(opImmediate, add, uint32(to), from, uint32(constant))
}

func (a assembler) operate(function uint32, v, other cpu.Var) {
	a.emit(opRegisters, function, uint32(variable(v)), variable(v), uint32(variable(other)))
}

// whole is the function that moves a whole register.
func (a assembler) whole() uint32 { return 1 + uint32(a.width)/4 }

func (a assembler) load(to, base cpu.Register, offset int) {
	a.emit(opLoad, a.whole(), uint32(to), base, uint32(offset))
}

func (a assembler) store(from, base cpu.Register, offset int) {
	a.emit(opStore, a.whole(), uint32(offset)&31, base, uint32(offset)&^31|uint32(from))
}

// upper writes a lui or an auipc for a value, and returns what must be added to that.
func (a assembler) upper(opcode uint32, to cpu.Register, value uint64) (rest int) {
	rest = int(cpu.SignExtend(uint32(value), 12))
	a.emit(opcode, (uint32(value)-uint32(rest))>>12, uint32(to), zero, 0)
	return rest
}

// jump goes through t1, which holds nothing as a function starts.
func (a assembler) jump(target uint64) {
	a.emit(opJALR, 0, 0, t1, uint32(a.upper(opAUIPC, t1, target-a.End())))
}

// branch reaches 4 KB, which is the size of a stub's page.
func (a assembler) branch(test uint32, left, right cpu.Register, target uint64) {
	d := uint32(target - a.End())
	a.emit(opBranch, test, d&0x1e|d>>11&1, left, d>>1&0x800|d&0x7e0|uint32(right))
}

func (a assembler) moveAll(move func(register, base cpu.Register, offset int)) {
	for i, register := range saved {
		if register != none {
			move(register, sp, i*int(a.width))
		}
	}
}

func (a assembler) Save(cpu.Mode) {
	a.addImmediate(sp, sp, -len(saved)*int(a.width))
	a.moveAll(a.store)
}

// jumpSize is that of what jump writes.
const jumpSize = 8

func (a assembler) Resume(function cpu.Stretch, _ cpu.Mode) cpu.Stretch {
	a.moveAll(a.load)
	a.addImmediate(sp, sp, len(saved)*int(a.width))
	jump := assembler{&cpu.Stretch{Address: function.Address}, a.width}
	start, room := function.Address, uint64(jumpSize)
	if first := a.decode(function.Bytes, start, 0); first.Flow == cpu.Returns && first.Size == 2 {
		// A bare return has room only for a short jump. So the next function makes way for two long ones: its own, and ours.
		a.Bytes = append(a.Bytes, function.Bytes[:2]...)
		jump.Bytes = []byte{0x29, 0xa0} // c.j over the first
		jump.jump(a.End())
		start, room = first.End(), 2*jumpSize
	}
	if jump.jump(a.Address); !a.relocate(&function, start, start+room) {
		return cpu.Stretch{}
	}
	return *jump.Stretch
}

// relocate writes the instructions of a stretch, and a jump to the next. It reports whether they will do the same here.
func (a assembler) relocate(code *cpu.Stretch, start, end uint64) bool {
	at := start
	for at < end {
		in := a.decode(code.From(at), at, 0)
		if in.Size == 0 || in.Writes(t1) || !a.relocateOne(&in, code.From(at)[:in.Size]) {
			return false
		}
		at = in.End()
	}
	a.jump(at)
	for in := a.decode(code.From(start), start, 0); in.Size > 0; in = a.decode(code.From(in.End()), in.End(), 0) {
		if in.Direct && in.Target.Address > start && in.Target.Address < at {
			return false
		}
	}
	return true
}

func (a assembler) relocateOne(in *cpu.Instruction, code []byte) bool {
	const pastJump = 4 + jumpSize
	switch {
	case in.Flow == cpu.Next && code[0]&0x7f == opAUIPC:
		to := in.First().Register
		a.addImmediate(to, to, a.upper(opAUIPC, to, uint64(in.First().Offset)-a.End()))
	case in.Flow == cpu.Next:
		a.Bytes = append(a.Bytes, code...)
	case in.Condition == cpu.Always:
		return false
	case in.Size == 2:
		h := uint32(binary.LittleEndian.Uint16(code))
		a.branch(cpu.Field(h, 13, 13)^1, popularAt(h, 7), zero, a.End()+pastJump)
		a.jump(in.Target.Address)
	default:
		w := binary.LittleEndian.Uint32(code)
		a.branch(cpu.Field(w, 14, 12)^1, cpu.Register(cpu.Field(w, 19, 15)), cpu.Register(cpu.Field(w, 24, 20)), a.End()+pastJump)
		a.jump(in.Target.Address)
	}
	return true
}

func (a assembler) Set(v cpu.Var, value uint64) {
	to, number := variable(v), int64(value)
	if a.width == 4 {
		number = int64(int32(value))
	}
	switch low := cpu.SignExtend(uint32(value), 12); {
	case number == low:
		a.addImmediate(to, zero, int(low))
	case a.width == 4 || number-low == int64(int32(number-low)):
		a.addImmediate(to, to, a.upper(opLUI, to, value))
	default:
		a.Set(v, uint64((number-low)>>12))
		a.ShiftLeft(v, 12)
		a.addImmediate(to, to, int(low))
	}
}

func (a assembler) Move(v, from cpu.Var)      { a.addImmediate(variable(v), variable(from), 0) }
func (a assembler) Add(v, other cpu.Var)      { a.operate(add, v, other) }
func (a assembler) Subtract(v, other cpu.Var) { a.operate(subtract, v, other) }
func (a assembler) And(v, other cpu.Var)      { a.operate(and, v, other) }
func (a assembler) StackPointer(v cpu.Var)    { a.addImmediate(variable(v), sp, 0) }
func (a assembler) ThreadPointer()            { a.addImmediate(a0, tp, 0) }

func (a assembler) ShiftLeft(v cpu.Var, bits int) {
	a.emit(opImmediate, 1, uint32(variable(v)), variable(v), uint32(bits))
}

// near returns a base and an offset that an instruction can hold.
func (a assembler) near(base cpu.Var, offset int) (cpu.Register, int) {
	const reach = 2047
	register := variable(base)
	for ; offset > reach; register, offset = t1, offset-reach {
		a.addImmediate(t1, register, reach)
	}
	return register, offset
}

func (a assembler) Load(v, base cpu.Var, offset int) {
	register, offset := a.near(base, offset)
	a.load(variable(v), register, offset)
}

func (a assembler) Store(v, base cpu.Var, offset int) {
	register, offset := a.near(base, offset)
	a.store(variable(v), register, offset)
}

func (a assembler) JumpIf(left cpu.Var, is cpu.Comparison, right cpu.Var, target uint64) {
	test := [...]uint32{cpu.Equal: ifEqual, cpu.NotEqual: ifNotEqual, cpu.Below: ifBelow, cpu.NotBelow: ifBelow ^ 1}[is]
	a.branch(test, variable(left), variable(right), target)
}

func (a assembler) FetchAdd() {
	const inOrder = 3 << 5
	a.emit(opAtomic, a.whole(), uint32(a0), variable(cpu.V2), inOrder|uint32(variable(cpu.V3))) // amoadd.aqrl
}

func (a assembler) Copy() {
	to, from, left, again := variable(cpu.V0), variable(cpu.V1), variable(cpu.V2), a.End()
	for offset := 0; offset < cpu.CopyUnit; offset += int(a.width) {
		a.load(t1, from, offset)
		a.store(t1, to, offset)
	}
	a.addImmediate(to, to, cpu.CopyUnit)
	a.addImmediate(from, from, cpu.CopyUnit)
	a.addImmediate(left, left, -cpu.CopyUnit)
	a.branch(ifNotEqual, left, zero, again)
}

func (a assembler) SystemCall(number uint64) {
	a.addImmediate(a7, zero, int(number))
	a.emit(opSystem, 0, 0, zero, 0) // ecall
}
