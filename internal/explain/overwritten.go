package explain

import (
	"github.com/backtrail/backtrail/internal/unwind"
)

// dropUnprovedDamage clears what the walk took for damage, where nothing shows a write.
func (in *Inspector) dropUnprovedDamage(stack *unwind.Stack) {
	searched := false
	for i := range stack.Frames {
		frame := &stack.Frames[i]
		// A frame that was found by a search past unknown code may be a stale one, whose slots mean nothing.
		searched = searched || frame.LostBytes > 0 && stack.Frames[i-1].Damage == nil
		if frame.Damage == nil || in.wasOverwritten(frame) && (!searched || in.fillAround(frame.Damage).isCertain && in.isWild(in.suspect(frame))) {
			continue
		}
		if frame.Damage = nil; i == len(stack.Frames)-1 && stack.End == unwind.Damaged {
			stack.End = unwind.NoUnwindInfo
		}
	}
}

// wasOverwritten reports whether what the walk took for a frame's damage can only
// have come of a write. Code that has gone, and a lost stack, stop a walk too.
func (in *Inspector) wasOverwritten(frame *unwind.Frame) bool {
	damage := frame.Damage
	if frame.Module == nil && frame.FoundBy == unwind.Context && !damage.Returned {
		// It may have jumped there from anywhere, with anything on top of the stack.
		return false
	}
	if damage.Start == damage.End {
		return !in.snap.Vacated(frame.SP)
	}
	if len(in.snap.Memory.View(damage.Start)) == 0 {
		return false
	}
	if frame.State != nil && damage.Start != frame.State.ReturnSlot && damage.Start+uint64(in.snap.Arch.PointerSize) != frame.SP {
		// A saved frame pointer disagrees with the size of its frame.
		return true
	}
	return in.wasOverrun(frame) || !in.mayHaveBeenCode(in.suspect(frame))
}

// suspect returns the word at the start of a frame's damage.
func (in *Inspector) suspect(frame *unwind.Frame) uint64 {
	if frame.Module == nil && frame.Damage.Returned {
		return frame.PC.Address()
	}
	word, _ := in.snap.Pointer(frame.Damage.Start)
	return word
}

// mayHaveBeenCode reports whether a library may have been at an address, and something else be there now.
func (in *Inspector) mayHaveBeenCode(address uint64) bool {
	if m := in.snap.ModuleAt(address); m != nil {
		return !m.Main
	}
	if region := in.snap.RegionAt(address); region != nil {
		return in.kindOf(region) != Stack && in.kindOf(region) != Heap
	}
	if len(in.snap.Regions) == 0 {
		return !in.isSmall(address) && address>>48 == 0 && len(in.snap.Memory.View(address)) == 0
	}
	return in.snap.Vacated(address)
}

// wasOverrun reports whether a write ran up to a frame's damage from below, as an overflow
// does, and a stray write does not. Compilers keep a saved register, a canary or padding there.
func (in *Inspector) wasOverrun(frame *unwind.Frame) bool {
	damage, size := frame.Damage, uint64(in.snap.Arch.PointerSize)
	if fp, known := frame.State.Registers.Get(in.snap.Arch.FP); damage.Start == damage.End {
		// Only the registers that the frame has restored are left to go by.
		return known && in.isWild(fp) || in.isWild(frame.SP)
	}
	word := in.suspect(frame)
	below, ok := in.snap.Pointer(damage.Start - size)
	lower, _ := in.snap.Pointer(damage.Start - 2*size)
	if stored, _ := in.snap.Pointer(damage.Start); stored|3 != word|3 {
		// It returned by way of the link register, which it had restored together with the frame pointer.
		below, lower = frame.State.Registers.Value(in.snap.Arch.FP), 0
	}
	f := in.fillAround(damage)
	region := in.snap.RegionAt(word)
	switch {
	case !ok || in.isGuardValue(below):
		return false
	case f.isText && (f.matches(byte(word)) || byte(word) == 0), f.repeats && f.first != 0 && f.matches(byte(word)):
		return true
	case in.isSmall(below):
		// A loop that clears an array, or counts into it.
		return word-below == below-lower || word == below
	case region != nil && region == in.snap.RegionAt(below):
		// An array of pointers. The frame pointer points into the stack whatever happens.
		return region != in.snap.RegionAt(damage.Start)
	}
	return in.isWild(below)
}

// isGuardValue reports whether a word is an intact canary, whose low bytes vary with the C library.
func (in *Inspector) isGuardValue(word uint64) bool {
	random, ok := in.snap.Pointer(in.process.Environment.Random())
	return ok && (word^random)>>16 == 0
}

func (in *Inspector) isSmall(word uint64) bool {
	return in.snap.Arch.Wrap(word+nullReach) < 2*nullReach
}

// isWild reports whether a word is neither a small number nor an address.
func (in *Inspector) isWild(word uint64) bool {
	isAddress := in.snap.RegionAt(word) != nil || in.snap.ModuleAt(word) != nil || len(in.snap.Memory.View(word)) > 0 || in.snap.Vacated(word)
	return !in.isSmall(word) && !isAddress
}
