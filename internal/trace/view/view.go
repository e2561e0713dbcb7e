// Package view shows a trace as a tree of calls, a table of functions, or the answer to a question, in text and JSON.
package view

import (
	"fmt"
	"os"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// Options say what to show, and how.
type Options struct {
	Filter  trace.Filter
	Sources source.Map
	Palette terminal.Palette
	// Unfolded shows every call of a run that repeats, and of a recursion.
	Unfolded bool
	// Full shortens no path, and cuts no name, line or stack.
	Full bool
	// Width is how many columns a line should keep to, and Top how many rows a table may have. Zero is any number.
	Width, Top int
	// Terse lets a table that has to be cut stop before Top, at rows that are at most a hundredth of its first.
	Terse bool
}

func appendSpaces(text []byte, n int) []byte {
	const spaces = "                                                                "
	for ; n > len(spaces); n -= len(spaces) {
		text = append(text, spaces...)
	}
	return append(text, spaces[:max(n, 0)]...)
}

// location writes a file and line, from the working folder if it is inside that.
func (o *Options) location(file string, line int) string {
	if file == "" {
		return ""
	}
	file = o.Sources.Path(file)
	if folder, err := os.Getwd(); err == nil {
		file = source.Shorten(file, folder)
	}
	if !o.Full {
		file = names.Path(file)
	}
	if line == 0 {
		return o.Palette.Paint(terminal.Path, file)
	}
	return fmt.Sprintf("%s:%d", o.Palette.Paint(terminal.Path, file), line)
}

// brief is location for where there is little room: it keeps only the file's name.
func (o *Options) brief(file string, line int) string {
	if !o.Full {
		file = names.Base(file)
	}
	return o.location(file, line)
}

// fit shortens a name further, if it is wider than what some other columns leave of a line.
func (o *Options) fit(name string, taken int) string {
	// leastRoom is worth a line that wraps.
	const leastRoom = 32
	if o.Full || o.Width == 0 {
		return name
	}
	return names.Fit(name, max(o.Width-taken, leastRoom))
}

// function paints a name that fits.
func (o *Options) function(f *trace.Function, taken int) string {
	return o.Palette.Paint(terminal.Function, o.fit(f.Shown, taken))
}

func (o *Options) faint(format string, args ...any) string {
	return o.Palette.Paint(terminal.Faint, fmt.Sprintf(format, args...))
}

// marks returns the words that follow a call that did not simply return.
func (o *Options) marks(outcome *trace.Outcome) (text string) {
	if outcome.Ended != trace.Return {
		text = "  " + o.Palette.Paint(terminal.Caution, outcome.Ended.String())
	}
	if outcome.Cut {
		text += "  " + o.faint("cut")
	}
	return text
}

// values writes a call's arguments and result, as in (a=2, b=3) = 6, and returns their width too.
func (o *Options) values(v *trace.Values, arguments, result trace.Record) (text string, width int) {
	add := func(plain, value string) {
		text, width = text+plain+o.Palette.Paint(terminal.Value, value), width+terminal.Columns(plain)+terminal.Columns(value)
	}
	if arguments != 0 {
		add("(", "")
		for i, argument := range v.Arguments(arguments) {
			if i > 0 {
				add(", ", "")
			}
			if argument.Name != "" {
				add(argument.Name+"=", "")
			}
			add("", argument.Text)
		}
		add(")", "")
	}
	if value := v.Result(result); value != "" {
		add(" = ", value)
	}
	return text, width
}

// CallValues writes a call's arguments and result as plain text.
func CallValues(v *trace.Values, arguments, result trace.Record) string {
	text, _ := new(Options).values(v, arguments, result)
	return text
}

func describeThread(thread *trace.Thread) string {
	if thread.Process == 0 {
		return names.Base(thread.Program)
	}
	return fmt.Sprintf("%s, process %d, thread %d %q", names.Base(thread.Program), thread.Process, thread.ID, thread.Name)
}
