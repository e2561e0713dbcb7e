package step

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/process"
	"github.com/backtrail/backtrail/internal/snapshot"
)

const (
	// MaxDepth is how many calls deep Options.Into goes. The unwinder folds a recursion that is any deeper.
	MaxDepth = 32
	// maxBindingSteps is more than the loader takes to bind a function, not counting its own calls.
	maxBindingSteps = 200
)

// crossing is a thread's way from a call, or from what may be a tail call, to the function that it leads to.
// Only there is it known whose function that is, since pointers and the PLT hide it.
type crossing struct {
	// returnSlot is where the address returnTo is on the stack.
	returnSlot, returnTo uint64
	isJump               bool
	steps                int
}

// crossingFrom returns the crossing that a moment's instruction begins, or nil.
func crossingFrom(s *snapshot.Snapshot, m *moment) *crossing {
	switch {
	case m.flow == cpu.Calls:
		return &crossing{returnSlot: m.sp() - uint64(s.Arch.PointerSize), returnTo: m.next}
	case m.flow == cpu.Jumps && m.call.depth > 0 && m.sp() == m.call.returnSlot && !m.inStub():
		if returnTo, ok := s.Uint(m.sp(), s.Arch.PointerSize); ok {
			return &crossing{returnSlot: m.sp(), returnTo: returnTo, isJump: true}
		}
	}
	return nil
}

// cross returns the next move of a thread that is crossing. unseen is false once it has come to code that is followed, and there is then no move.
func (r *Recorder) cross(s *snapshot.Snapshot, a *attempt) (move process.Move, unseen bool) {
	registers, way := &s.Threads[0].Registers, a.crossing
	pc := registers.Value(s.Arch.PC)
	switch {
	case *registers == a.last().registers: // a signal came first
		return process.Move{Step: true}, true
	case pc == way.returnTo || registers.Value(s.Arch.SP) > way.returnSlot:
		a.crossing = nil
		return process.Move{}, false
	case isBinding(s) && way.steps < maxBindingSteps:
		way.steps++
		return pastBinding(s), true
	}
	a.crossing = nil
	callee := &call{caller: a.call, depth: a.call.depth + 1, returnSlot: way.returnSlot, entered: len(a.moments)}
	callee.begin(s)
	switch {
	case way.isJump && callee.origin <= a.calls[0].origin:
		return process.Move{}, false
	case !way.isJump && r.goesInto(a, callee):
		a.enter(callee)
		return process.Move{}, false
	}
	a.last().skipped = callee
	a.pads = a.landingPads()
	return process.Move{Until: append([]uint64{way.returnTo}, a.pads...), UntilSP: way.returnSlot + 1}, true
}

// goesInto reports whether a callee is followed.
func (r *Recorder) goesInto(a *attempt, callee *call) bool {
	return r.Into && a.call.depth > 0 && callee.depth <= MaxDepth && a.isAkin(callee)
}

// isAkin reports whether a callee is the program's own, or at least no more foreign than the function that was asked for.
func (a *attempt) isAkin(callee *call) bool {
	first := a.calls[0]
	return callee.function != "" && callee.origin <= first.origin && (callee.hasLines || !first.hasLines)
}

// isBinding reports whether a thread is in the PLT or the loader, on its way to a library's function.
func isBinding(s *snapshot.Snapshot) bool {
	pc := s.Threads[0].Registers.Value(s.Arch.PC)
	m := s.ModuleAt(pc)
	return m != nil && (module.IsLoader(m.Path) || m.Image().InPLT(pc-m.Bias))
}

// pastBinding takes a thread that is binding one instruction further.
func pastBinding(s *snapshot.Snapshot) process.Move {
	registers := &s.Threads[0].Registers
	in, _ := s.Arch.Decode(snapshot.Read(s, registers.Value(s.Arch.PC), cpu.MaxInstructionSize), s.Arch.Executing(registers).Place())
	if in.Flow == cpu.Calls {
		return process.Move{Until: []uint64{in.End()}}
	}
	return process.Move{Step: true}
}
