package anatomy

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/internal/value"
	"github.com/backtrail/backtrail/report"
)

// An unnamed stretch shows at most this many rows from each of its ends.
const maxGapRows = 12

// Layout returns a frame as it lies on the stack: its slots with their values, from high addresses to
// low and with no gap. The arguments that a caller put on the stack are slots of the function that it called.
func (s *Stack) Layout(index int) (layout report.Layout) {
	f := s.frame(index)
	if f.extent == (span{}) {
		return layout
	}
	layout.CFA = report.Address(f.State.CFA)
	if register, ok := f.framePointer(); ok {
		if fp, ok := f.Register(register); ok {
			layout.FramePointer, layout.FP = s.snap.Arch.RegisterNames[register], report.Address(fp)
		}
	}
	next, floor := f.extent.end, f.floor()
	for _, slot := range f.slots {
		layout.Slots = append(f.appendGap(layout.Slots, span{slot.End(), next}), f.show(slot))
		next = slot.Address
	}
	own := max(floor, f.extent.start)
	layout.Slots = f.appendGap(layout.Slots, span{own, next})
	for _, row := range f.appendGap(nil, span{floor, own}) {
		row.Note = strings.TrimSuffix("of a lost frame, "+row.Note, ", ")
		layout.Slots = append(layout.Slots, row)
	}
	return layout
}

// floor is where a frame's unnamed slots end: above its callee's arguments, or below any stack that was lost.
func (f *frame) floor() uint64 {
	frames, floor := f.of.stack.Frames, f.extent.start
	if lost := frames[f.Index].LostBytes; lost < min(floor, maxFrameSize) {
		floor -= lost
	}
	for callee := f.Index - 1; callee >= 0; callee-- {
		if inner := f.of.frame(callee).extent; inner.holds(floor) {
			return inner.end
		} else if frames[callee].FoundBy != unwind.TailCall {
			break
		}
	}
	return floor
}

// row returns a stretch of the frame with nothing said of its contents.
func (f *frame) row(address, size uint64, role string) report.Slot {
	return report.Slot{Address: report.Address(address), Size: size, Role: role, Overwritten: f.Damaged(address, size)}
}

func (f *frame) show(slot Slot) report.Slot {
	row := f.row(slot.Address, slot.Size, slot.Role)
	if row.Name = slot.Name; slot.variable == nil {
		f.showWord(&row)
		return row
	}
	row.Type = slot.variable.Type.Name
	row.Overflowed = slot.Array && slices.ContainsFunc(f.of.stack.Frames[f.Index:], func(frame unwind.Frame) bool {
		return frame.Damage != nil && frame.Damage.Buffer == slot.Address && frame.Damage.Start == slot.End()
	})
	if slot.outOfScope {
		row.Note = "out of scope"
	}
	if slot.unset && !f.of.Stepping {
		row.Note = "not set yet"
		return row
	}
	v := f.InMemory(slot.Address, slot.variable.Type)
	row.Value = v.Text()
	if address, absent := v.Uint(); absent == value.Present && (v.Kind == debuginfo.Pointer || v.Kind == debuginfo.Reference) {
		row.PointsAt, row.Target = f.pointsAt(address), report.Address(address)
	}
	return row
}

func (f *frame) showWord(row *report.Slot) {
	address := uint64(row.Address)
	word, ok := f.snap.Uint(address, int(min(row.Size, 8)))
	switch {
	case f.Environment.Holds(address):
		row.Value = string(value.InEnvironment)
		return
	case !ok:
		row.Value = string(value.Unreadable)
		return
	}
	row.Value = report.Address(word).String()
	switch {
	case row.Role == report.RoleCanary:
		if guard, known := f.of.guard(); known {
			row.Overwritten = word != guard
		}
	case row.Role == report.RoleReturnAddress && !row.Overwritten:
		// The caller's pc has lost any signature, and the bit that gives its mode.
		if caller, ok := f.RealCaller(f.Index); ok && f.of.stack.Frames[caller].FoundBy != unwind.Inferred {
			word = f.of.stack.Frames[caller].PC.Address()
		}
		row.PointsAt = f.of.describeCode(cpu.Return(word))
	case row.Size == uint64(f.snap.Arch.PointerSize):
		row.PointsAt, row.Target = f.pointsAt(word), report.Address(word)
	}
	if text := snapshot.Read(f.snap, address, int(row.Size)); row.Overwritten && value.IsText(text) {
		row.Note = strconv.Quote(string(text))
	}
}

// appendGap describes a stretch that nothing names, word by word.
func (f *frame) appendGap(slots []report.Slot, gap span) []report.Slot {
	if gap.start >= gap.end {
		return slots
	}
	var tail []report.Slot
	for rows := 0; gap.start < gap.end && rows < maxGapRows; rows++ {
		slots = append(slots, f.takeWords(&gap, true))
	}
	for gap.start < gap.end && len(tail) < maxGapRows {
		tail = append(tail, f.takeWords(&gap, false))
	}
	if size := gap.end - gap.start; size > 0 {
		slots = append(slots, f.row(gap.start, size, report.RoleUnknown))
	}
	slices.Reverse(tail)
	return append(slots, tail...)
}

// takeWords takes a slot from one end of a gap: up to the next word boundary, or a run of equal words.
func (f *frame) takeWords(gap *span, fromTop bool) report.Slot {
	const shortestRun, longestRun = 3, 1 << 13
	word := uint64(f.snap.Arch.PointerSize)
	at, step := gap.start, word
	size := min(word-at%word, gap.end-gap.start)
	if fromTop {
		at, step = max((gap.end-1)&^(word-1), gap.start), -word
		size = gap.end - at
	}
	slot := f.row(at, size, report.RoleUnknown)
	// Compilers spill whole registers, so less than half a word between variables is only alignment.
	if size < 4 && len(f.Scope.Frames) > 0 {
		slot.Role = report.RolePadding
	} else {
		f.showWord(&slot)
	}
	run, first := uint64(1), snapshot.Read(f.snap, at, int(word))
	for next := at + step; size == word && run < longestRun && !f.of.Stepping; next += step {
		if !gap.holds(next) || !gap.holds(next+word-1) || f.Damaged(next, word) != slot.Overwritten ||
			!bytes.Equal(first, snapshot.Read(f.snap, next, int(word))) {
			break
		}
		run++
	}
	if run >= shortestRun {
		slot.Address, slot.Size, slot.Note = report.Address(min(at, at+(run-1)*step)), run*word, fmt.Sprintf("in all %d words", run)
	}
	if fromTop {
		gap.end = uint64(slot.Address)
	} else {
		gap.start = uint64(slot.Address) + slot.Size
	}
	return slot
}

// framePointer returns the register that points into a frame as its frame pointer, if one does.
func (f *frame) framePointer() (cpu.Register, bool) {
	state, arch := f.State, f.snap.Arch
	if fp, ok := state.Registers.Get(arch.FP); ok && slices.Contains(state.Saved, unwind.Slot{Register: arch.FP, Address: fp}) {
		return arch.FP, true
	}
	found, ok := f.CFARule()
	return found.Register, ok && found.Register != arch.SP && f.IsGeneral(found.Register)
}
