package firmware

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// walk is the frames that follow from one reading of a dump.
type walk struct {
	unwind.Stack
	// bits is the evidence of its steps.
	bits int
	// hasEqual is set if another reading gets as far, and has not failed.
	hasEqual bool
}

func (j *judge) walk(thread *snapshot.Thread) walk {
	// Without a stack pointer the first step can only be through the link register, so a made-up one serves.
	arch := j.snapshot.Arch
	_, hasSP := thread.Registers.Get(arch.SP)
	if !hasSP {
		thread.Registers.Put(arch.SP, nowhere)
	}
	stack := j.walker.Check(thread)
	// Only a fault can come outside the code.
	if i := slices.IndexFunc(stack.Frames, func(f unwind.Frame) bool { return f.FoundBy == unwind.Signal && !j.isInFunction(&f) }); i >= 0 {
		stack.Frames, stack.End = stack.Frames[:i-1], unwind.Damaged
	}
	if !j.isInFunction(&stack.Frames[0]) && !j.isWildCall(&stack) {
		stack.Frames, stack.End = stack.Frames[:1], unwind.NoUnwindInfo
	}
	for i := range stack.Frames {
		if !hasSP || j.dump.Unplaced {
			stack.Frames[i].SP = 0
		}
	}
	return walk{Stack: stack, bits: j.weighSteps(stack.Frames)}
}

func (j *judge) isInFunction(f *unwind.Frame) bool {
	_, ok := j.image.FunctionAround(f.PC.Inside())
	symbol, _ := j.image.Symbols().At(f.PC.Lookup())
	return ok && !symbol.Data
}

// isWildCall reports whether a call led to a pc outside the code. A wild return leaves a stale address in the link register, and a garbled pc any.
func (j *judge) isWildCall(stack *unwind.Stack) bool {
	switch frames := calls(stack.Frames); {
	case len(frames) != 2:
		return len(frames) > 2
	case stack.End == unwind.Damaged || len(frames[1].Point.Calls) == 0:
		return false
	default:
		// A call with a fixed target may be one into a ROM.
		call := frames[1].Point.Calls[0]
		return j.saysJumpFailed(stack.Thread) || call.Kind == cpu.Direct && !j.snapshot.IsCode(call.Target.Address)
	}
}

func (j *judge) saysJumpFailed(thread *snapshot.Thread) bool {
	strayed, cause := j.snapshot.Arch.Firmware.Strayed, j.dump.Trap.Cause
	return cause == cpu.RefusedFetch || cause == cpu.WrongSet || strayed != nil && strayed(&thread.Registers)
}

// nowhere is an address at which no dump has words.
const nowhere = 0x7fe00000

// calls leaves out the frames that are not on the stack.
func calls(frames []unwind.Frame) []unwind.Frame {
	return slices.DeleteFunc(slices.Clone(frames), func(f unwind.Frame) bool { return f.FoundBy == unwind.TailCall || f.FoundBy == unwind.Inferred })
}

// bestWalk returns the reading that goes furthest, as far as no other that may be right contradicts it.
func (j *judge) bestWalk() walk {
	var walks []walk
	for _, thread := range j.snapshot.Threads {
		walks = append(walks, j.walk(thread))
	}
	rank := map[unwind.End]int{unwind.Complete: 3, unwind.NoUnwindInfo: 2, unwind.Damaged: 1}
	slices.SortStableFunc(walks, func(a, b walk) int { return cmp.Or(b.bits-a.bits, rank[b.End]-rank[a.End]) })
	best := walks[0]
	for _, other := range walks[1:] {
		best.hasEqual = best.hasEqual || other.bits == best.bits && other.End != unwind.Damaged
		shared := 0
		for shared < min(len(best.Frames), len(other.Frames)) && best.Frames[shared].PC == other.Frames[shared].PC {
			shared++
		}
		isRival := other.End == unwind.Complete || best.End != unwind.Complete && (other.End != unwind.Damaged || best.End == unwind.Damaged)
		if shared < min(len(best.Frames), len(other.Frames)) && isRival {
			best.Frames, best.End = best.Frames[:max(shared, 1)], unwind.Unreadable
			best.Frames[0].Entry = shared == 0
		} else if best.End != unwind.Complete && other.End == unwind.Unreadable && shared < len(best.Frames) {
			// The other may be right, and only lack the words to show it.
			best.Frames = best.Frames[:max(shared, j.vouchedFor(best.Frames), 1)]
		}
	}
	return best
}

// recover goes on past damage, if a chain of calls leads from above it to the root.
func (j *judge) recover(stack *unwind.Stack) {
	longer := j.walker.Walk(stack.Thread)
	isSame := func(a, b unwind.Frame) bool { return a.PC == b.PC }
	known := len(stack.Frames)
	if longer.End == unwind.Complete && len(longer.Frames) > known && slices.EqualFunc(stack.Frames, longer.Frames[:known], isSame) &&
		j.weighSteps(longer.Frames[known:]) >= certainBits {
		*stack = longer
	}
}
