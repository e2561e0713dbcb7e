package unwind

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// Apply steps from a frame to its caller by a rule.
func (w *Walker) Apply(frame *Frame, r *rule.Rule, method Method) (Frame, End) {
	own := frame.State
	cfa, end := w.locateCFA(frame, r)
	if end != "" {
		return Frame{}, end
	}
	own.CFA, own.ReturnSlot, own.Saved = cfa, 0, make([]Slot, 0, len(r.Saved))
	caller := &State{Registers: own.Registers, pushed: r.Arguments}
	caller.Registers.Keep(w.Convention.Preserved | w.liveReturnRegister(frame, r))
	caller.Registers.Put(w.Arch.SP, cfa)
	for i := range r.Saved {
		w.restore(frame, &r.Saved[i], &caller.Registers)
	}
	if i := slices.IndexFunc(own.Saved, func(s Slot) bool { return s.Register == r.ReturnAddress }); i >= 0 {
		own.ReturnSlot = own.Saved[i].Address
		own.Saved = slices.Delete(own.Saved, i, i+1)
	}
	stored, ok := caller.Registers.Get(r.ReturnAddress)
	switch {
	case !ok && own.ReturnSlot != 0:
		return Frame{}, w.WhyUnreadable(frame, own.ReturnSlot)
	case !ok:
		return Frame{}, NoUnwindInfo
	case r.Signal:
		if _, restored := r.Find(w.Arch.PC); !restored {
			caller.Registers.Put(w.Arch.PC, stored)
		}
		w.leaveStub(&caller.Registers, true)
		return w.frameFrom(caller, Signal), ""
	}
	if _, repaired := w.Repaired[own.ReturnSlot]; repaired {
		// What was saved beside a return address that was overwritten is lost too.
		caller.Registers.Keep(1 << w.Arch.SP)
		method = Inferred
	}
	// The call overwrote the caller's own link register.
	caller.Registers.Forget(w.Arch.LR)
	at := w.ReturnPoint(stored)
	if frame.Point.interrupts && at != nowhere {
		at = w.PointAt(at.PC.Place().Exact())
	}
	if register, ok := w.scratchReturnRegister(&at.Rule); ok && !frame.PC.IsReturn() {
		if value, known := own.Registers.Get(register); known {
			caller.Registers.Put(register, value)
		}
	}
	return w.NewFrame(at, caller, method), ""
}

// scratchReturnRegister returns the register in which assembly keeps its return address across a
// call to a leaf that it knows to leave that alone, as glibc's rawmemchr does on AArch64.
func (w *Walker) scratchReturnRegister(r *rule.Rule) (cpu.Register, bool) {
	register := r.ReturnAddress
	if saved, ok := r.Find(register); ok && saved.How == rule.InRegister {
		register = saved.From
	} else if ok {
		return 0, false
	}
	return register, !w.Arch.CallPushes() && register != w.Arch.LR && register != w.Arch.PC && !w.Convention.Preserved.Has(register)
}

// liveReturnRegister returns the register that still holds the return address, if one can.
func (w *Walker) liveReturnRegister(frame *Frame, r *rule.Rule) cpu.Set {
	if frame.PC.IsReturn() && r.ReturnAddress == w.Arch.LR || r.ReturnAddress == w.Arch.PC {
		return 0
	}
	return 1 << r.ReturnAddress
}

func (w *Walker) locateCFA(frame *Frame, r *rule.Rule) (uint64, End) {
	if r.CFA.Expression != nil {
		if cfa, ok := w.evaluate(frame, r.CFA.Expression); ok {
			return cfa, ""
		}
		return 0, w.WhyUnreadable(frame, frame.State.Registers.Value(w.Arch.FP))
	}
	base, ok := frame.State.Registers.Get(r.CFA.Register)
	if !ok {
		return 0, NoUnwindInfo
	}
	return w.Arch.Wrap(base + uint64(r.CFA.Offset)), ""
}

// WhyUnreadable tells a slot that the dump left out from one that a damaged register points to.
func (w *Walker) WhyUnreadable(frame *Frame, slot uint64) End {
	const largestFrame = 1 << 20
	region := w.Snapshot.RegionAt(slot)
	// With no map, or on a stack that has been unmapped, only the distance tells.
	if region != nil && region.Writable || slot-frame.SP < largestFrame && (len(w.Snapshot.Regions) == 0 || w.Snapshot.Vacated(frame.SP)) {
		return Unreadable
	}
	return Damaged
}

// restore sets one of the caller's registers, and notes where the frame keeps it.
func (w *Walker) restore(frame *Frame, saved *rule.Saved, caller *cpu.Registers) {
	own := frame.State
	var value uint64
	known := true
	switch saved.How {
	case rule.Undefined:
		known = false
	case rule.Unchanged:
		value, known = own.Registers.Get(saved.Register)
	case rule.InRegister:
		value, known = own.Registers.Get(saved.From)
	case rule.AtOffset, rule.IsOffset:
		value = w.Arch.Wrap(own.CFA + uint64(saved.Offset))
	case rule.AtExpression, rule.IsExpression:
		value, known = w.evaluate(frame, saved.Expression, own.CFA)
	}
	if known && (saved.How == rule.AtOffset || saved.How == rule.AtExpression) {
		own.Saved = append(own.Saved, Slot{saved.Register, value})
		value, known = w.stackWord(value)
	}
	if known {
		caller.Put(saved.Register, value)
	} else {
		caller.Forget(saved.Register)
	}
}

func (w *Walker) evaluate(frame *Frame, expression []byte, stack ...uint64) (uint64, bool) {
	context := dwarfexpr.Context{PointerSize: w.Arch.PointerSize, Order: w.Arch.Order, Register: frame.State.Registers.Get, Memory: w.Snapshot.Uint}
	if frame.Module != nil {
		context.Bias = frame.Module.Bias
	}
	value, err := dwarfexpr.Value(expression, &context, stack...)
	return w.Arch.Wrap(value), err == nil
}
