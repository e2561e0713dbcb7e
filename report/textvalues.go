package report

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/terminal"
)

func valueStyle(value string) terminal.Style {
	if strings.HasPrefix(value, "<") || value == "{...}" {
		return terminal.Faint
	}
	return terminal.Value
}

// variables lists a frame's locals, after those arguments that hold more than its first line shows.
func (t *textWriter) variables(frame *Frame, indent int) {
	const widestName = 24
	values := slices.DeleteFunc(slices.Clone(frame.Args), func(arg Value) bool { return arg.Value == arg.brief() })
	arguments := len(values)
	values = append(values, inSourceOrder(frame.Locals)...)
	width := 0
	for _, v := range values {
		width = max(width, min(terminal.Columns(v.Name), widestName))
	}
	for i, v := range values {
		note := ""
		if i >= arguments && frame.isBefore(&v) && valueStyle(v.Value) != terminal.Faint {
			note = "  (declared further on)"
		}
		t.assignment(indent+2, t.cell(terminal.Plain, v.Name, width), max(width, terminal.Columns(v.Name)), v.Value, note)
	}
}

// isBefore reports whether a frame has yet to reach the line that declares one of its locals.
func (f *Frame) isBefore(local *Value) bool { return f.Line > 0 && local.Line > f.Line }

// inSourceOrder sorts locals, which are listed from the innermost block out, as they are declared.
func inSourceOrder(locals []Value) []Value {
	return slices.SortedStableFunc(slices.Values(locals), func(a, b Value) int { return a.Line - b.Line })
}

// cell paints text, and pads it to a width.
func (t *textWriter) cell(style terminal.Style, text string, width int) string {
	return t.Paint(style, text) + strings.Repeat(" ", max(width-terminal.Columns(text), 0))
}
