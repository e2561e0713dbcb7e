package value

import (
	"cmp"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/tls"
	"github.com/backtrail/backtrail/internal/unwind"
)

// Process is what the stacks of one snapshot share. It is safe for concurrent use.
type Process struct {
	Environment *Environment
	Storage     *tls.Storage

	snap   *snapshot.Snapshot
	arch   *cpu.Arch
	scopes parallel.Memo[scopeKey, func() *debuginfo.Scope]
	tables parallel.Memo[uint64, virtualTable]
}

type scopeKey struct {
	module *module.Module
	offset uint64
	detail debuginfo.Detail
}

// NewProcess returns a process, which reads nothing until it is asked.
func NewProcess(snap *snapshot.Snapshot) *Process {
	return &Process{Environment: newEnvironment(snap), Storage: tls.New(snap), snap: snap, arch: snap.Arch}
}

var noScope debuginfo.Scope

// ScopeOf returns a frame's variables: an empty scope if none are known.
func (p *Process) ScopeOf(frame *unwind.Frame, detail debuginfo.Detail) *debuginfo.Scope {
	if frame.Module == nil || frame.Trampoline {
		return &noScope
	}
	offset := frame.Offset()
	if frame.PC.IsReturn() {
		// GCC ends the range of a register that the call changes at the call's last byte, which may be in a delay slot.
		offset = frame.PC.Lookup() - frame.Module.Bias
	}
	return p.scopes.Get(scopeKey{frame.Module, offset, detail}, func(key scopeKey) func() *debuginfo.Scope {
		return sync.OnceValue(func() *debuginfo.Scope {
			return cmp.Or(key.module.Image().Symbols().Scope(key.offset, key.detail), &noScope)
		})
	})()
}

// Prepare reads, on all cores, the scopes of some stacks' frames.
func (p *Process) Prepare(stacks []unwind.Stack, detail debuginfo.Detail) {
	var distinct []*unwind.Frame
	seen := map[uint64]bool{}
	for _, stack := range stacks {
		for i := range stack.Frames {
			if frame := &stack.Frames[i]; !seen[frame.PC.Lookup()] {
				seen[frame.PC.Lookup()], distinct = true, append(distinct, frame)
			}
		}
	}
	parallel.For(len(distinct), func(i int) { p.ScopeOf(distinct[i], detail) })
}

// Stack is one thread's frames. It, and the frames and values that it gives, are for one goroutine.
type Stack struct {
	*Process
	// Radix, if set, is that in which all integers are written: characters, enums and flags too.
	Radix int

	thread *snapshot.Thread
	frames []unwind.Frame
	damage []stretch
	load   func(address uint64, size int) (uint64, bool)

	// recent holds frames by the low bits of their indexes, since each is asked for again by its callees.
	recent [8]*Frame

	// passed keeps what callers passed, and nesting counts the questions to them that are open.
	passed  map[entryKey]entryResult
	nesting int

	// These are used again for each variable, which saves most of the allocations of a report.
	pieces  []dwarfexpr.Piece
	text    []byte
	scratch assembly
}

// Stack returns the way into a thread's frames, with the damage that they show at this point.
func (p *Process) Stack(stack *unwind.Stack) *Stack {
	s := &Stack{Process: p, thread: stack.Thread, frames: stack.Frames, passed: map[entryKey]entryResult{}}
	for i := range stack.Frames {
		if damage := stack.Frames[i].Damage; damage != nil && damage.Start < damage.End {
			s.damage = append(s.damage, stretch{damage.Start, damage.End})
		}
	}
	// What an overflow wrote is not the program's value.
	s.load = func(address uint64, size int) (uint64, bool) {
		value, ok := p.snap.Uint(address, size)
		return value, ok && !s.Damaged(address, uint64(size))
	}
	return s
}

// Damaged reports whether an overflow wrote over any of a stretch of the stack.
func (s *Stack) Damaged(address, size uint64) bool {
	return slices.ContainsFunc(s.damage, func(damage stretch) bool { return damage.overlaps(address, size) })
}

// adjoin reports whether one frame is the other's caller, with no gap, fold or signal between them.
func adjoin(callee, caller *unwind.Frame) bool {
	return callee.State != nil && caller.State != nil && !callee.Trampoline && !caller.Trampoline &&
		caller.PC.IsReturn() && !caller.Entry && caller.LostBytes == 0 && callee.State.CFA == caller.SP
}

// RealCaller returns the next frame outwards that is on the stack, as a tail call is not, if it adjoins.
func (s *Stack) RealCaller(index int) (int, bool) {
	callee, caller := index, index+1
	for callee > 0 && s.frames[callee].FoundBy == unwind.TailCall {
		callee--
	}
	for caller < len(s.frames) && s.frames[caller].FoundBy == unwind.TailCall {
		caller++
	}
	return caller, caller < len(s.frames) && adjoin(&s.frames[callee], &s.frames[caller])
}

// RealCallee is RealCaller, inwards.
func (s *Stack) RealCallee(index int) (int, bool) {
	callee := index - 1
	for callee >= 0 && s.frames[callee].FoundBy == unwind.TailCall {
		callee--
	}
	return callee, callee >= 0 && adjoin(&s.frames[callee], &s.frames[index])
}

// Frame is one call in progress, with its variables. Their locations are evaluated in it.
type Frame struct {
	*unwind.Frame
	*Stack
	Index int
	// Scope is empty if no variables are known.
	Scope *debuginfo.Scope

	detail  debuginfo.Detail
	context dwarfexpr.Context
	// inFrameBase guards against a frame base that is given in terms of itself.
	inFrameBase bool
	// noStorage is set once an expression has needed the thread's own storage, and that was not found.
	noStorage Absence
}

// Frame returns a frame of the stack. A whole one that has been taken down is seen as it last stood.
func (s *Stack) Frame(index int, detail debuginfo.Detail) *Frame {
	recent := &s.recent[index%len(s.recent)]
	if f := *recent; f != nil && f.Index == index && f.detail == detail {
		return f
	}
	frame := &s.frames[index]
	if detail == debuginfo.WholeFrame && frame.Damage != nil && frame.Damage.Body != nil {
		frame = frame.Damage.Body
	}
	*recent = s.newFrame(index, frame, s.ScopeOf(frame, detail), detail)
	return *recent
}

func (s *Stack) newFrame(index int, frame *unwind.Frame, scope *debuginfo.Scope, detail debuginfo.Detail) *Frame {
	f := &Frame{Frame: frame, Stack: s, Index: index, Scope: scope, detail: detail}
	f.context = dwarfexpr.Context{
		PointerSize: s.arch.PointerSize, Order: s.arch.Order, Memory: s.load, Register: f.registerWord,
		Frame: machine{f}, Unit: f.Scope.Unit,
	}
	if frame.Module != nil {
		f.context.Bias = frame.Module.Bias
	}
	return f
}
