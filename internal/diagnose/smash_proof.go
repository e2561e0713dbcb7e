package diagnose

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// dropUnprovedDamage clears what the walk took for damage, where nothing shows a write.
func (s smash) dropUnprovedDamage() {
	stack, searched := s.stack, false
	for i := range stack.Frames {
		frame := &stack.Frames[i]
		// A frame that was found by a search past unknown code may be a stale one, whose slots mean nothing.
		searched = searched || frame.LostBytes > 0 && stack.Frames[i-1].Damage == nil
		if frame.Damage == nil {
			continue
		}
		// A fiber's first function has no caller, and its return slot holds whatever the new stack did.
		outermost := !slices.ContainsFunc(stack.Frames[i+1:], func(f unwind.Frame) bool { return f.FoundBy != unwind.Inferred })
		mayStartFiber := outermost && frame.Damage.Start != frame.Damage.End && !s.wasOverrun(frame)
		mayBeStale := searched && (!s.fillAround(frame.Damage).isCertain || !s.isWild(s.suspect(frame)))
		if s.wasOverwritten(frame) && !mayStartFiber && !mayBeStale {
			continue
		}
		if frame.Damage = nil; outermost && stack.End == unwind.Damaged {
			stack.End = unwind.NoUnwindInfo
		}
	}
}

// wasOverwritten reports whether what the walk took for a frame's damage can only
// have come of a write. Code that has gone, and a lost stack, stop a walk too.
func (s smash) wasOverwritten(frame *unwind.Frame) bool {
	damage := frame.Damage
	if frame.Module == nil && frame.FoundBy == unwind.Context && !damage.Returned {
		// It may have jumped there from anywhere, with anything on top of the stack.
		return false
	}
	if damage.Start == damage.End {
		return !s.snapshot.Vacated(frame.SP)
	}
	if len(s.snapshot.Memory.View(damage.Start)) == 0 {
		return false
	}
	if frame.State != nil && damage.Start != frame.State.ReturnSlot && damage.Start+uint64(s.snapshot.Arch.PointerSize) != frame.SP {
		// A saved frame pointer disagrees with the size of its frame.
		return true
	}
	return s.wasOverrun(frame) || !s.mayHaveBeenCode(s.suspect(frame))
}

// suspect returns the word at the start of a frame's damage.
func (s smash) suspect(frame *unwind.Frame) uint64 {
	if frame.Module == nil && frame.Damage.Returned {
		return frame.PC.Address()
	}
	word, _ := s.snapshot.Pointer(frame.Damage.Start)
	return word
}

// mayHaveBeenCode reports whether a library may have been at an address, and something else be there now.
func (s smash) mayHaveBeenCode(address uint64) bool {
	if m := s.snapshot.ModuleAt(address); m != nil {
		return !m.Main
	}
	if s.snapshot.RegionAt(address) != nil {
		return !slices.Contains([]string{report.RegionStack, report.RegionHeap}, s.inside.KindAt(address))
	}
	if !s.hasMap() {
		const addressBits = 48
		return !s.isSmall(address) && address>>addressBits == 0 && len(s.snapshot.Memory.View(address)) == 0
	}
	return s.snapshot.Vacated(address)
}

// wasOverrun reports whether a write ran up to a frame's damage from below, as an overflow
// does, and a stray write does not. Compilers keep a saved register, a canary or padding there.
func (s smash) wasOverrun(frame *unwind.Frame) bool {
	damage, size := frame.Damage, uint64(s.snapshot.Arch.PointerSize)
	fp := cmp.Or(frame.State, &unwind.State{}).Registers.Value(s.snapshot.Arch.FP)
	if damage.Start == damage.End {
		// Only the registers that the frame has restored are left to go by.
		return s.isWild(fp) || s.isWild(frame.SP)
	}
	word := s.suspect(frame)
	below, ok := s.snapshot.Pointer(damage.Start - size)
	lower, _ := s.snapshot.Pointer(damage.Start - 2*size)
	// A return may drop the low bits.
	if stored, _ := s.snapshot.Pointer(damage.Start); stored|3 != word|3 {
		// The address came by way of the link register, which is restored together with the frame pointer.
		below, lower = fp, 0
	}
	f, first := s.fillAround(damage), s.snapshot.Arch.Order.AppendUint(nil, word, int(size))[0]
	region := s.snapshot.RegionAt(word)
	switch {
	case !ok || s.inside.IsCanary(below):
		return false
	case f.isText && (f.matches(first) || first == 0), f.repeats && f.first != 0 && f.matches(first):
		return true
	case s.isSmall(below):
		// A loop that clears an array, or counts into it.
		return word-below == below-lower || word == below
	case region != nil && region == s.snapshot.RegionAt(below):
		// An array of pointers. The frame pointer points into the stack whatever happens.
		return region != s.snapshot.RegionAt(damage.Start)
	}
	return s.isWild(below)
}

// countsUpTo reports whether the word at the start of a frame's damage is the third of an even series.
func (s smash) countsUpTo(frame *unwind.Frame) bool {
	word, below, lower := s.word(frame.Damage.Start, 0), s.word(frame.Damage.Start, -1), s.word(frame.Damage.Start, -2)
	return word != below && word-below == below-lower
}

func (s smash) isSmall(word uint64) bool {
	return s.snapshot.Arch.Wrap(word+nullReach) < 2*nullReach
}

// isWild reports whether a word is neither a small number nor an address.
func (s smash) isWild(word uint64) bool {
	isAddress := s.snapshot.RegionAt(word) != nil || s.snapshot.ModuleAt(word) != nil || len(s.snapshot.Memory.View(word)) > 0 || s.snapshot.Vacated(word)
	return !s.isSmall(word) && !isAddress
}
