package step

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/report"
)

const (
	// widestInstruction is how far an instruction may push the sentences to the right.
	widestInstruction = 36
	// deepestIndent is the depth from which calls are indented no further.
	deepestIndent = 8
	// framesAtEachEnd is how many frames are drawn at each end of a deep stack.
	framesAtEachEnd = 4
)

// Title is the call, as its source might write it.
func (w *Walk) Title() string {
	var arguments []string
	for _, argument := range w.Arguments {
		arguments = append(arguments, argument.Name+"="+argument.Value)
	}
	return withArguments(w.Name, arguments)
}

// label tells a call from others of its function, in few words: an address or a struct is only named.
func (c *call) label(short *names.Shortener) string {
	var arguments []string
	for _, argument := range c.arguments {
		if isPlain := !strings.Contains(argument.Value, "0x") && !strings.ContainsAny(argument.Value, "<{"); isPlain {
			arguments = append(arguments, argument.Name+"="+argument.Value)
		} else if argument.Name != "this" && argument.Name != "" && !strings.HasPrefix(argument.Name, "__") {
			arguments = append(arguments, argument.Name)
		}
	}
	return withArguments(short.Function(c.function), arguments)
}

// label is that of the frame's call, unless a tail call has taken the frame over.
func (f *frame) label(short *names.Shortener) string {
	if f.function != f.call.function {
		return short.Function(f.function)
	}
	return f.call.label(short)
}

func withArguments(name string, arguments []string) string {
	if len(arguments) == 0 {
		return name
	}
	if names.WithoutParameters(name) != name {
		name += " "
	}
	return name + "(" + strings.Join(arguments, ", ") + ")"
}

