package step

import (
	"cmp"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
)

// This file has the wording that the text and the page share.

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
