package diagnose

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/anatomy"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

var (
	overranBuffer     = Reason{report.KindStackSmash, "it overran the {size}-byte buffer `{buffer}`[ in {function}][, by about {overrun}]"}
	overranSomeBuffer = Reason{report.KindStackSmash, "it overran a buffer on the stack[ in {function}]"}
	mayHaveOverrun    = Reason{report.KindStackSmash, "something overwrote a part of the stack[ of {function}], as when it overruns a buffer[ such as `{buffer}`]"}
	strayWrite        = Reason{report.KindStackSmash, "it returned through a part of the stack[ of {function}] that something had overwritten"}
	stackDamaged      = Reason{report.KindStackSmash, "The stack of thread {thread} is damaged[, starting in {function}]: something overwrote {losses}."}
)

// smashedStack finds a write over a stack's bookkeeping that led to the crash, and notes any other.
func smashedStack(e *evidence) (cause *Finding) {
	symptom := cmp.Or(e.next(), &Finding{})
	for i := range e.stacks {
		stack, guarded := &e.stacks[i], -1
		if i == 0 && symptom.Kind == report.KindStackSmash {
			guarded = guardedFrame(stack.Frames)
		}
		switch w := findOverwrite(e, stack, guarded); {
		case w == nil:
		case i == 0 && w.ledTo(symptom, len(stack.Frames)-len(e.frames)):
			cause = &Finding{Reason: w.reason(), Overflow: &w.Overflow, Access: symptom.Access, Address: symptom.Address, HasAddress: symptom.HasAddress}
		case len(w.Destroyed) > 0:
			e.notes = append(e.notes, Finding{Reason: stackDamaged, Thread: stack.Thread.ID, Overflow: &w.Overflow})
		}
	}
	return cause
}

// overwrite is the innermost damage on a stack.
type overwrite struct {
	report.Overflow
	*unwind.Damage
	// frame is the index of the damaged frame.
	frame int
	// isOverrun is set if the write ran up to the damage from below, and is no stray one.
	// isPlain is set if a canary or a fill shows that, and not only a word that looks out of place.
	// counts is set if the words that lead up to the damage rise or fall evenly, which shows it as well.
	isOverrun, isPlain, counts bool
}

func (w *overwrite) reason() Reason {
	switch {
	case !w.isOverrun:
		return strayWrite
	case !w.isPlain && !w.counts:
		// A saved register can look out of place too.
		return mayHaveOverrun
	case w.Variable == "":
		return overranSomeBuffer
	}
	return overranBuffer
}

// ledTo reports whether the write is what a frame's fault came from, and not damage that has had no effect yet.
func (w *overwrite) ledTo(symptom *Finding, faulted int) bool {
	switch symptom.Kind {
	case report.KindStackSmash:
		return w.isOverrun
	case report.KindBadJump, report.KindBadAccess, report.KindNullDereference, report.KindIllegalInstruction, report.KindBreakpoint:
		return w.frame <= faulted+1 && (w.Returned || w.Body != nil) || w.isPlain && w.frame < runtimeDepth
	}
	return false
}

// findOverwrite explains a stack's innermost damage, and widens it to all that the write seems to have
// covered. guarded is the index of a frame whose canary failed, or -1. It returns nil if there is no damage.
func findOverwrite(e *evidence, stack *unwind.Stack, guarded int) *overwrite {
	s := smash{e, stack}
	s.dropUnprovedDamage()
	index := slices.IndexFunc(stack.Frames, func(f unwind.Frame) bool { return f.Damage != nil })
	if guarded >= 0 && (index < 0 || guarded < index) {
		index, stack.Frames[guarded].Damage = guarded, s.canaryDamage(guarded)
	}
	if index < 0 {
		return nil
	}
	frame := &stack.Frames[index]
	w := &overwrite{Damage: frame.Damage, frame: index, isOverrun: index == guarded || s.wasOverrun(frame), isPlain: index == guarded}
	if w.isOverrun {
		w.counts = s.countsUpTo(frame)
		s.findBuffer(w, index == guarded)
	} else {
		w.Function, w.Destroyed = frame.Function(), s.destroyed(index, w.Damage, frame)
	}
	return w
}

// smash is the evidence on one stack.
type smash struct {
	*evidence
	stack *unwind.Stack
}

// slots returns those of a frame, from high addresses to low, given the damage as it is now known.
func (s smash) slots(index int) []anatomy.Slot { return s.inside.Stack(s.stack).Slots(index) }

// canaryDamage returns the least damage that makes a frame's canary fail.
func (s smash) canaryDamage(index int) *unwind.Damage {
	for _, slot := range s.slots(index) {
		if slot.Role == report.RoleCanary {
			return &unwind.Damage{Start: slot.Address, End: slot.End(), Limit: s.firstIntactSlot(index, slot.End())}
		}
	}
	sp := s.stack.Frames[index].SP
	return &unwind.Damage{Start: sp, End: sp}
}

// firstIntactSlot returns the lowest return address above an address that the walk could use.
func (s smash) firstIntactSlot(index int, above uint64) uint64 {
	for _, frame := range s.stack.Frames[index:] {
		if frame.Damage != nil && frame.Damage.Limit >= above {
			return frame.Damage.Limit
		}
		if frame.State != nil && frame.State.ReturnSlot >= above {
			return frame.State.ReturnSlot
		}
	}
	return above
}

// destroyed names the slots that the damage covers, in a frame and in those above it,
// and says whose they are unless they are the buffer's owner's.
func (s smash) destroyed(index int, damage *unwind.Damage, bufferOwner *unwind.Frame) (lost []string) {
	const mostNamed = 12
	frames, inside := s.stack.Frames, s.inside.Stack(s.stack)
	for i := index; i < len(frames) && frames[i].SP < damage.End && damage.Start < damage.End && len(lost) < mostNamed; i++ {
		owner := ""
		if frames[i].State != bufferOwner.State {
			owner = " of " + cmp.Or(frames[i].Function(), "a caller")
		}
		for _, slot := range slices.Backward(inside.AllSlots(i)) {
			if slot.Address < damage.End && slot.End() > damage.Start {
				lost = append(lost, cmp.Or(slot.Purpose(), "`"+slot.Name+"`")+owner)
			}
		}
	}
	return lost
}
