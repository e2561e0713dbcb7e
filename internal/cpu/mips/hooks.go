package mips

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// saved has every register that a program may use, but the stack pointer.
var saved = slices.Concat(cpu.Consecutive(t9)[at:], []cpu.Register{gp, s8, ra})

func (e encoding) hooks() cpu.Hooks {
	return cpu.Hooks{
		NewAssembler: func(code *cpu.Stretch) cpu.Assembler { return assembler{code, e} },
		Saved:        saved,
		// A jump stays within its 256 MB of memory, so the nearest page is the likeliest to do.
		Reach: 64 << 20,
		Calls: cpu.HookCalls{Map: 4210, SignalMask: 4195, ProcessID: 4020, ThreadID: 4222, KillThread: 4266},
	}
}

// assembler implements cpu.Assembler.
type assembler struct {
	*cpu.Stretch
	encoding
}

// variables holds the register of each. A system call keeps the last three.
var variables = [...]cpu.Register{cpu.V0: a0, a0 + 1, a0 + 2, a3, s0, s0 + 1, s0 + 2}

// The opcodes and functions that only stubs need by name.
const (
	opBNE, opLW, opSW, opLL, opSC     = 0x05, 0x23, 0x2b, 0x30, 0x38
	addu, subu, and, sltu, nop, fence = 0x21, 0x23, 0x24, 0x2b, 0, 0x0f

	zero cpu.Register = 0
)

func (a assembler) emit(instructions ...uint32) {
	a.Bytes = append(a.Bytes, a.bytes(instructions...)...)
}

// immediate writes an instruction with two registers and a constant.
func (a assembler) immediate(opcode uint32, target, source cpu.Register, constant int) {
	a.emit(opcode<<26 | uint32(source)<<21 | uint32(target)<<16 | uint32(uint16(constant)))
}

// operate writes an instruction with three registers.
func (a assembler) operate(function uint32, result, left, right cpu.Register) {
	a.emit(uint32(left)<<21 | uint32(right)<<16 | uint32(result)<<11 | function)
}

func (a assembler) branch(opcode uint32, left, right cpu.Register, target uint64) {
	a.immediate(opcode, right, left, int(int32(target-a.End()-4)>>2))
	a.emit(nop)
}

// jump reports whether it reaches.
func (a assembler) jump(target uint64) bool {
	a.emit(opJ<<26|uint32(target)>>2&0x3ffffff, nop)
	return (a.End()-4)>>28 == target>>28
}

func (a assembler) moveAll(opcode uint32) {
	for i, register := range saved {
		a.immediate(opcode, register, sp, 4*i)
	}
}

func (a assembler) Save(cpu.Mode) {
	a.immediate(opADDIU, sp, sp, -4*len(saved))
	a.moveAll(opSW)
}

func (a assembler) Resume(function cpu.Stretch, _ cpu.Mode) cpu.Stretch {
	const jumpSize = 8
	a.moveAll(opLW)
	a.immediate(opADDIU, sp, sp, 4*len(saved))
	next := function.Address
	for next < function.Address+jumpSize {
		in := a.decode(function.From(next), next, 0)
		// What only gets the pc is a branch too, with a delay slot.
		if isPlain := in.Flow == cpu.Next && in.Size == 4; !isPlain && (in.Flow != cpu.Returns || in.Size != 8) {
			return cpu.Stretch{}
		}
		a.Bytes, next = append(a.Bytes, function.From(next)[:in.Size]...), in.End()
	}
	jump := assembler{&cpu.Stretch{Address: function.Address}, a.encoding}
	if !a.jump(next) || !jump.jump(a.Address) {
		return cpu.Stretch{}
	}
	return *jump.Stretch
}

func (a assembler) Set(v cpu.Var, value uint64) {
	a.immediate(opLUI, variables[v], zero, int(uint16(value>>16)))
	a.immediate(opORI, variables[v], variables[v], int(uint16(value)))
}

func (a assembler) combine(function uint32, v, other cpu.Var) {
	a.operate(function, variables[v], variables[v], variables[other])
}

func (a assembler) Move(v, from cpu.Var)      { a.operate(addu, variables[v], variables[from], zero) }
func (a assembler) Add(v, other cpu.Var)      { a.combine(addu, v, other) }
func (a assembler) Subtract(v, other cpu.Var) { a.combine(subu, v, other) }
func (a assembler) And(v, other cpu.Var)      { a.combine(and, v, other) }
func (a assembler) StackPointer(v cpu.Var)    { a.operate(addu, variables[v], sp, zero) }

func (a assembler) ShiftLeft(v cpu.Var, bits int) {
	a.operate(uint32(bits)<<6, variables[v], zero, variables[v]) // sll
}

func (a assembler) Load(v, base cpu.Var, offset int) {
	a.immediate(opLW, variables[v], variables[base], offset)
}

func (a assembler) Store(v, base cpu.Var, offset int) {
	a.immediate(opSW, variables[v], variables[base], offset)
}

func (a assembler) JumpIf(left cpu.Var, is cpu.Comparison, right cpu.Var, target uint64) {
	first, second := variables[left], variables[right]
	if is == cpu.Below || is == cpu.NotBelow {
		a.operate(sltu, at, first, second)
		first, second = at, zero
	}
	a.branch([...]uint32{cpu.Equal: opBEQ, cpu.NotEqual: opBNE, cpu.Below: opBNE, cpu.NotBelow: opBEQ}[is], first, second, target)
}

// ThreadPointer goes by way of v1, the one form that the kernel is quick to emulate on a CPU that lacks it.
func (a assembler) ThreadPointer() {
	a.emit(0x7c03e83b) // rdhwr v1, $29
	a.operate(addu, a0, v1, zero)
}

func (a assembler) FetchAdd() {
	a.emit(fence)
	again := a.End()
	a.immediate(opLL, a0, variables[cpu.V2], 0)
	a.operate(addu, at, a0, a3)
	a.immediate(opSC, at, variables[cpu.V2], 0)
	a.branch(opBEQ, at, zero, again)
	a.emit(fence)
}

func (a assembler) Copy() {
	to, from, left, again := variables[cpu.V0], variables[cpu.V1], variables[cpu.V2], a.End()
	for offset := 0; offset < cpu.CopyUnit; offset += 4 {
		a.immediate(opLW, at, from, offset)
		a.immediate(opSW, at, to, offset)
	}
	a.immediate(opADDIU, to, to, cpu.CopyUnit)
	a.immediate(opADDIU, from, from, cpu.CopyUnit)
	a.immediate(opADDIU, left, left, -cpu.CopyUnit)
	a.branch(opBNE, left, zero, again)
}

func (a assembler) SystemCall(number uint64) {
	a.immediate(opADDIU, v0, zero, int(number))
	a.emit(syscall)
	a.operate(addu, a0, v0, zero)
	a.branch(opBEQ, a3, zero, a.End()+12)
	a.operate(subu, a0, zero, v0)
}
