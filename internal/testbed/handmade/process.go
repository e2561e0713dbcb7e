package handmade

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

const stackBottom, stackTop = 0x7ff000000000, 0x7ff000020000

// Process is a program with one thread, which a test moves by hand.
type Process struct {
	*snapshot.Snapshot
	*snapshot.Thread
	// Slots holds where each function that has been entered keeps its return address.
	Slots map[string]uint64

	program *Program
	stack   []byte
	// running is the function that the thread is in.
	running string
}

// Run returns a process in which main has made some nested calls.
func (p *Program) Run(calls ...string) *Process {
	process := &Process{Thread: &snapshot.Thread{ID: 1}, Slots: map[string]uint64{}, program: p, stack: make([]byte, stackTop-stackBottom)}
	process.Snapshot = &snapshot.Snapshot{
		Arch: p.Arch, Threads: []*snapshot.Thread{process.Thread},
		Memory: snapshot.Blocks{{Address: stackBottom, Data: process.stack}},
		Regions: []snapshot.Region{
			{Start: base, End: p.image.End, Readable: true, Executable: true, Path: "program"},
			{Start: stackBottom, End: stackTop, Readable: true, Writable: true},
		},
		Modules: []*module.Module{{Path: "program", Base: base, End: p.image.End, Main: true, Load: func() (*module.Image, error) { return p.image, nil }}},
	}
	process.running = "_start"
	process.Registers.Put(p.Arch.SP, stackTop-0x100)
	process.Enter(append([]string{"main"}, calls...)...)
	return process
}

// SP returns the stack pointer.
func (p *Process) SP() uint64 { return p.Registers.Value(p.Arch.SP) }

// Call makes the running function's call of another, and stops at the callee's first instruction.
func (p *Process) Call(callee string) {
	returns := p.program.Return(p.running, callee)
	if p.Registers.Put(p.Arch.LR, returns); p.Arch.CallPushes() {
		p.Registers.Put(p.Arch.SP, p.SP()-8)
		p.Write(p.SP(), returns)
	}
	p.Registers.Put(p.Arch.PC, p.program.Start(callee))
	p.running = callee
}

// Enter makes some nested calls, and stops after the last one's prologue.
func (p *Process) Enter(calls ...string) {
	for _, callee := range calls {
		cfa := p.SP()
		p.Call(callee)
		p.Registers.Put(p.Arch.SP, cfa-p.program.functions[callee].Frame)
		if p.Slots[callee] = cfa - 8; !p.Arch.CallPushes() {
			p.Slots[callee] = p.SP() + 8
			p.Write(p.Slots[callee], p.Registers.Value(p.Arch.LR))
		}
		p.Registers.Put(p.Arch.PC, p.program.Return(callee, ""))
	}
}

// Leave returns from the running function, to whatever its slot holds. What it wrote stays on the stack.
func (p *Process) Leave(to string) {
	returns, _ := p.Snapshot.Pointer(p.Slots[p.running])
	p.Registers.Put(p.Arch.LR, returns)
	p.Registers.Put(p.Arch.PC, returns)
	p.Registers.Put(p.Arch.SP, p.SP()+p.program.functions[p.running].Frame)
	p.running = to
}

// Write sets a word of the stack.
func (p *Process) Write(address, word uint64) {
	binary.LittleEndian.PutUint64(p.stack[address-stackBottom:], word)
}

// Cut leaves the stack from an address up out of the snapshot, as a truncated core does.
func (p *Process) Cut(address uint64) {
	p.Memory = snapshot.Blocks{{Address: stackBottom, Data: p.stack[:address-stackBottom]}}
}

// Describe writes a stack on one line: each function, with any doubt about it, and then the end.
func Describe(stack unwind.Stack) string {
	var words []string
	for _, frame := range stack.Frames {
		if frame.LostBytes > 0 {
			words = append(words, fmt.Sprintf("(%d lost)", frame.LostBytes))
		}
		word := frame.Function()
		if word == "" {
			word = "??"
		}
		if frame.FoundBy == unwind.Inferred || frame.FoundBy == unwind.Recovered {
			word += ":" + string(frame.FoundBy)
		}
		if frame.Cycle.Times > 0 {
			word += fmt.Sprintf("[%dx%d]", frame.Cycle.Frames, frame.Cycle.Times)
		}
		words = append(words, word)
	}
	return strings.Join(append(words, string(stack.End)), " ")
}
