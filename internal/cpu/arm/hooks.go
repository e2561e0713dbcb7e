package arm

import (
	"encoding/binary"

	"github.com/backtrail/backtrail/internal/cpu"
)

var hooks = cpu.Hooks{
	NewAssembler: func(code *cpu.Stretch) cpu.Assembler { return assembler{code} },
	Saved:        append(cpu.Consecutive(ip), lr),
	Reach:        15 << 20,
	Helpers:      "[vectors]",
	// Only Thumb-2 has a long jump. It comes with each of ThumbEE, NEON, VFPv3 and division.
	CompactNeeds: 1<<11 | 1<<12 | 1<<13 | 1<<18,
	Calls:        cpu.HookCalls{Map: 192, SignalMask: 175, ProcessID: 20, ThreadID: 224, KillThread: 268},
}

// ARMv5 has no instruction for these. See the kernel's Documentation/arch/arm/kernel_user_helpers.rst.
const helperCompareAndSwap, helperThreadPointer = 0xffff0fc0, 0xffff0fe0

// assembler implements cpu.Assembler, in ARM state. Each variable is the register of the same number.
type assembler struct{ *cpu.Stretch }

func (a assembler) emit(instructions ...uint32) {
	for _, instruction := range instructions {
		a.Bytes = binary.LittleEndian.AppendUint32(a.Bytes, instruction)
	}
}

func (a assembler) emitThumb(halves ...uint32) {
	for _, half := range halves {
		a.Bytes = binary.LittleEndian.AppendUint16(a.Bytes, uint16(half))
	}
}

// operate writes an instruction with three register fields.
func (a assembler) operate(opcode uint32, result, left, right cpu.Var) {
	a.emit(opcode | uint32(left)<<16 | uint32(result)<<12 | uint32(right))
}

func (a assembler) branch(condition uint32, target uint64) {
	a.emit(condition<<28 | 0x0a000000 | uint32(target-a.End()-8)>>2&0xffffff)
}

func (a assembler) jump(target uint64, mode cpu.Mode) {
	if mode == cpu.Standard {
		const always = 14
		a.branch(always, target)
		return
	}
	distance := uint32(target - a.End() - 4)
	sign := cpu.Field(distance, 24, 24)
	j1, j2 := cpu.Field(distance, 23, 23)^sign^1, cpu.Field(distance, 22, 22)^sign^1
	a.emitThumb(0xf000|sign<<10|cpu.Field(distance, 21, 12), 0x9000|j1<<13|j2<<11|cpu.Field(distance, 11, 1)) // b.w
}

func (a assembler) callHelper(address uint64) {
	a.Set(cpu.Var(ip), address)
	a.emit(0xe12fff3c) // blx ip
}

func (a assembler) Save(from cpu.Mode) {
	if from == cpu.Compact {
		a.emitThumb(0x4778, 0x46c0) // bx pc; nop
	}
	a.emit(0xe92d5fff) // push {r0-r12, lr}
}

func (a assembler) Resume(function cpu.Stretch, mode cpu.Mode) cpu.Stretch {
	const jumpSize = 4
	a.emit(0xe8bd5fff) // pop {r0-r12, lr}
	movable := movableInARM
	if mode == cpu.Compact {
		movable = movableInThumb
		a.emit(0xe51ff004, uint32(a.End())+8+1) // ldr pc, [the next word], which leads past itself
	}
	at, returned := function.Address, false
	for at < function.Address+jumpSize {
		code := function.From(at)
		if len(code) < jumpSize {
			return cpu.Stretch{}
		}
		in, _ := Arch.Decode(code[:jumpSize], cpu.Place{Address: at, Mode: mode})
		if in.Size == 0 || returned && !in.Padding || !returned && !movable(binary.LittleEndian.Uint32(code)) {
			return cpu.Stretch{}
		}
		a.Bytes = append(a.Bytes, code[:in.Size]...)
		at, returned = in.End(), returned || in.Flow == cpu.Returns
	}
	a.jump(at, mode)
	jump := assembler{&cpu.Stretch{Address: function.Address}}
	jump.jump(a.Address, mode)
	return *jump.Stretch
}

