package explain

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/internal/value"
)

// An unnamed stretch shows at most this many rows from each of its ends.
const maxGapRows = 12

// Anatomy is a frame as it lies on the stack.
type Anatomy struct {
	// Slots go from high addresses to low, and leave no gap.
	Slots []Slot
	CFA   uint64
	// FramePointer names the register that has the value FP. It is empty if the frame uses none.
	FramePointer string
	FP           uint64
}

// Anatomy returns a frame's slots with their values. The arguments that a caller
// put on the stack are slots of the function that it called.
func (r *Reader) Anatomy(index int) Anatomy {
	l := r.layoutOf(index)
	if l.extent == (span{}) {
		return Anatomy{}
	}
	r.frame = r.values.Frame(index, debuginfo.WholeFrame)
	a := Anatomy{CFA: r.frame.State.CFA}
	if register, ok := r.framePointer(); ok {
		if a.FP, ok = r.frame.Register(register); ok {
			a.FramePointer = r.snap.Arch.RegisterNames[register]
		}
	}
	next, floor := l.extent.end, r.floor(index)
	for _, slot := range l.slots {
		a.Slots = r.appendGap(a.Slots, span{slot.end(), next})
		r.fill(&slot)
		a.Slots, next = append(a.Slots, slot), slot.Address
	}
	own := max(floor, l.extent.start)
	a.Slots = r.appendGap(a.Slots, span{own, next})
	for _, slot := range r.appendGap(nil, span{floor, own}) {
		slot.Note = strings.TrimSuffix("of a lost frame, "+slot.Note, ", ")
		a.Slots = append(a.Slots, slot)
	}
	return a
}

// floor is where a frame's unnamed slots end: above its callee's arguments, or below any stack that was lost.
func (r *Reader) floor(index int) uint64 {
	frame, floor := &r.stack.Frames[index], r.layoutOf(index).extent.start
	if frame.LostBytes < min(floor, maxFrameSize) {
		floor -= frame.LostBytes
	}
	for callee := index - 1; callee >= 0; callee-- {
		if inner := r.layoutOf(callee).extent; inner.holds(floor) {
			return inner.end
		} else if r.stack.Frames[callee].FoundBy != unwind.TailCall {
			break
		}
	}
	return floor
}

func (r *Reader) fill(slot *Slot) {
	slot.Overwritten = r.values.Damaged(slot.Address, slot.Size)
	if slot.variable == nil {
		r.fillWord(slot)
		return
	}
	if slot.unset && !r.options.Stepping {
		slot.Note = "not set yet"
		return
	}
	o := r.frame.InMemory(slot.Address, slot.variable.Type)
	slot.Value = o.Text()
	if address, absent := o.Uint(); absent == value.Present && (o.Kind == debuginfo.Pointer || o.Kind == debuginfo.Reference) {
		slot.PointsAt, slot.Target = r.pointsAt(address), address
	}
}

func (r *Reader) fillWord(slot *Slot) {
	word, ok := r.snap.Uint(slot.Address, int(min(slot.Size, 8)))
	switch {
	case r.process.Environment.Holds(slot.Address):
		slot.Value = string(value.InEnvironment)
		return
	case !ok:
		slot.Value = string(value.Unreadable)
		return
	}
	slot.Value = fmt.Sprintf("%#x", word)
	switch {
	case slot.Role == Canary:
		if guard, known := r.guard(); known {
			slot.Overwritten = word != guard
		}
	case slot.Role == ReturnAddress && !slot.Overwritten:
		// The caller's pc has lost any signature and Thumb bit.
		if caller, ok := r.values.RealCaller(r.frame.Index); ok {
			word = r.stack.Frames[caller].PC.Address()
		}
		slot.PointsAt = r.describeCode(cpu.Return(word))
	case slot.Size == uint64(r.snap.Arch.PointerSize):
		slot.PointsAt, slot.Target = r.pointsAt(word), word
	}
	if text := snapshot.Read(r.snap, slot.Address, int(slot.Size)); slot.Overwritten && value.IsText(text) {
		slot.Note = fmt.Sprintf("%q", text)
	}
}

// appendGap describes a stretch that nothing names, word by word.
func (r *Reader) appendGap(slots []Slot, gap span) []Slot {
	if gap.start >= gap.end {
		return slots
	}
	var tail []Slot
	for rows := 0; gap.start < gap.end && rows < maxGapRows; rows++ {
		slots = append(slots, r.takeWords(&gap, true))
	}
	for gap.start < gap.end && len(tail) < maxGapRows {
		tail = append(tail, r.takeWords(&gap, false))
	}
	if size := gap.end - gap.start; size > 0 {
		slots = append(slots, Slot{Address: gap.start, Size: size, Role: Unknown, Overwritten: r.values.Damaged(gap.start, size)})
	}
	slices.Reverse(tail)
	return append(slots, tail...)
}

// takeWords takes a slot from one end of a gap: up to the next word boundary, or a run of equal words.
func (r *Reader) takeWords(gap *span, fromTop bool) Slot {
	const shortestRun, longestRun = 3, 1 << 13
	word := uint64(r.snap.Arch.PointerSize)
	at, step := gap.start, word
	size := min(word-at%word, gap.end-gap.start)
	if fromTop {
		at, step = max((gap.end-1)&^(word-1), gap.start), -word
		size = gap.end - at
	}
	slot := Slot{Address: at, Size: size, Role: Unknown, Overwritten: r.values.Damaged(at, size)}
	// Compilers spill whole registers, so less than half a word between variables is only alignment.
	if size < 4 && len(r.frame.Scope.Frames) > 0 {
		slot.Role = Padding
	} else {
		r.fillWord(&slot)
	}
	run, first := uint64(1), snapshot.Read(r.snap, at, int(word))
	for next := at + step; size == word && run < longestRun && !r.options.Stepping; next += step {
		if !gap.holds(next) || !gap.holds(next+word-1) || r.values.Damaged(next, word) != slot.Overwritten ||
			!bytes.Equal(first, snapshot.Read(r.snap, next, int(word))) {
			break
		}
		run++
	}
	if run >= shortestRun {
		slot.Address, slot.Size, slot.Note = min(at, at+(run-1)*step), run*word, fmt.Sprintf("in all %d words", run)
	}
	if fromTop {
		gap.end = slot.Address
	} else {
		gap.start = slot.end()
	}
	return slot
}
