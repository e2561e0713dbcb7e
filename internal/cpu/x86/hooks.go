package x86

import (
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"

	"github.com/backtrail/backtrail/internal/cpu"
)

var longHooks = cpu.Hooks{
	NewAssembler: func(code *cpu.Stretch) cpu.Assembler {
		// These are rdi, rsi, rdx, r10, rbx, rbp and rax.
		return &assembler{code, 8, [...]byte{7, 6, 2, 10, 3, 5, 0}}
	},
	Saved: []cpu.Register{rax, rcx, rdx, rbx, none, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15},
	Reach: 1 << 30,
	Calls: cpu.HookCalls{Map: 9, SignalMask: 14, ProcessID: 39, ThreadID: 186, KillThread: 234},
}

var legacyHooks = cpu.Hooks{
	NewAssembler: func(code *cpu.Stretch) cpu.Assembler {
		// These are ebx, ecx, edx, esi, edi, ebp and eax.
		return &assembler{code, 4, [...]byte{3, 1, 2, 6, 7, 5, 0}}
	},
	Saved: []cpu.Register{eax, ecx, edx, ebx, none, ebp, esi, edi},
	Reach: 1 << 30,
	Calls: cpu.HookCalls{Map: 192, SignalMask: 175, ProcessID: 20, ThreadID: 224, KillThread: 270},
}

// The numbers that instructions give to the registers that some of them are bound to.
const numberAX, numberCX, numberSP, numberSI, numberDI = 0, 1, 4, 6, 7

const (
	opcodeAdd, opcodeAnd, opcodeSubtract, opcodeCompare = 0x01, 0x21, 0x29, 0x39
	opcodeStore, opcodeLoad                             = 0x89, 0x8b
	opcodePush, opcodePop, opcodePushValue              = 0x50, 0x58, 0x68
	opcodeCall, opcodeJump                              = 0xe8, 0xe9

	jumpSize = 5
)

// assembler implements cpu.Assembler.
type assembler struct {
	*cpu.Stretch
	word int
	// numbers gives the register of each variable.
	numbers [cpu.Scratch + 1]byte
}

func (a *assembler) emit(code ...byte) { a.Bytes = append(a.Bytes, code...) }

func (a *assembler) emit32(value uint64) {
	a.Bytes = binary.LittleEndian.AppendUint32(a.Bytes, uint32(value))
}

// branch ends an instruction with the distance to a target.
func (a *assembler) branch(target uint64, opcode ...byte) {
	a.emit(opcode...)
	a.emit32(target - a.End() - 4)
}

// prefix makes an instruction work on whole words, with these registers in its two fields.
func (a *assembler) prefix(register, other byte) {
	if a.word == 8 {
		a.emit(0x48 | register>>3<<2 | other>>3)
	}
}

func (a *assembler) onRegisters(opcode, to, from byte) {
	a.prefix(from, to)
	a.emit(opcode, 0xc0|from&7<<3|to&7)
}

func (a *assembler) onMemory(v, base cpu.Var, offset int, opcode ...byte) {
	a.prefix(a.numbers[v], a.numbers[base])
	a.emit(append(opcode, 0x80|a.numbers[v]&7<<3|a.numbers[base]&7)...)
	a.emit32(uint64(offset))
}

func (a *assembler) onStack(opcode, register byte) {
	if register > 7 {
		a.emit(0x41)
	}
	a.emit(opcode | register&7)
}

func (a *assembler) Save(cpu.Mode) {
	for register := 2*a.word - 1; register >= 0; register-- {
		a.onStack(opcodePush, byte(register))
	}
}

func (a *assembler) restore() {
	for register := range byte(2 * a.word) {
		if register == numberSP {
			// That word is dropped: the next one overwrites it.
			register++
		}
		a.onStack(opcodePop, register)
	}
}

