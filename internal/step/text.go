package step

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/report"
)

// widestInstruction is how far an instruction may push the sentences to the right.
const widestInstruction = 36

// Title is the call, as its source might write it.
func (w *Walk) Title() string {
	var arguments []string
	for _, argument := range w.Arguments {
		arguments = append(arguments, argument.Name+"="+argument.Value)
	}
	if len(arguments) == 0 {
		return w.names.Function(w.Function)
	}
	return w.names.Function(w.Function) + "(" + strings.Join(arguments, ", ") + ")"
}

// Ending says why there are no more steps.
func (w *Walk) Ending() string {
	name, steps := w.names.Function(w.Function), terminal.Count(len(w.Steps), "step")
	switch w.End {
	case Returned:
		return "Back in " + cmp.Or(w.names.Function(w.Steps[len(w.Steps)-1].Function), "the caller") + " after " + steps + ". The program runs on."
	case Limit:
		return "Stopped at the limit of " + steps + ", which --limit raises. The program runs on."
	case Crashed:
		return "The program crashed after " + steps + "."
	case Exited:
		return "After " + steps + ", " + name + " did not return: the program ended, or an exception or longjmp left the call."
	}
	return "The program ended without calling " + name + "."
}

type textWriter struct {
	*bufio.Writer
	terminal.Palette
	*Walk
}

func (t textWriter) line(parts ...string) {
	fmt.Fprintln(t, strings.TrimRight(strings.Join(parts, ""), " "))
}

func (t textWriter) cell(style terminal.Style, text string, width int) string {
	return t.Paint(style, text) + strings.Repeat(" ", max(width-utf8.RuneCountInString(terminal.Clean(text)), 0))
}

// WriteText writes the walk for a terminal.
func (w *Walk) WriteText(out io.Writer, palette terminal.Palette) error {
	t := textWriter{bufio.NewWriter(out), palette, w}
	if len(w.Steps) > 0 {
		from := ""
		if w.Caller != "" {
			from = ", called from " + w.names.Function(w.Caller)
		}
		t.line(t.Paint(terminal.Strong, w.Title()), terminal.Clean(from), ", one instruction at a time")
		for _, warning := range w.Warnings {
			t.line(t.Paint(terminal.Caution, warning))
		}
		t.steps()
		t.frame()
		t.line()
	}
	t.line(terminal.Clean(w.Ending()))
	return t.Flush()
}

func (t textWriter) steps() {
	width, digits := 0, len(fmt.Sprint(len(t.Steps)))
	for _, s := range t.Steps {
		width = max(width, min(len(s.Instruction), widestInstruction))
	}
	excerpts := t.excerpts(0)
	for i := range t.Steps {
		s := &t.Steps[i]
		if previous := t.Steps[max(i-1, 0)]; i == 0 || previous.Function != s.Function || previous.File != s.File || previous.Line != s.Line {
			t.heading(s, excerpts[s.File][s.Line])
		}
		t.line(t.Paint(terminal.Faint, fmt.Sprintf("  %*d  ", digits, i+1)), t.cell(terminal.Strong, s.Instruction, width), "  ", terminal.Clean(s.Explanation))
		if changes := t.changes(s); len(changes) > 0 {
			t.line(strings.Repeat(" ", digits+width+8), strings.Join(changes, t.Paint(terminal.Faint, ", ")))
		}
	}
}

func (t textWriter) heading(s *Step, source string) {
	where := ""
	if s.Line > 0 {
		where = fmt.Sprintf("%s:%d", names.Base(s.File), s.Line)
	}
	t.line()
	t.line(t.Paint(terminal.Function, cmp.Or(t.names.Function(s.Function), s.PC.String())), "  ", t.Paint(terminal.Path, where), "  ",
		terminal.Clean(shorten(strings.TrimSpace(source), 100)))
}

// changes lists the registers and slots that a step changed. Nearly all arithmetic changes the flags, so they are left out.
func (t textWriter) changes(s *Step) (changes []string) {
	const most = 6
	add := func(name, value string) {
		changes = append(changes, t.Paint(terminal.Faint, name+" = ")+t.Paint(terminal.Value, shorten(value, widestValue)))
	}
	for _, slot := range s.Slots {
		if slot.Changed && len(changes) < most {
			add(strings.TrimSpace(slotTitle(&slot)+" ["+slot.Offset+"]"), slot.Value)
		}
	}
	for _, name := range s.Changed {
		if name != t.arch.RegisterNames[t.arch.Flags] {
			add(name, s.Registers[name].String())
		}
	}
	return changes
}

func slotTitle(slot *Slot) string {
	switch slot.Role {
	case report.RoleSavedRegister:
		return "saved " + slot.Name
	case report.RoleReturnAddress, report.RoleCanary:
		return strings.ReplaceAll(slot.Role, "-", " ")
	}
	return slot.Name
}

// frame draws the function's frame as it was when it had the most in it.
func (t textWriter) frame() {
	if t.fullest < 0 || t.fullest >= len(t.Steps) {
		return
	}
	s := &t.Steps[t.fullest]
	slots := slices.DeleteFunc(slices.Clone(s.Slots), func(slot Slot) bool { return !slot.Callee })
	offsets, nameWidth := 0, 0
	for _, slot := range slots {
		offsets, nameWidth = max(offsets, len(slot.Offset)), max(nameWidth, min(len(slot.Name), 20))
	}
	t.line()
	t.line(t.Paint(terminal.Strong, "The frame of "+t.names.Function(t.Function)), t.Paint(terminal.Faint, fmt.Sprintf(" after step %d, from high addresses to low", t.fullest+1)))
	for _, slot := range slots {
		mark, pointee := strings.Join(t.pointersTo(&s.State, &slot), ","), ""
		if mark != "" {
			mark += " → "
		}
		// What an unnamed slot points at is left over from earlier calls, as a rule.
		if slot.PointsAt != "" && slot.Role != report.RoleUnknown {
			pointee = " → " + slot.PointsAt
		}
		t.line(t.Paint(terminal.Strong, fmt.Sprintf("%11s", mark)), t.Paint(terminal.Faint, "│ "+slot.Address.String()+"  "), t.cell(terminal.Plain, slot.Offset, offsets+2),
			t.cell(terminal.Faint, strings.ReplaceAll(slot.Role, "-", " "), len(report.RoleReturnAddress)+2), t.cell(terminal.Strong, slot.Name, nameWidth+2),
			t.Paint(terminal.Value, shorten(slot.Value, 64)), terminal.Clean(pointee))
	}
}

// pointersTo names the frame and stack pointers if they point into a slot.
func (w *Walk) pointersTo(state *State, slot *Slot) (pointers []string) {
	fp, sp := w.arch.RegisterNames[w.arch.FP], w.arch.RegisterNames[w.arch.SP]
	if slot.holds(uint64(state.Registers[fp])) {
		pointers = append(pointers, fp)
	}
	if slot.holds(uint64(state.Registers[sp])) {
		pointers = append(pointers, sp)
	}
	return pointers
}

// excerpts returns the text of each line that was run, and of some around it, by file and number.
func (w *Walk) excerpts(around int) map[string]map[int]string {
	texts, read := map[string]map[int]string{}, map[statement]bool{}
	for _, s := range w.Steps {
		at := statement{file: s.File, line: s.Line}
		if s.Line == 0 || read[at] {
			continue
		}
		if read[at] = true; texts[s.File] == nil {
			texts[s.File] = map[int]string{}
		}
		for _, line := range w.sources[s.File].Around(s.Line, around) {
			texts[s.File][line.Number] = line.Text
		}
	}
	return texts
}
