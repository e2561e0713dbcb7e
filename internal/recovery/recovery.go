// Package recovery walks a stack that may be damaged, or may pass through code that nothing describes.
//
// Where a step fails there is a gap: stack that the frames found so far do not explain. The words
// above it are searched for candidates: return addresses that may be the innermost to have survived.
// Most are stale, left by calls that have returned. Two things tell the live one:
//
//   - Its chain, the frames that follow from it. Each call must be able to lead to the frame
//     below, and the last must be the thread's root.
//   - Its paths, the sequences of calls that could lead from it down to the frame below the gap.
//     If only one fills the gap exactly, its frames are inferred.
//
// The thresholds were tuned on the trials that docs/internals/recovering.md describes.
package recovery

import (
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/opencalls"
	"github.com/backtrail/backtrail/internal/unwind"
)

// Walker walks the threads of one snapshot. It is not safe for concurrent use.
type Walker struct{ walker *unwind.Walker }

// NewWalker returns a walker for a snapshot.
func NewWalker(s *snapshot.Snapshot) *Walker { return &Walker{unwind.New(s)} }

// Walk returns a thread's stack. It first trusts what it reads, which is quick.
// If that does not end well, it walks again, checking each step and recovering.
func (w *Walker) Walk(thread *snapshot.Thread) unwind.Stack {
	stack, doubtful := w.walker.Walk(thread)
	if doubtful {
		r := w.newRecovery(thread)
		stack = r.Follow(thread, r.step)
		r.Repaired = nil
	}
	return stack
}

func (w *Walker) newRecovery(thread *snapshot.Thread) *recovery {
	return &recovery{
		Walker: w.walker, thread: thread, chains: chainTable{}, word: uint64(w.walker.Arch.PointerSize),
		recorded: sync.OnceValue(func() opencalls.Stack { return opencalls.Of(w.walker.Snapshot, thread) }),
	}
}

// recovery is the careful walk of one thread.
type recovery struct {
	*unwind.Walker
	thread *snapshot.Thread
	word   uint64
	chains chainTable
	// recorded returns the thread's calls as the tracing runtime has them, which takes a search of every module's data.
	recorded func() opencalls.Stack
	// crossedGap is set once the frames no longer follow from the thread's registers alone.
	crossedGap bool
	// metUnknownCode is set once the walk has been in code that nothing describes.
	metUnknownCode bool
	// guesses and nesting count the work of guessFramePointer.
	guesses, nesting int
}

// step is an unwind.Stepper.
func (r *recovery) step(frame *unwind.Frame) (step unwind.Step) {
	if frame.Point.Root {
		return unwind.Step{End: unwind.Complete}
	}
	r.doubtGeneratedCode(frame)
	r.preferSoundRule(frame)
	switch {
	case frame.Point.Method == "":
		step = r.pastUnknownCode(frame)
	case !frame.Point.Code && r.returnedThere(frame):
		step = r.pastWildReturn(frame)
	default:
		step = r.pastAnyDamage(frame)
	}
	if by := step.Caller.FoundBy; step.End == "" && r.crossedGap && by != unwind.Signal && by != unwind.Inferred {
		step.Caller.FoundBy = unwind.Recovered
	}
	return step
}

// pastAnyDamage steps from a frame that has a rule.
func (r *recovery) pastAnyDamage(frame *unwind.Frame) unwind.Step {
	if r.isReturning(frame) && !r.isReadable(frame.SP) && r.WhyUnreadable(frame, frame.SP) == unwind.Damaged {
		// Its epilogue took the stack pointer from a slot that was overwritten, so there is nowhere to search from.
		frame.Damage = &unwind.Damage{Returned: true}
		return unwind.Step{End: unwind.Damaged}
	}
	if frame.FoundBy == unwind.Context && !r.fitFramePointer(frame) {
		frame.Damage, r.crossedGap = r.damageByLastCallee(frame), true
	}
	caller, _, end := r.checkedCaller(frame)
	if unloaded, ok := r.unloadedCaller(frame, &caller); ok {
		return unwind.Step{Caller: unloaded}
	}
	if end == unwind.Damaged && r.excusesLink(frame, &caller) {
		end = ""
	}
	switch end {
	case "":
		r.checkSavedFramePointer(frame, &caller)
	case unwind.Unreadable, unwind.Complete:
	default:
		return r.pastFailedStep(frame, end)
	}
	return unwind.Step{Caller: caller, End: end}
}

// checkSavedFramePointer marks a frame as damaged if the frame pointer that it kept for its caller is wrong.
func (r *recovery) checkSavedFramePointer(frame, caller *unwind.Frame) {
	if r.fitFramePointer(caller) {
		return
	}
	for _, slot := range frame.State.Saved {
		if slot.Register == caller.Point.Rule.CFA.Register {
			frame.Damage = &unwind.Damage{Start: slot.Address, End: slot.Address + r.word, Limit: frame.State.ReturnSlot}
			r.crossedGap = true
		}
	}
}

