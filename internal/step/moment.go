package step

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/backtrail/backtrail/internal/anatomy"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/recovery"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// moment is a stopped thread, and the instruction that it is about to run.
type moment struct {
	arch      *cpu.Arch
	process   int
	registers cpu.Registers
	state     State
	place     symbol.Frame
	// source is nil if the place has no line.
	source    *source.File
	caller    string
	arguments []report.Value
	// result is the type that the function returns, if that is known.
	result *debuginfo.Type

	pc, next uint64
	flow     cpu.Flow
	text     string
	// decoded has no Op if x86asm does not know the instruction.
	decoded x86asm.Inst
	// target names where it calls or jumps, and global the static variable that it uses.
	target, global string
	accesses       []access
	neighbours     []listed
}

// access is a use of memory at a known address.
type access struct {
	address uint64
	write   bool
}

// observe takes down all that is needed of a moment, with the caller's frame too if the thread is inside the function.
func observe(s *snapshot.Snapshot, files *source.Files, inside, att bool) *moment {
	thread := s.Threads[0]
	m := &moment{arch: s.Arch, process: s.Process, registers: thread.Registers, pc: thread.Registers.Value(s.Arch.PC)}
	stack := recovery.NewWalker(s).Walk(thread)
	inspector := anatomy.New(s)
	inspector.Stepping = true
	if m.place = placeOf(&stack.Frames[0]); m.place.Line > 0 {
		m.source = files.Open(stack.Frames[0].Module.Image(), stack.Frames[0].Offset(), m.place.File, m.place.Line)
	}
	m.readInstruction(s, inspector, att)
	for _, line := range inspector.Instructions(&stack.Frames[0]) {
		m.neighbours = append(m.neighbours, listed{line.Address, textOf(s, inspector, uint64(line.Address), att), m.place.Function, line.Line})
	}
	frames := []int{0}
	caller := slices.IndexFunc(stack.Frames[1:], func(f unwind.Frame) bool { return f.FoundBy != unwind.TailCall }) + 1
	if inside && caller > 0 {
		frames, m.caller = []int{caller, 0}, stack.Frames[caller].Function()
	}
	m.readState(&stack, inspector.Stack(&stack), frames, inside)
	if frame := &stack.Frames[0]; inside && frame.Module != nil {
		if values := inspector.Values.Stack(&stack).Frame(0, debuginfo.Arguments).Variables(nil); len(values) > 0 {
			m.arguments = values[len(values)-1].Arguments
		}
		if scope := frame.Module.Image().Symbols().Scope(frame.Offset(), debuginfo.WholeFrame); scope != nil {
			m.result = scope.Result
		}
	}
	return m
}

// placeOf returns a frame's line, under the name of the function that owns the frame.
func placeOf(frame *unwind.Frame) symbol.Frame {
	chain := frame.Chain()
	if len(chain) == 0 {
		return symbol.Frame{}
	}
	return symbol.Frame{Function: chain[len(chain)-1].Function, File: chain[0].File, Line: chain[0].Line}
}

func (m *moment) readInstruction(s *snapshot.Snapshot, inspector *anatomy.Process, att bool) {
	code := snapshot.Read(s, m.pc, cpu.MaxInstructionSize)
	in, _ := s.Arch.Decode(code, cpu.Place{Address: m.pc})
	m.next, m.flow, m.text = in.End(), in.Flow, textOf(s, inspector, m.pc, att)
	if decoded, err := x86asm.Decode(code, 8*s.Arch.PointerSize); err == nil && decoded.Len == in.Size && !strings.HasPrefix(m.text, "(") {
		m.decoded = decoded
	}
	if offset, ok := m.decoded.Args[0].(x86asm.Rel); ok {
		target := s.Arch.Wrap(m.next + uint64(offset))
		m.target = cmp.Or(inspector.Label(target), report.Address(target).String())
	}
	for _, use := range s.Arch.Accesses(&in) {
		address, known := use.Address(s.Arch, &m.registers)
		if !known {
			continue
		}
		m.accesses = append(m.accesses, access{address, use.Write})
		if owner := s.ModuleAt(address); owner != nil {
			if found, ok := owner.Image().Symbols().At(address - owner.Bias); ok && found.Data {
				m.global = symbol.Demangle(found.Name)
			}
		}
	}
}

func textOf(s *snapshot.Snapshot, inspector *anatomy.Process, address uint64, att bool) string {
	code := snapshot.Read(s, address, cpu.MaxInstructionSize)
	size, text := s.Arch.Disassemble(code, cpu.Place{Address: address}, inspector.Label)
	decoded, err := x86asm.Decode(code, 8*s.Arch.PointerSize)
	// A direct call or jump is the same in both syntaxes.
	if _, relative := decoded.Args[0].(x86asm.Rel); att && err == nil && decoded.Len == size && !relative && !strings.HasPrefix(text, "(") {
		return x86asm.GNUSyntax(decoded, address, nil)
	}
	return cmp.Or(text, "(no instruction)")
}

// repeats reports whether the instruction has a rep prefix, and so takes many steps of the CPU's.
func (m *moment) repeats() bool { return strings.HasPrefix(m.text, "rep") && m.flow == cpu.Next }

func (m *moment) readState(stack *unwind.Stack, reader *anatomy.Stack, frames []int, inside bool) {
	m.state = State{Registers: report.Registers{}, Slots: []Slot{}}
	for _, register := range m.arch.Display {
		m.state.Registers[m.arch.RegisterNames[register]] = report.Address(m.registers.Value(register))
	}
	baseName, base := m.arch.RegisterNames[m.arch.SP], report.Address(m.sp())
	for _, index := range frames {
		layout, function := reader.Layout(index), stack.Frames[index].Function()
		for _, slot := range layout.Slots {
			m.state.Slots = append(m.state.Slots, Slot{Slot: slot, Function: function, Callee: inside && index == 0})
		}
		if index == 0 && layout.FramePointer != "" {
			baseName, base = layout.FramePointer, layout.FP
		}
	}
	for i := range m.state.Slots {
		slot := &m.state.Slots[i]
		slot.Offset = fmt.Sprintf("%s%+d", baseName, int64(slot.Address-base))
	}
}

func (m *moment) inStub() bool { return strings.HasSuffix(m.place.Function, "@plt") }

func (m *moment) sp() uint64 { return m.registers.Value(m.arch.SP) }

// used returns the address of the first memory that the instruction writes, or reads.
func (m *moment) used(write bool) (uint64, bool) {
	i := slices.IndexFunc(m.accesses, func(a access) bool { return a.write == write })
	if i < 0 {
		return 0, false
	}
	return m.accesses[i].address, true
}
