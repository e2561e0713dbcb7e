package step

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/report"
)

// build turns the moments of the chosen attempt into steps.
func (r *Recorder) build(end End) *Walk {
	w := &Walk{Summary: Summary{Version: Version, Function: r.Function, Name: r.Function, End: end}, names: &r.names, sources: map[string]*source.File{}}
	a := r.chosen
	if a == nil {
		return w
	}
	asked, start := a.calls[0], a.moments[0].state(nil)
	w.first, w.Start = a.moments[0], &start
	w.arch, w.Arch = w.first.arch, w.first.arch.Name
	if entry := a.moments[asked.entered]; entry.inStub() && entry.place.Function == asked.function {
		asked.function = "" // it never got past the stub
	}
	asked.function = cmp.Or(asked.function, r.Function)
	w.Function, w.Name, w.Arguments = asked.function, w.names.Function(asked.function), asked.arguments
	if outermost := w.first.frames[0]; outermost.call.depth == 0 {
		w.Caller = outermost.function
	}
	if asked.entered == 0 {
		w.Warnings = append(w.Warnings, "The steps start inside the function: it was called from a library or through a pointer, by a line that could not be foreseen.")
	}
	w.addSteps(a, r.Limit)
	w.addCalls(a)
	w.fullest = min(fullestOf(a), len(w.Steps)) - 1
	return w
}

func (w *Walk) addSteps(a *attempt, limit int) {
	n := newNarrator(a, w.names)
	for i, before := range a.moments[:min(len(a.moments), limit)] {
		if file := before.source; file != nil && w.sources[before.place.File] == nil {
			if w.sources[before.place.File] = file; file.Note() != "" {
				w.Warnings = append(w.Warnings, file.Note())
			}
		}
		switch {
		case i+1 < len(a.moments):
			w.Steps = append(w.Steps, w.newStep(before, a.moments[i+1], n.tell(i)))
		case w.End == Crashed || w.End == Exited:
			w.Steps = append(w.Steps, w.newStep(before, before, n.tellLast(w.End)))
		}
	}
}

func (w *Walk) addCalls(a *attempt) {
	for _, c := range a.calls {
		shown := Call{Function: c.function, Name: w.names.Function(c.function), Arguments: c.arguments, Result: c.result.text, Unwound: c.unwound, Depth: c.depth, First: c.entered, of: c}
		if c.back > 0 {
			shown.Last = new(c.back - 1)
		}
		w.Calls = append(w.Calls, shown)
	}
}

// fullestOf returns the last moment at which the first of the deepest calls has the most named slots.
func fullestOf(a *attempt) (index int) {
	deepest := slices.MaxFunc(a.calls, func(x, y *call) int { return x.depth - y.depth })
	most := 0
	for i, m := range a.during(deepest) {
		named := 0
		for _, slot := range m.innermost().slots {
			if slot.Role != report.RoleUnknown {
				named++
			}
		}
		if named >= most {
			index, most = deepest.entered+i, named
		}
	}
	return index
}

func (w *Walk) newStep(before, after *moment, explanation string) Step {
	s := Step{
		PC: report.Address(before.pc), Instruction: before.text, Explanation: explanation, Changed: []string{}, Depth: before.call.depth,
		Function: before.place.Function, Name: w.names.Function(before.place.Function), File: before.place.File, Line: before.place.Line,
		before: before, after: after,
	}
	if before == after {
		return s
	}
	for _, register := range w.arch.Display {
		if register != w.arch.PC && before.registers.Value(register) != after.registers.Value(register) {
			s.Changed = append(s.Changed, w.arch.RegisterNames[register])
		}
	}
	if o := before.operand; o != nil && o.write && o.after.text != "" {
		s.Stored = &report.Value{Name: o.String(), Type: o.Name, Value: o.after.text}
	}
	if ended := endedBy(before, after); ended != nil {
		s.Result = ended.result.text
	}
	for _, f := range after.frames {
		isUnchanged := slices.Contains(before.frames, f)
		for i := range f.slots {
			if slot := &f.slots[i]; before.writes(slot) || !isUnchanged && wasChanged(slot, before, after) {
				s.written = append(s.written, slot.Address)
			}
		}
	}
	return s
}

func (m *moment) writes(slot *report.Slot) bool {
	return slices.ContainsFunc(m.accesses, func(a access) bool { return a.write && holds(slot, a.address) })
}

// wasChanged finds the writes that show only by their results: those of a wide store, or of a call that was stepped over.
func wasChanged(slot *report.Slot, before, after *moment) bool {
	_, writes := before.used(true)
	if !writes && before.flow != cpu.Syscall || after.call != before.call || after.place.Function != before.place.Function {
		return false
	}
	was := before.slotAt(uint64(slot.Address))
	return was != nil && was.Address == slot.Address && was.Size == slot.Size && was.Name == slot.Name && was.Role == slot.Role && was.Value != slot.Value
}
