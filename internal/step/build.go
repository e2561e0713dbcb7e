package step

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/report"
)

// build turns the moments of the chosen attempt into steps.
func (r *Recorder) build(end End) *Walk {
	w := &Walk{Version: Version, Function: r.Function, End: end, Steps: []Step{}, sources: map[string]*source.File{}, listing: map[uint64]listed{}}
	w.names.Full = r.Full
	a := r.chosen
	if a == nil {
		return w
	}
	inside := a.inside()
	first, entry := a.moments[0], inside[0]
	w.arch, w.Arch, w.Start = first.arch, first.arch.Name, &first.state
	if w.Caller = entry.caller; a.entered > 0 {
		w.Caller = first.place.Function
	} else {
		w.Warnings = append(w.Warnings, "The steps start inside the function: it was called from a library or through a pointer, by a line that could not be foreseen.")
	}
	if name := entry.place.Function; name != "" && !entry.inStub() {
		w.Function = name
	}
	w.Arguments, w.fullest = argumentsOf(inside), slices.Index(a.moments, inside[fullestOf(inside)])-1
	n := newNarrator(a, w.Function, &w.names)
	for i, before := range a.moments {
		if file := before.source; file != nil && w.sources[before.place.File] == nil {
			if w.sources[before.place.File] = file; file.Note() != "" {
				w.Warnings = append(w.Warnings, file.Note())
			}
		}
		for _, line := range before.neighbours {
			w.listing[uint64(line.Address)] = line
		}
		switch {
		case i+1 < len(a.moments):
			w.Steps = append(w.Steps, newStep(before, a.moments[i+1], n.tell(i)))
		case end == Crashed || end == Exited:
			w.Steps = append(w.Steps, newStep(before, before, n.tellLast(end)))
		}
	}
	w.Steps = w.Steps[:min(len(w.Steps), r.Limit)]
	return w
}

// argumentsOf returns the arguments as they were when the function first had them all.
func argumentsOf(inside []*moment) []report.Value {
	absent := func(values []report.Value) (count int) {
		for _, v := range values {
			if strings.HasPrefix(v.Value, "<") {
				count++
			}
		}
		return count
	}
	var best []report.Value
	for _, m := range inside {
		if m.place.Function == inside[0].place.Function && (best == nil || absent(m.arguments) < absent(best)) {
			best = m.arguments
		}
	}
	return best
}

// fullestOf returns the last moment at which the function's frame has the most named slots.
func fullestOf(inside []*moment) (index int) {
	most := 0
	for i, m := range inside {
		named := 0
		for _, slot := range m.state.Slots {
			if slot.Callee && slot.Role != report.RoleUnknown {
				named++
			}
		}
		if named >= most {
			index, most = i, named
		}
	}
	return index
}

func newStep(before, after *moment, explanation string) Step {
	arch := before.arch
	s := Step{
		PC: report.Address(before.pc), Instruction: before.text, Explanation: explanation, Changed: []string{},
		Function: before.place.Function, File: before.place.File, Line: before.place.Line,
		State: State{after.state.Registers, slices.Clone(after.state.Slots)},
	}
	for _, register := range arch.Display {
		if register != arch.PC && before.registers.Value(register) != after.registers.Value(register) {
			s.Changed = append(s.Changed, arch.RegisterNames[register])
		}
	}
	for i := range s.Slots {
		s.Slots[i].Changed = before != after && wasWritten(&s.Slots[i], before, after)
	}
	return s
}

func wasWritten(slot *Slot, before, after *moment) bool {
	if slices.ContainsFunc(before.accesses, func(a access) bool { return a.write && slot.holds(a.address) }) {
		return true
	}
	// A call that was stepped over, or a wide store, shows only by its results.
	_, writes := before.used(true)
	was := before.state.slotAt(uint64(slot.Address))
	return (writes || before.flow == cpu.Syscall) && after.place.Function == before.place.Function &&
		was != nil && was.Address == slot.Address && was.Size == slot.Size && was.Name == slot.Name && was.Role == slot.Role && was.Value != slot.Value
}
