package unwind

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cfi"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/format/stubs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// tracerStubs are the unwind tables of the code that `trace record` has added to a process.
type tracerStubs []rule.Table

func findTracerStubs(s *snapshot.Snapshot) (tables tracerStubs) {
	if s.Arch == nil || s.Arch.Tracing.Patching == nil {
		return nil
	}
	for _, region := range s.Regions {
		if !region.Executable || region.Path != "" {
			continue
		}
		header, ok := stubs.Parse(snapshot.Read(s, region.Start, stubs.HooksOffset), s.Arch.Order)
		if ok && header.Size <= region.End-region.Start {
			start := region.Start + header.Frames
			tables = append(tables, cfi.New(cfi.Section{
				Data: snapshot.Read(s, start, int(header.Size-header.Frames)), Address: start, PointerSize: s.Arch.PointerSize, Order: s.Arch.Order, EH: true,
			}))
		}
	}
	return tables
}

// leaveTracer puts each thread where it would be if its program had not been patched.
func (w *Walker) leaveTracer() {
	s := w.Snapshot
	if w.tracer = findTracerStubs(s); w.tracer == nil {
		return
	}
	s.Patched = true
	for _, thread := range s.Threads {
		w.leaveStub(&thread.Registers, s.Fault == nil || s.Fault.Thread != thread.ID || w.isProgramsOwn(s.Fault, &thread.Registers))
	}
	// The faults that were handled are copied, since whoever watches the process still has them.
	for fault := s.Fault; fault != nil && fault.Earlier != nil; fault = fault.Earlier {
		earlier := *fault.Earlier
		earlier.Registers = new(*earlier.Registers)
		w.leaveStub(earlier.Registers, w.isProgramsOwn(&earlier, earlier.Registers))
		fault.Earlier = &earlier
	}
}

// isProgramsOwn reports whether a fault would be the program's even inside a hook: a signal that was sent, or the end of its stack.
func (w *Walker) isProgramsOwn(fault *snapshot.Fault, registers *cpu.Registers) bool {
	// A hook takes no more stack than this.
	const hookStack = 16 << 10
	return !fault.HasAddress || fault.Address-registers.Value(w.Arch.SP)+hookStack < 2*hookStack
}

// leaveStub makes the registers those of the program's own instruction, if they stand in a stub or, if asked, in a hook that one has called.
func (w *Walker) leaveStub(registers *cpu.Registers, fromHook bool) {
	const deepestHook = 16
	if w.tracer == nil {
		return
	}
	frame := w.frameFrom(&State{Registers: *registers}, Context)
	for range deepestHook {
		for _, table := range w.tracer {
			if r, ok := table.Rule(frame.PC.Lookup()); ok {
				*registers = w.beforeStub(&frame, &r)
				return
			}
		}
		if !fromHook || frame.Trampoline {
			return
		}
		var end End
		if frame, end = w.CallerOf(&frame); end != "" {
			return
		}
	}
}

// beforeStub applies a stub's rule, under which every register that it does not name keeps its value.
func (w *Walker) beforeStub(frame *Frame, r *rule.Rule) cpu.Registers {
	own := frame.State
	own.CFA = own.Registers.Value(w.Arch.SP) + uint64(r.CFA.Offset)
	registers := own.Registers
	for i := range r.Saved {
		w.restore(frame, &r.Saved[i], &registers)
	}
	return registers
}
