package analyze

import (
	"iter"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/origin"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// place is an address in a module's image. The zero place is outside every module.
type place struct {
	module *module.Module
	offset uint64
}

func placeOf(frame *unwind.Frame) place {
	if frame.Module == nil {
		return place{}
	}
	return place{frame.Module, frame.Offset()}
}

// symbolize looks each distinct pc up once.
func (b *builder) symbolize() {
	places := map[*module.Module][]place{}
	b.chains[place{}] = []report.Frame{{}}
	for _, stack := range b.stacks {
		for i := range stack.Frames {
			at := placeOf(&stack.Frames[i])
			if _, seen := b.chains[at]; !seen {
				if places[at.module] == nil {
					b.used = append(b.used, at.module)
				}
				b.chains[at], places[at.module] = nil, append(places[at.module], at)
			}
		}
	}
	// The places in one module wait for the same things, so all modules start at once.
	var mu sync.Mutex
	parallel.For(len(b.used), func(i int) {
		within := places[b.used[i]]
		parallel.For(len(within), func(j int) {
			chain := b.chainAt(within[j])
			mu.Lock()
			defer mu.Unlock()
			b.chains[within[j]] = chain
		})
	})
	b.shortenNames()
}

func (b *builder) chainAt(at place) []report.Frame {
	calls := at.module.Image().Symbols().LookupFrame(at.offset)
	if len(calls) == 0 {
		calls = []symbol.Frame{{}}
	}
	if last := &calls[len(calls)-1]; b.snapshot.OriginOf(at.module, symbol.Frame{}) == origin.Own {
		*last = at.module.Image().Symbols().Unfold(at.offset, *last, symbol.Caller{})
	}
	chain := appendChain(nil, report.Frame{Module: at.module.Path}, calls)
	for i, call := range calls {
		chain[i].Library = b.snapshot.OriginOf(at.module, call) != origin.Own
	}
	return chain
}

// nameByCaller settles which of the functions that share a frame's code it is, if its caller's debug info says.
func (b *builder) nameByCaller(listed *report.Frame, frames []unwind.Frame) {
	chain := unwind.UnfoldedChain(frames)
	call := chain[len(chain)-1]
	if call.Function != listed.Function {
		listed.Function, listed.Name = call.Function, names.Short(call.Function)
		listed.Library = b.snapshot.OriginOf(frames[0].Module, symbol.Frame{Function: call.Function, Linkage: call.Linkage}) != origin.Own
	}
	setCaveat(listed, call.Caveat)
}

func setCaveat(frame *report.Frame, caveat *names.Caveat) {
	if caveat == nil {
		caveat = &names.Caveat{}
	}
	frame.SameCode, frame.FoldedInto, frame.PastSymbol = caveat.SameCode, caveat.FoldedInto, caveat.PastSymbol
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
		thread.Frames = b.appendFrames(thread.Frames, &stack.Frames[i])
		starts[i+1] = len(thread.Frames)
		if last := &thread.Frames[len(thread.Frames)-1]; last.SameCode != nil {
			b.nameByCaller(last, stack.Frames[i:])
		} else if last.PastSymbol != 0 && last.Offset != nil {
			// A return address was stepped back to be looked up.
			last.PastSymbol += uint64(*last.Offset) - stack.Frames[i].Offset()
		}
	}
	for i := range stack.Frames {
		if cycle := stack.Frames[i].Cycle; cycle.Times > 0 {
			thread.Frames[starts[i]].Cycle = &report.Cycle{Frames: starts[i+cycle.Frames] - starts[i], Times: cycle.Times}
		}
	}
	markStartup(thread.Frames)
	return thread
}

func (b *builder) countFrames(stack *unwind.Stack) (count int) {
	for i := range stack.Frames {
		count += len(b.chains[placeOf(&stack.Frames[i])])
	}
	return count
}

// appendFrames appends one frame of a stack, after the calls that are inlined into it.
func (b *builder) appendFrames(frames []report.Frame, frame *unwind.Frame) []report.Frame {
	first, chain := len(frames), b.chains[placeOf(frame)]
	var pc, offset *report.Address
	if frame.Entry {
		// Only its function is known.
		frames = append(frames, chain[len(chain)-1])
		frames[first].Line, frames[first].Column = 0, 0
	} else {
		frames = append(frames, chain...)
		// One allocation serves both pointers.
		addresses := &[2]report.Address{report.Address(frame.PC.Address())}
		if pc = &addresses[0]; frame.Module != nil {
			addresses[1], offset = *pc-report.Address(frame.Module.Bias), &addresses[1]
		}
	}
	for i := first; i < len(frames); i++ {
		listed := &frames[i]
		listed.PC, listed.Offset, listed.SP = pc, offset, report.Address(frame.SP)
		listed.FoundBy, listed.Trampoline = string(frame.FoundBy), frame.Trampoline
	}
	frames[first].LostBytes, frames[first].AfterTailCalls = frame.LostBytes, frame.AfterTailCalls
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

// AppendLoneChain appends the frames at an address of which only the module is known, and not the process.
func AppendLoneChain(frames []report.Frame, base report.Frame, chain []symbol.Frame) []report.Frame {
	frames = appendChain(frames, base, chain)
	for i, call := range chain {
		code := origin.Code{Program: base.Module, Library: base.Module, Function: call.Function, Linkage: call.Linkage, File: call.File}
		frame := &frames[len(frames)-len(chain)+i]
		frame.Name, frame.Library = names.Short(call.Function), origin.Of(code) != origin.Own
	}
	return frames
}

// appendChain appends a copy of base for each function in a chain of inlined calls.
func appendChain(frames []report.Frame, base report.Frame, chain []symbol.Frame) []report.Frame {
	for i, link := range chain {
		base.Function, base.Object, base.Inlined = link.Function, link.Object, i < len(chain)-1
		base.File, base.Line, base.Column = link.File, link.Line, link.Column
		setCaveat(&base, link.Caveat)
		frames = append(frames, base)
	}
	return frames
}

// markStartup finds the runtime's frames that only their place in a stack gives away:
// the main that rustc writes, and the entry point of a stripped program.
func markStartup(frames []report.Frame) {
	const deepest = 6 // main, and the C library's frames below it
	for i := max(len(frames)-deepest, 1); i < len(frames); i++ {
		frame, callee := &frames[i], frames[i-1].Function
		if frame.Function == "main" && strings.HasPrefix(callee, "std::rt::lang_start") ||
			frame.Function == "" && i == len(frames)-1 && strings.HasPrefix(callee, "__libc_start_main") {
			frame.Library = true
		}
	}
}

// markFault marks the innermost listed frame that one of the first thread's frames became.
func markFault(r *report.Report, atFault int) {
	if r.Crash == nil || r.Crash.Kind == report.KindTimeout {
		return
	}
	for index, chain := range chainsOf(r.Threads[0].Frames) {
		if index == atFault {
			chain[0].AtFault = true
			return
		}
	}
}