func (a *assembler) Resume(function cpu.Stretch, _ cpu.Mode) cpu.Stretch {
	a.restore()
	arch := map[int]*cpu.Arch{4: I386, 8: AMD64}[a.word]
	start := function.Address
	if first, _ := arch.Decode(function.Bytes, cpu.Place{Address: start}); first.Landing {
		start = first.End()
	}
	at, returned := start, false
	for at < start+jumpSize {
		in, ok := arch.Decode(function.From(at), cpu.Place{Address: at})
		if !ok {
			return cpu.Stretch{}
		}
		switch code := function.From(at)[:in.Size]; {
		case returned && in.Padding:
		case !returned && (in.Flow == cpu.Next || in.Flow == cpu.Returns) && a.runsAnywhere(code):
			a.emit(code...)
			returned = in.Flow == cpu.Returns
		case !returned && a.word == 4 && code[0] == opcodeCall:
			// 32-bit code learns its own address from a call, so that must seem to come from there.
			a.emit(opcodePushValue)
			a.emit32(in.End())
			a.branch(in.End()+uint64(binary.LittleEndian.Uint32(code[1:])), opcodeJump)
		default:
			return cpu.Stretch{}
		}
		at = in.End()
	}
	a.branch(at, opcodeJump)
	jump := assembler{Stretch: &cpu.Stretch{Address: start}}
	jump.branch(a.Address, opcodeJump)
	return *jump.Stretch
}

func (a *assembler) runsAnywhere(code []byte) bool {
	decoded, err := x86asm.Decode(code, 8*a.word)
	return err == nil && decoded.Len == len(code) && decoded.PCRel == 0
}

func (a *assembler) Set(v cpu.Var, value uint64) {
	a.prefix(0, a.numbers[v])
	a.emit(0xb8 | a.numbers[v]&7)
	a.emit(binary.LittleEndian.AppendUint64(nil, value)[:a.word]...)
}

func (a *assembler) Move(v, from cpu.Var) { a.onRegisters(opcodeStore, a.numbers[v], a.numbers[from]) }
func (a *assembler) Add(v, other cpu.Var) { a.onRegisters(opcodeAdd, a.numbers[v], a.numbers[other]) }
func (a *assembler) And(v, other cpu.Var) { a.onRegisters(opcodeAnd, a.numbers[v], a.numbers[other]) }

func (a *assembler) Subtract(v, other cpu.Var) {
	a.onRegisters(opcodeSubtract, a.numbers[v], a.numbers[other])
}

func (a *assembler) ShiftLeft(v cpu.Var, bits int) {
	a.onRegisters(0xc1, a.numbers[v], 4)
	a.emit(byte(bits))
}

func (a *assembler) Load(v, base cpu.Var, offset int)  { a.onMemory(v, base, offset, opcodeLoad) }
func (a *assembler) Store(v, base cpu.Var, offset int) { a.onMemory(v, base, offset, opcodeStore) }
func (a *assembler) StackPointer(v cpu.Var)            { a.onRegisters(opcodeStore, a.numbers[v], numberSP) }

func (a *assembler) JumpIf(left cpu.Var, is cpu.Comparison, right cpu.Var, target uint64) {
	a.onRegisters(opcodeCompare, a.numbers[left], a.numbers[right])
	a.branch(target, 0x0f, [...]byte{cpu.Equal: 0x84, cpu.NotEqual: 0x85, cpu.Below: 0x82, cpu.NotBelow: 0x83}[is])
}

// ThreadPointer reads the first word of the thread's own segment, which points to itself.
func (a *assembler) ThreadPointer() {
	if a.word == 8 {
		a.emit(0x64, 0x48, opcodeLoad, 0x3c, 0x25) // mov rdi, fs:[...]
	} else {
		a.emit(0x65, opcodeLoad, 0x1d) // mov ebx, gs:[...]
	}
	a.emit32(0)
}

func (a *assembler) FetchAdd() {
	a.Move(cpu.V0, cpu.V3)
	a.emit(0xf0)                              // lock
	a.onMemory(cpu.V0, cpu.V2, 0, 0x0f, 0xc1) // xadd
}

func (a *assembler) Copy() {
	a.onStack(opcodePush, numberDI)
	a.onRegisters(opcodeStore, numberDI, a.numbers[cpu.V0])
	a.onRegisters(opcodeStore, numberSI, a.numbers[cpu.V1])
	a.onRegisters(opcodeStore, numberCX, a.numbers[cpu.V2])
	a.emit(0xf3, 0xa4) // rep movsb
	a.onStack(opcodePop, numberDI)
}

func (a *assembler) SystemCall(number uint64) {
	a.Set(cpu.Scratch, number)
	if a.word == 8 {
		a.emit(0x0f, 0x05) // syscall
	} else {
		a.emit(0xcd, 0x80) // int 0x80
	}
	a.onRegisters(opcodeStore, a.numbers[cpu.V0], numberAX)
}
