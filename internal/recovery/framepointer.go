package recovery

import "github.com/backtrail/backtrail/internal/unwind"

// mostGuesses bounds the frame pointers that one recovery tries for frames of no fixed size.
const mostGuesses = 1 << 20

// fitFramePointer sets the register that a frame's CFA is counted from to what the
// frame's size says that it must be. It reports false if it was something else.
func (r *recovery) fitFramePointer(frame *unwind.Frame) bool {
	cfa := frame.Point.Rule.CFA
	if cfa.Expression != nil || cfa.Register == r.Arch.SP || frame.Point.Method == unwind.FramePointer {
		return true
	}
	size, sized := r.FrameSize(frame.Point)
	if !sized {
		return true
	}
	want := r.Arch.Wrap(frame.SP + size - uint64(cfa.Offset))
	got, known := frame.State.Registers.Get(cfa.Register)
	frame.State.Registers.Put(cfa.Register, want)
	return !known || got == want
}

// guessFramePointer steps from a frame of no fixed size whose frame pointer is
// lost, by trying each place up the stack until one leads to the root.
func (r *recovery) guessFramePointer(frame *unwind.Frame) (unwind.Frame, unwind.Link) {
	const (
		// reach is the most that a frame is supposed to have taken by alloca.
		reach      = 256 << 10
		mostNested = 4
	)
	if r.nesting == mostNested {
		return unwind.Frame{}, unwind.Broken
	}
	r.nesting++
	defer func() { r.nesting-- }()
	register := frame.Point.Rule.CFA.Register
	if frame.Point.Rule.CFA.Expression != nil {
		register = r.FramePointer(frame)
	}
	trial, first, last := *frame, frame.SP, min(frame.SP+reach, r.StackTop(frame.SP))
	if !frame.Point.Checkable && r.Arch.CallPushes() {
		// With no calls to check, any stale record would pass. Only the one that a callee saved counts.
		saved, _ := r.Snapshot.Pointer(frame.SP - 2*r.word)
		first, last = max(first, saved), min(last, saved+r.word)
	}
	for fp := first; fp < last && r.guesses < mostGuesses; fp += r.word {
		r.guesses++
		trial.State = &unwind.State{Registers: frame.State.Registers}
		trial.State.Registers.Put(register, fp)
		caller, end := r.CallerOf(&trial)
		if end != "" || caller.SP <= frame.SP {
			continue
		}
		link := r.LinkOf(caller.Point, frame.Point)
		// An earlier call of the same function may have left its return address in what is now the variable part.
		mayBeStale := link == unwind.Possible && r.FunctionOf(frame.Point) != nil && r.FunctionOf(caller.Point) == r.FunctionOf(frame.Point)
		if link != unwind.Broken && !mayBeStale && r.fitFramePointer(&caller) && r.isSound(&caller, link) {
			*frame.State = *trial.State
			return caller, link
		}
	}
	return unwind.Frame{}, unwind.Broken
}
