package diagnose

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/anatomy"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// findBuffer works out where an overrun began, and how far it ran.
func (s smash) findBuffer(w *overwrite, guarded bool) {
	index, damage := w.frame, w.Damage
	owner, buffers := s.suspects(index, guarded)
	w.Function = owner.Function()
	if damage.Start == damage.End {
		if buffer := s.onlyArray(owner); buffer != nil {
			w.Variable, w.Size = buffer.Name, buffer.Type.Size
		}
		return
	}
	f := s.fillAround(damage)
	w.isPlain = w.isPlain || f.isText || f.repeats && f.first != 0
	s.extend(damage, f)
	if buffer, ok := s.overflowed(buffers, f); ok && !s.passedThrough(buffer, index, f) {
		w.Variable, w.Size, w.Overrun = buffer.Name, buffer.Size, damage.End-buffer.End()
		damage.Buffer, damage.Start = buffer.Address, buffer.End()
	} else if guarded {
		damage.Start = min(damage.Start, s.canaryDamage(index).Start)
	}
	if owner == damage.Callee && damage.End <= s.stack.Frames[index].SP {
		s, index = s.alone(owner), 0
	}
	w.Destroyed = s.destroyed(index, damage, owner)
}

// suspects returns the frame that the write most likely began in, and its arrays below the damage, from high
// addresses to low. That is the damaged frame, unless the write came up from a callee's.
func (s smash) suspects(index int, guarded bool) (*unwind.Frame, []anatomy.Slot) {
	frame := &s.stack.Frames[index]
	damage, sp := frame.Damage, cmp.Or(frame.Damage.Body, frame).SP
	belowFrame := damage.Callee != nil && damage.End <= sp
	inBottomRecord := s.snapshot.Arch.RecordAtBottom && damage.Start-sp <= 2*uint64(s.snapshot.Arch.PointerSize)
	switch own := s.arraysBelow(index, damage); {
	case guarded, !belowFrame && !inBottomRecord && !s.beganBelow(damage, sp, own):
		return frame, own
	case damage.Callee != nil:
		return damage.Callee, s.alone(damage.Callee).arraysBelow(0, damage)
	case inBottomRecord && index > 0 && len(s.arraysBelow(index-1, damage)) > 0:
		return &s.stack.Frames[index-1], s.arraysBelow(index-1, damage)
	}
	return &unwind.Frame{}, nil
}

// beganBelow reports whether a write reaches up into a frame from under its stack
// pointer, as one in a leaf does that keeps its return address in a register.
func (s smash) beganBelow(damage *unwind.Damage, sp uint64, buffers []anatomy.Slot) bool {
	const sampled, largestFrame = 8, 1 << 20
	inRedZone := slices.ContainsFunc(buffers, func(s anatomy.Slot) bool { return s.Address < sp })
	if s.snapshot.Arch.CallPushes() || inRedZone || damage.Start == damage.End || damage.Start-sp > largestFrame {
		return false
	}
	f := s.fillAround(damage)
	// Zeros are what unused stack holds too.
	return f.first != 0 && f.covers(snapshot.Read(s.snapshot, sp-sampled, int(damage.Start-sp)+sampled))
}

// passedThrough reports whether a fill covers the variable just below a buffer too, and so may have begun there.
func (s smash) passedThrough(buffer anatomy.Slot, index int, f fill) bool {
	const widestPadding = 16
	return f.isCertain && f.first != 0 && slices.ContainsFunc(s.slots(index), func(slot anatomy.Slot) bool {
		return slot.Role == report.RoleLocal && !slot.Array && slot.Size >= 4 && buffer.Address-slot.End() < widestPadding &&
			f.covers(snapshot.Read(s.snapshot, slot.Address, int(buffer.Address-slot.Address)))
	})
}

func (s smash) arraysBelow(index int, damage *unwind.Damage) []anatomy.Slot {
	return slices.DeleteFunc(s.slots(index), func(slot anatomy.Slot) bool { return !slot.Array || slot.End() > damage.Start })
}

// alone returns the evidence of one frame, which is no longer on the thread's stack.
func (s smash) alone(frame *unwind.Frame) smash {
	return smash{s.evidence, &unwind.Stack{Thread: s.stack.Thread, Frames: []unwind.Frame{*frame}}}
}

// onlyArray returns a function's array if it has just one, for when the frame's place is lost.
func (s smash) onlyArray(frame *unwind.Frame) *debuginfo.Variable {
	scope := s.inside.Values.ScopeOf(frame, debuginfo.WholeFrame)
	arrays := slices.DeleteFunc(append(slices.Concat(scope.Frames...), scope.Others...), func(v debuginfo.Variable) bool {
		return !anatomy.HoldsArray(v.Type) || v.Argument || len(v.Location) > 0 && !dwarfexpr.UsesFrame(v.Location)
	})
	if len(arrays) != 1 {
		return nil
	}
	return &arrays[0]
}