// Ending says why there are no more steps.
func (w *Walk) Ending() string {
	name, steps := w.Name, terminal.Count(len(w.Steps), "step")
	switch w.End {
	case Returned:
		return "Back in " + cmp.Or(w.names.Function(w.Steps[len(w.Steps)-1].after.place.Function), "the caller") + " after " + steps + ". The program runs on."
	case Limit:
		return "Stopped at the limit of " + steps + ", which --limit raises. The program runs on."
	case Crashed:
		return "The program crashed after " + steps + "."
	case Exited:
		if w.Calls[0].Unwound {
			return "After " + steps + ", an exception left " + name + ". The program runs on."
		}
		return "After " + steps + ", " + name + " did not return: the program ended, or a longjmp left the call."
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
		t.stack()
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
	var headed *Step
	for i := range t.Steps {
		s := &t.Steps[i]
		indent := strings.Repeat("  ", min(max(s.Depth-1, 0), deepestIndent))
		// An instruction that the compiler gave no line stays under the last heading.
		if headed == nil || headed.Depth != s.Depth || headed.Function != s.Function || s.Line > 0 && (headed.File != s.File || headed.Line != s.Line) {
			t.heading(indent, s, excerpts[s.File][s.Line])
			headed = s
		}
		t.line(indent, t.Paint(terminal.Faint, fmt.Sprintf("  %*d  ", digits, i+1)), t.cell(terminal.Strong, s.Instruction, width), "  ", terminal.Clean(s.Explanation))
		if changes := t.changes(s); len(changes) > 0 {
			t.line(indent, strings.Repeat(" ", digits+width+8), strings.Join(changes, t.Paint(terminal.Faint, ", ")))
		}
	}
}

func (t textWriter) heading(indent string, s *Step, source string) {
	name, where := s.Name, ""
	if len(t.Calls) > 1 {
		name = s.before.innermost().label(t.names)
	}
	if s.Line > 0 {
		where = fmt.Sprintf("%s:%d", names.Base(s.File), s.Line)
	}
	t.line()
	t.line(indent, t.Paint(terminal.Function, cmp.Or(name, s.PC.String())), "  ", t.Paint(terminal.Path, where), "  ",
		terminal.Clean(shorten(strings.TrimSpace(source), 100)))
}

// changes lists the registers and slots that a step changed. Nearly all arithmetic changes the flags, so they are left out.
func (t textWriter) changes(s *Step) (changes []string) {
	const most = 6
	add := func(name, value string) {
		changes = append(changes, t.Paint(terminal.Faint, name+" = ")+t.Paint(terminal.Value, shorten(value, widestValue)))
	}
	isStoreShown := s.Stored == nil
	for _, address := range s.written[:min(len(s.written), most)] {
		slot := s.after.slotAt(uint64(address))
		// A value that would be cut might not reach the part that changed.
		if s.Stored == nil || len(slot.Value) <= widestValue {
			add(strings.TrimSpace(slotTitle(slot)+" ["+s.after.offsetOf(slot)+"]"), slot.Value)
			isStoreShown = isStoreShown || holds(slot, s.before.operand.address)
		}
	}
	if !isStoreShown {
		add(s.Stored.Name, s.Stored.Value)
	}
	for _, register := range t.arch.Display {
		if name := t.arch.RegisterNames[register]; register != t.arch.Flags && slices.Contains(s.Changed, name) {
			add(name, report.Address(s.after.registers.Value(register)).String())
		}
	}
	return changes
}

func slotTitle(slot *report.Slot) string {
	switch slot.Role {
	case report.RoleSavedRegister:
		return "saved " + slot.Name
	case report.RoleReturnAddress, report.RoleCanary:
		return strings.ReplaceAll(slot.Role, "-", " ")
	}
	return slot.Name
}

// stack draws the frames of the open calls, as they were when the deepest had the most in it.
func (t textWriter) stack() {
	if t.fullest < 0 {
		return
	}
	m := t.Steps[t.fullest].after
	frames := slices.DeleteFunc(slices.Clone(m.frames), func(f *frame) bool { return f.call.depth == 0 })
	title := "The frame of " + t.Name
	if len(frames) > 1 {
		title = "The stack at its deepest,"
	}
	t.line()
	t.line(t.Paint(terminal.Strong, title), t.Paint(terminal.Faint, fmt.Sprintf(" after step %d, from high addresses to low", t.fullest+1)))
	offsets, nameWidth := 0, 0
	for _, f := range frames {
		for _, slot := range f.slots {
			offsets, nameWidth = max(offsets, len(m.offsetOf(&slot))), max(nameWidth, min(len(slot.Name), 20))
		}
	}
	folded := len(frames) - 2*framesAtEachEnd
	for i, f := range frames {
		if !t.names.Full && folded > 1 && i >= framesAtEachEnd && i < framesAtEachEnd+folded {
			if i == framesAtEachEnd {
				t.line(t.Paint(terminal.Faint, fmt.Sprintf("%11s┆ %d more frames, which --full shows", "", folded)))
			}
			continue
		}
		if len(frames) > 1 {
			t.line(t.Paint(terminal.Faint, fmt.Sprintf("%11s├ ", "")), t.Paint(terminal.Function, f.label(t.names)))
		}
		for _, slot := range f.slots {
			t.slot(m, &slot, offsets, nameWidth)
		}
	}
}

func (t textWriter) slot(m *moment, slot *report.Slot, offsetWidth, nameWidth int) {
	var pointers []string
	for _, register := range []cpu.Register{t.arch.FP, t.arch.SP} {
		if holds(slot, m.registers.Value(register)) {
			pointers = append(pointers, t.arch.RegisterNames[register])
		}
	}
	mark, pointee := strings.Join(pointers, ","), ""
	if mark != "" {
		mark += " → "
	}
	// What an unnamed slot points at is left over from earlier calls, as a rule.
	if slot.PointsAt != "" && slot.Role != report.RoleUnknown {
		pointee = " → " + slot.PointsAt
	}
	t.line(t.Paint(terminal.Strong, fmt.Sprintf("%11s", mark)), t.Paint(terminal.Faint, "│ "+slot.Address.String()+"  "), t.cell(terminal.Plain, m.offsetOf(slot), offsetWidth+2),
		t.cell(terminal.Faint, strings.ReplaceAll(slot.Role, "-", " "), len(report.RoleReturnAddress)+2), t.cell(terminal.Strong, slot.Name, nameWidth+2),
		t.Paint(terminal.Value, shorten(slot.Value, 64)), terminal.Clean(pointee))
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