// pastFailedStep works out what a failed step says of the damage, and searches above it.
func (r *recovery) pastFailedStep(frame *unwind.Frame, why unwind.End) unwind.Step {
	at, g := frame.Point, r.newGap(frame.Point, frame.SP)
	// A rule that was read from the instructions may itself be what is wrong.
	g.damaged = at.Method == unwind.CFI || at.Method == unwind.Prologue && at.Checkable && why == unwind.Damaged
	_, sized := r.FrameSize(at)
	_, hasFramePointer := frame.State.Registers.Get(r.FramePointer(frame))
	if sized && g.damaged {
		g.cfa, g.floor = frame.State.CFA, frame.State.CFA
	} else if !sized && !hasFramePointer && r.metUnknownCode {
		// Its frame pointer was lost in the unknown code, and not to damage.
		g.damaged = false
	}
	if slot := frame.State.ReturnSlot; g.cfa != 0 && slot != 0 {
		frame.Damage = &unwind.Damage{Start: slot, End: slot + r.word, Body: r.bodyOf(frame)}
	} else if g.damaged {
		frame.Damage = &unwind.Damage{Start: frame.SP, End: frame.SP}
		frame.State.CFA, frame.State.ReturnSlot, frame.State.Saved = 0, 0, nil
	}
	c := r.candidateAbove(frame.Damage, g)
	if c == nil && r.mayStartCoroutine(frame) {
		frame.Damage = nil
		return unwind.Step{End: unwind.NoUnwindInfo}
	}
	return r.cross(g, frame.Damage, c)
}

// mayStartCoroutine reports whether a frame with nothing above it can be the
// first on a stack that the program set up for itself. Neither that nor damage can be proved.
func (r *recovery) mayStartCoroutine(frame *unwind.Frame) bool {
	f := r.FunctionOf(frame.Point)
	if f == nil || frame.Damage == nil || frame.Damage.Body != nil || !r.ReturnsToZero(frame) {
		return false
	}
	s, _ := f.Module.Image().Symbols().At(f.Bounds.Start)
	return s.Name != "main" && r.Graph.IsReachedIndirectly(f)
}

// candidateAbove returns the best candidate above a gap, or nil. The damage may be nil.
func (r *recovery) candidateAbove(damage *unwind.Damage, g *gap) *candidate {
	from := g.floor
	if damage != nil && r.repairFromTrace(damage) {
		from = damage.Start
	}
	return r.bestCandidate(from, r.StackTop(g.floor), g)
}

// cross steps to the far side of a gap. The candidate, and the damage, may be nil.
func (r *recovery) cross(g *gap, damage *unwind.Damage, c *candidate) unwind.Step {
	between, lost := g.fill(c)
	if damage != nil {
		r.boundDamage(damage, c, between)
	}
	switch {
	case c != nil:
	case g.damaged:
		return unwind.Step{Between: between, End: unwind.Damaged}
	case !r.isReadable(g.floor):
		return unwind.Step{End: unwind.Unreadable}
	default:
		return unwind.Step{End: unwind.NoUnwindInfo}
	}
	r.crossedGap = true
	caller := r.bareFrame(c.frameID, unwind.Recovered)
	if _, repaired := r.Repaired[c.slot]; repaired {
		caller.FoundBy = unwind.Inferred
	}
	caller.LostBytes = lost
	if caller.FoundBy == unwind.Recovered && g.mayBeAtOtherCall(c) {
		return r.pastUnknownCall(caller, between)
	}
	return unwind.Step{Caller: caller, Between: between}
}

// pastUnknownCall lists a frame without its pc, and steps to its caller.
func (r *recovery) pastUnknownCall(frame unwind.Frame, between []unwind.Frame) unwind.Step {
	step := r.step(&frame)
	listed := r.inferredFrame(idOf(&frame), frame.State.CFA, false)
	listed.LostBytes = frame.LostBytes
	step.Between = slices.Concat(between, []unwind.Frame{listed}, step.Between)
	return step
}

// boundDamage sets how far the damage surely reaches, and how far it may.
func (r *recovery) boundDamage(damage *unwind.Damage, c *candidate, inferred []unwind.Frame) {
	for _, frame := range inferred {
		// Its return address, which a call pushed just below its CFA, would otherwise have been the candidate.
		if r.Arch.CallPushes() && c != nil && frame.State.CFA < c.sp {
			damage.End = max(damage.End, frame.State.CFA)
		}
	}
	if damage.Limit = r.StackTop(damage.Start); c != nil && c.slot >= damage.End {
		damage.Limit = c.slot
	}
}

func (r *recovery) isReadable(address uint64) bool { return len(r.Snapshot.Memory.View(address)) > 0 }

// bareFrame returns a frame of which only the pc and the stack pointer are known.
func (r *recovery) bareFrame(id frameID, method unwind.Method) unwind.Frame {
	var registers cpu.Registers
	registers.Put(r.Arch.SP, id.sp)
	return r.NewFrame(id.point, &unwind.State{Registers: registers}, method)
}
