package report

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/explain"
	"github.com/backtrail/backtrail/internal/terminal"
)

// varies stands for an argument that differs between the threads that share a stack.
const varies = "<varies>"

// addCall adds a function's name and its arguments, which make its parameter types needless.
func (t *textWriter) addCall(l *label, frame *Frame) {
	if len(frame.Args) == 0 {
		l.add(t.Palette, terminal.Function, frame.Function)
		return
	}
	l.add(t.Palette, terminal.Function, explain.ShortName(frame.Function))
	before := " ("
	for _, arg := range frame.Args {
		l.add(t.Palette, terminal.Plain, before+arg.Name+"=")
		l.add(t.Palette, valueStyle(arg.Brief), arg.Brief)
		before = ", "
	}
	l.add(t.Palette, terminal.Plain, ")")
}

func valueStyle(value string) terminal.Style {
	if strings.HasPrefix(value, "<") || value == "{...}" {
		return terminal.Faint
	}
	return terminal.Value
}

// variables lists a frame's locals, after those arguments that hold more than its first line shows.
func (t *textWriter) variables(frame *Frame, indent int) {
	if !t.report.options.Locals || frame.startup {
		return
	}
	const widestName = 24
	values := slices.DeleteFunc(slices.Clone(frame.Args), func(arg explain.Value) bool { return arg.Value == arg.Brief })
	arguments := len(values)
	values = append(values, inSourceOrder(frame.Locals)...)
	width := 0
	for _, v := range values {
		width = max(width, min(columns(v.Name), widestName))
	}
	for i, v := range values {
		note := ""
		if i >= arguments && frame.Line > 0 && v.Line > frame.Line && valueStyle(v.Value) != terminal.Faint {
			note = "  (declared further on)"
		}
		t.line(strings.Repeat(" ", indent+2), t.cell(terminal.Plain, v.Name, width), t.Paint(terminal.Faint, " = "),
			t.Paint(valueStyle(v.Value), v.Value), t.Paint(terminal.Faint, note))
	}
}

// inSourceOrder sorts locals, which are listed from the innermost block out, as they are declared.
func inSourceOrder(locals []explain.Value) []explain.Value {
	return slices.SortedStableFunc(slices.Values(locals), func(a, b explain.Value) int { return a.Line - b.Line })
}

func columns(text string) int { return utf8.RuneCountInString(terminal.Clean(text)) }

// cell paints text, and pads it to a width.
func (t *textWriter) cell(style terminal.Style, text string, width int) string {
	return t.Paint(style, text) + strings.Repeat(" ", max(width-columns(text), 0))
}

// shared returns the stack of a group of threads, with only the arguments that they all have.
func shared(group []*Thread) *Thread {
	common := *group[0]
	common.Frames = slices.Clone(common.Frames)
	for i := range common.Frames {
		args := slices.Clone(common.Frames[i].Args)
		for _, thread := range group[1:] {
			for j, arg := range thread.Frames[i].Args {
				if j < len(args) && args[j].Brief != arg.Brief {
					args[j].Brief = varies
				}
			}
		}
		common.Frames[i].Args = args
	}
	return &common
}