// movableInARM accepts the instructions that functions start with. libgcc pushes the pc, but only to make room.
func movableInARM(instruction uint32) bool {
	base, operand := cpu.Register(cpu.Field(instruction, 19, 16)), cpu.Register(cpu.Field(instruction, 3, 0))
	switch {
	case instruction == 0xe12fff1e, instruction>>16 == 0xe92d: // bx lr; push
		return true
	case instruction>>25 == 0x71, instruction>>25 == 0x72: // arithmetic, a load or a store, with a constant
		return base != pc
	}
	return instruction&0xffff0ff0 == 0xe1a00000 && operand != pc // mov
}

// movableInThumb does the same, given the next four bytes.
func movableInThumb(instruction uint32) bool {
	switch first := instruction & 0xffff; {
	case first < 0x4400, first >= 0x5000 && first < 0xa000: // arithmetic; loads and stores
		return true
	case first>>8 == 0x46: // mov
		return cpu.Register(cpu.Field(first, 6, 3)) != pc
	default: // bx lr; push; push.w; sub sp; mov.w
		return first == 0x4770 || first>>9 == 0x5a || first == 0xe92d || first>>8 == 0xb0 || first == 0xf04f
	}
}

func (a assembler) Set(v cpu.Var, value uint64) {
	a.operate(0xe5900000, v, cpu.Var(pc), 0) // ldr v, [the word after the next instruction]
	a.emit(0xea000000, uint32(value))        // b over that word
}

func (a assembler) Move(v, from cpu.Var)          { a.operate(0xe1a00000, v, 0, from) }
func (a assembler) Add(v, other cpu.Var)          { a.operate(0xe0800000, v, v, other) }
func (a assembler) Subtract(v, other cpu.Var)     { a.operate(0xe0400000, v, v, other) }
func (a assembler) And(v, other cpu.Var)          { a.operate(0xe0000000, v, v, other) }
func (a assembler) ShiftLeft(v cpu.Var, bits int) { a.operate(0xe1a00000|uint32(bits)<<7, v, 0, v) }
func (a assembler) StackPointer(v cpu.Var)        { a.Move(v, cpu.Var(sp)) }
func (a assembler) ThreadPointer()                { a.callHelper(helperThreadPointer) }

func (a assembler) Load(v, base cpu.Var, offset int) {
	a.operate(0xe5900000|uint32(offset), v, base, 0)
}

func (a assembler) Store(v, base cpu.Var, offset int) {
	a.operate(0xe5800000|uint32(offset), v, base, 0)
}

var conditionCodes = [...]uint32{cpu.Equal: 0, cpu.NotEqual: 1, cpu.NotBelow: 2, cpu.Below: 3}

func (a assembler) JumpIf(left cpu.Var, is cpu.Comparison, right cpu.Var, target uint64) {
	a.operate(0xe1500000, 0, left, right) // cmp
	a.branch(conditionCodes[is], target)
}

func (a assembler) FetchAdd() {
	const amount, old cpu.Var = 8, 9
	a.Move(amount, cpu.V3)
	again := a.End()
	a.Load(old, cpu.V2, 0)
	a.Move(cpu.V0, old)
	a.Move(cpu.V1, old)
	a.Add(cpu.V1, amount)
	a.callHelper(helperCompareAndSwap)
	// It clears the carry if the word has changed meanwhile.
	a.branch(conditionCodes[cpu.Below], again)
	a.Move(cpu.V0, old)
}

func (a assembler) Copy() {
	a.emit(
		0xe8b10f00, // ldm r1!, {r8-r11}
		0xe8a00f00, // stm r0!, {r8-r11}
		0xe2522010, // subs r2, r2, 16
		0x8afffffb, // bhi back to the ldm
	)
}

func (a assembler) SystemCall(number uint64) {
	a.Set(cpu.Var(r7), number)
	a.emit(0xef000000) // svc 0
}
