package step

import (
	"cmp"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/report"
)

// instruction is what all the moments at one pc share.
type instruction struct {
	arch  *cpu.Arch
	place symbol.Frame
	// source is nil if the place has no line.
	source     *source.File
	inPrologue bool

	pc, next uint64
	flow     cpu.Flow
	text     string
	// decoded has no Op if x86asm does not know the instruction.
	decoded x86asm.Inst
	uses    []cpu.Access
	// target names where it calls or jumps.
	target     string
	neighbours []listed
	// pads are its function's landing pads, if it is a call.
	pads []uint64
}

// codeAddress is a pc in one program or library.
type codeAddress struct {
	image *module.Image
	pc    uint64
}

// listed is a line of disassembly.
type listed struct {
	address uint64
	text    string
	line    int
}

// instruction returns the one that the thread is at. Code that no file holds may change, and is read each time.
func (v *view) instruction() *instruction {
	if v.top.Module == nil {
		return v.readInstruction()
	}
	key := codeAddress{v.top.Module.Image(), v.top.PC.Address()}
	if v.instructions[key] == nil {
		v.instructions[key] = v.readInstruction()
	}
	return v.instructions[key]
}

func (v *view) readInstruction() *instruction {
	pc := v.registers().Value(v.Arch.PC)
	code := snapshot.Read(v.Snapshot, pc, cpu.MaxInstructionSize)
	effects, _ := v.Arch.Decode(code, cpu.Place{Address: pc})
	in := &instruction{arch: v.Arch, pc: pc, next: effects.End(), flow: effects.Flow, text: v.textAt(pc), uses: v.Arch.Accesses(&effects)}
	decoded, err := x86asm.Decode(code, 8*v.Arch.PointerSize)
	if err == nil && decoded.Len == effects.Size && !strings.HasPrefix(in.text, "(") {
		in.decoded = decoded
	}
	if offset, ok := in.decoded.Args[0].(x86asm.Rel); ok {
		target := v.Arch.Wrap(in.next + uint64(offset))
		in.target = cmp.Or(v.inspector.Label(target), report.Address(target).String())
	}
	if in.flow == cpu.Calls {
		in.pads = padsOf(v.top.Frame)
	}
	// The line is that of the innermost inlined call, and the name that of the function that owns the frame.
	if chain := v.top.Chain(); len(chain) > 0 {
		in.place = symbol.Frame{Function: chain[len(chain)-1].Function, File: chain[0].File, Line: chain[0].Line}
	}
	if in.place.Line > 0 {
		in.source = v.Sources.Open(v.top.Module.Image(), v.top.Offset(), in.place.File, in.place.Line)
		in.inPrologue = v.top.Offset() >= v.top.Scope.Entry && v.top.Offset() < v.top.Scope.Body
	}
	for _, line := range v.inspector.Instructions(v.top.Frame) {
		in.neighbours = append(in.neighbours, listed{uint64(line.Address), v.textAt(uint64(line.Address)), line.Line})
	}
	return in
}

func (v *view) textAt(address uint64) string {
	code := snapshot.Read(v.Snapshot, address, cpu.MaxInstructionSize)
	size, text := v.Arch.Disassemble(code, cpu.Place{Address: address}, v.inspector.Label)
	decoded, err := x86asm.Decode(code, 8*v.Arch.PointerSize)
	// A direct call or jump is the same in both syntaxes.
	if _, relative := decoded.Args[0].(x86asm.Rel); v.ATT && err == nil && decoded.Len == size && !relative && !strings.HasPrefix(text, "(") {
		return x86asm.GNUSyntax(decoded, address, nil)
	}
	return cmp.Or(text, "(no instruction)")
}

// repeats reports whether the instruction has a rep prefix, and so takes many steps of the CPU's.
func (in *instruction) repeats() bool {
	return strings.HasPrefix(in.text, "rep") && in.flow == cpu.Next
}

func (in *instruction) inStub() bool { return strings.HasSuffix(in.place.Function, symbol.PLTSuffix) }

// moves reports whether the instruction only copies its second operand to its first.
func (in *instruction) moves() bool {
	return strings.HasPrefix(in.decoded.Op.String(), "MOV") && in.decoded.Args[1] != nil
}

// assigns reports whether a register is the instruction's first operand, and gets a value.
func (in *instruction) assigns(register cpu.Register) bool {
	op := in.decoded.Op
	onlyReads := op == x86asm.PUSH || op == x86asm.CMP || op == x86asm.TEST || op == x86asm.DIV || op == x86asm.IDIV ||
		op == x86asm.MUL || op == x86asm.IMUL && in.decoded.Args[1] == nil
	return register != cpu.None && in.register(0) == register && in.flow == cpu.Next && !onlyReads
}

// register returns the general register that an operand is, or is a part of, or else cpu.None.
func (in *instruction) register(operand int) cpu.Register { return in.registerPart(operand).register }
