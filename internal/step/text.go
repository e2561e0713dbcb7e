package step

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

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

type textWriter struct {
	*bufio.Writer
	terminal.Palette
	*Walk
}

func (t textWriter) line(parts ...string) {
	fmt.Fprintln(t, strings.TrimRight(strings.Join(parts, ""), " "))
}

func (t textWriter) cell(style terminal.Style, text string, width int) string {
	return t.Paint(style, text) + strings.Repeat(" ", max(width-terminal.Columns(text), 0))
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
