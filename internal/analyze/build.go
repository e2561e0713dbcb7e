// Package analyze makes the report of a snapshot: it walks each thread, names the frames,
// has the cause explained, and looks inside the frames as far as it was asked to.
package analyze

import (
	"encoding/hex"
	"iter"
	"slices"

	"github.com/backtrail/backtrail/internal/explain"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/origin"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// place is an address in a module's image.
type place struct {
	module *module.Module
	offset uint64
}

// builder makes one report.
type builder struct {
	snapshot *snapshot.Snapshot
	options  Options
	given    []*module.Image
	stacks   []unwind.Stack
	chains   map[place][]symbol.Frame
	// libraries says of each call in a chain whether it is a library's.
	libraries map[place][]bool
	// used holds the modules that a frame is in, in order of appearance.
	used []*module.Module
}

// Build unwinds, symbolizes and explains a snapshot. The report shares no memory with it.
// given are the files that the user named, so that one that goes unused can be pointed out.
func Build(s *snapshot.Snapshot, options Options, given ...*module.Image) *report.Report {
	b := builder{snapshot: s, options: options, given: given, chains: map[place][]symbol.Frame{}, libraries: map[place][]bool{}}
	b.walk()
	if s.Fault != nil && len(b.stacks) > 0 && explain.IsPause(s, &b.stacks[0]) {
		s.Fault = nil
		b.walk()
	}
	b.symbolize(b.stacks)
	r := &report.Report{Version: report.Version, Arch: s.Arch.Name, Process: s.Process, Program: s.Program, Windows: s.Windows}
	r.PointerSize, r.ShowLocals, r.ShowAnatomy = s.Arch.PointerSize, options.Locals, options.Anatomy
	for _, register := range s.Arch.Display {
		r.RegisterOrder = append(r.RegisterOrder, s.Arch.RegisterNames[register])
	}
	r.Threads = make([]report.Thread, len(b.stacks))
	parallel.For(len(b.stacks), func(i int) { r.Threads[i] = b.thread(&b.stacks[i]) })
	var cause explain.Cause
	if s.Fault != nil && len(b.stacks) > 0 {
		cause = explain.Crash(s, &b.stacks[0])
		r.Crash = b.crash(cause)
	}
	damage := b.explainDamage(r, &cause)
	b.lookInside(r, cause)
	r.Modules = b.modules()
	r.Warnings = append([]string{}, slices.Concat(s.Warnings, damage, b.advice(), b.quoteSources(r))...)
	return r
}

// symbolize looks each distinct pc up once.
func (b *builder) symbolize(stacks []unwind.Stack) {
	var places []place
	for _, stack := range stacks {
		for i := range stack.Frames {
			frame := &stack.Frames[i]
			if frame.Module == nil {
				continue
			}
			at := place{frame.Module, frame.Offset()}
			if _, seen := b.chains[at]; !seen {
				b.chains[at], places = nil, append(places, at)
				if !slices.Contains(b.used, at.module) {
					b.used = append(b.used, at.module)
				}
			}
		}
	}
	chains := make([][]symbol.Frame, len(places))
	parallel.For(len(places), func(i int) {
		chains[i] = places[i].module.Image().Symbols().Lookup(places[i].offset, nil)
	})
	for i, at := range places {
		b.chains[at] = chains[i]
		for j := range max(len(chains[i]), 1) {
			call := append(chains[i], symbol.Frame{})[j]
			b.libraries[at] = append(b.libraries[at], originOf(b.snapshot, at.module, call) != origin.Own)
		}
	}
}

func (b *builder) thread(stack *unwind.Stack) report.Thread {
	thread := report.Thread{
		ID: stack.Thread.ID, Name: stack.Thread.Name, End: string(stack.End), Registers: report.Registers{},
		Frames: make([]report.Frame, 0, b.countFrames(stack)),
	}
	for _, register := range b.snapshot.Arch.Display {
		if value, ok := stack.Thread.Registers.Get(register); ok {
			thread.Registers[b.snapshot.Arch.RegisterNames[register]] = report.Address(value)
		}
	}
	// starts[i] is the index of the first listed frame that frame i becomes.
	starts := make([]int, len(stack.Frames)+1)
	for i := range stack.Frames {
		thread.Frames = b.appendFrames(thread.Frames, stack, i)
		starts[i+1] = len(thread.Frames)
	}
	for i := range stack.Frames {
		if cycle := stack.Frames[i].Cycle; cycle.Times > 0 {
			thread.Frames[starts[i]].Cycle = &report.Cycle{Frames: starts[i+cycle.Frames] - starts[i], Times: cycle.Times}
		}
	}
	return thread
}

func (b *builder) countFrames(stack *unwind.Stack) (count int) {
	for i := range stack.Frames {
		if count++; stack.Frames[i].Module != nil {
			count += max(len(b.chains[place{stack.Frames[i].Module, stack.Frames[i].Offset()}])-1, 0)
		}
	}
	return count
}

// appendFrames appends one frame of a stack, after the calls that are inlined into it.
func (b *builder) appendFrames(frames []report.Frame, stack *unwind.Stack, index int) []report.Frame {
	frame := &stack.Frames[index]
	base := report.Frame{SP: report.Address(frame.SP), FoundBy: string(frame.FoundBy), Trampoline: frame.Trampoline}
	// One allocation serves both pointers.
	addresses := &[2]report.Address{report.Address(frame.PC.Address())}
	if !frame.Entry {
		base.PC = &addresses[0]
	}
	chain := []symbol.Frame{{}}
	if m := frame.Module; m != nil {
		base.Module = m.Path
		if !frame.Entry {
			addresses[1], base.Offset = report.Address(frame.PC.Address()-m.Bias), &addresses[1]
		}
		if known := b.chains[place{m, frame.Offset()}]; len(known) > 0 {
			chain = known
		}
	}
	if frame.Entry {
		outer := chain[len(chain)-1]
		chain = []symbol.Frame{{Function: outer.Function, File: outer.File, Object: outer.Object}}
	}
	first := len(frames)
	frames = AppendChain(frames, base, chain)
	frames[first].LostBytes = frame.LostBytes
	if frame.Module != nil {
		libraries := b.libraries[place{frame.Module, frame.Offset()}]
		for i, library := range libraries[len(libraries)-len(chain):] {
			frames[first+i].Library = library
		}
	}
	return frames
}

// chainsOf yields the index of each frame of a stack, and the listed frames that it became.
func chainsOf(frames []report.Frame) iter.Seq2[int, []report.Frame] {
	return func(yield func(int, []report.Frame) bool) {
		index, start := 0, 0
		for i := range frames {
			if frames[i].Inlined {
				continue
			}
			if !yield(index, frames[start:i+1]) {
				return
			}
			index, start = index+1, i+1
		}
	}
}

// AppendChain appends a copy of base for each function in a chain of inlined calls.
func AppendChain(frames []report.Frame, base report.Frame, chain []symbol.Frame) []report.Frame {
	for i, link := range chain {
		base.Function, base.Object, base.Inlined = link.Function, link.Object, i < len(chain)-1
		base.File, base.Line, base.Column = link.File, link.Line, link.Column
		frames = append(frames, base)
	}
	return frames
}

func (b *builder) crash(cause explain.Cause) *report.Crash {
	crash := &report.Crash{
		Thread: b.stacks[0].Thread.ID, Signal: cause.Signal,
		Kind: string(cause.Kind), Access: string(cause.Access), Summary: cause.Summary,
	}
	if cause.HasAddress {
		crash.Address = new(report.Address(cause.Address))
	}
	return crash
}

// modules lists every module, but opens the files only of those that a frame is in.
func (b *builder) modules() []report.Module {
	modules := make([]report.Module, len(b.snapshot.Modules))
	for i, m := range b.snapshot.Modules {
		modules[i] = report.Module{Path: m.Path, Base: report.Address(m.Base), ID: hex.EncodeToString(m.ID), Main: m.Main}
		if m.Main || slices.Contains(b.used, m) {
			modules[i].Symbols = string(m.Image().Symbols().Kind)
		}
	}
	return modules
}
