package view

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// word is painted text, and how many columns it takes.
type word struct {
	text  string
	width int
}

func (o *Options) word(style terminal.Style, text string) word {
	return word{o.Palette.Paint(style, text), terminal.Columns(text)}
}

func (w word) plus(next word) word { return word{w.text + next.text, w.width + next.width} }

// chainWords returns the callers of a function, with the lines that called it. Those lines may be
// in functions that are not among the callers: ones that were folded, inlined or not recorded.
func (o *Options) chainWords(sites []*trace.Site, callers []*trace.Function, indent int) []word {
	lines := o.lineWords(sites)
	allIn := func(function string) bool {
		return !slices.ContainsFunc(sites, func(s *trace.Site) bool { return s.Caller.Function != function })
	}
	words, nearest := o.callerWords(callers, indent), "..."
	switch {
	case allIn(""):
		return words
	case len(callers) > 0 && allIn(callers[0].Name):
		return slices.Insert(words, 1, lines...)
	case allIn(sites[0].Caller.Function):
		nearest = o.fit(sites[0].ShownCaller, indent+len("< "))
		if len(callers) > 0 {
			lines = append(lines, o.word(terminal.Faint, "< ..."))
		}
	}
	return slices.Concat([]word{o.word(terminal.Faint, "< "+nearest)}, lines, words)
}

// lineWords lists the lines of some calls, as in (a.c:7, 12).
func (o *Options) lineWords(sites []*trace.Site) []word {
	const maxLines = 4
	var places []trace.Place
	for _, site := range sites {
		if site.Caller.Line > 0 {
			places = append(places, trace.Place{File: site.Caller.File, Line: site.Caller.Line})
		}
	}
	if len(places) == 0 {
		return nil
	}
	slices.SortFunc(places, func(a, b trace.Place) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	places = slices.Compact(places)
	spell := func(o *Options) (text string) {
		for i, p := range places {
			switch {
			case i == maxLines && !o.Full:
				return text + ", ...)"
			case i == 0:
				text = "(" + o.brief(p.File, p.Line)
			case p.File == places[i-1].File:
				text += ", " + strconv.Itoa(p.Line)
			default:
				text += ", " + o.brief(p.File, p.Line)
			}
		}
		return text + ")"
	}
	return []word{{spell(o), terminal.Columns(spell(o.plain()))}}
}

// callerWords returns "< f" for each of some callers, and counts one that called itself.
func (o *Options) callerWords(functions []*trace.Function, indent int) (words []word) {
	for len(functions) > 0 {
		n := 1
		for !o.Full && n < len(functions) && functions[n] == functions[0] {
			n++
		}
		w := o.word(terminal.Faint, "< ").plus(o.word(terminal.Plain, o.fit(functions[0].Shown, indent+len("< "))))
		if n > 1 {
			w = w.plus(o.word(terminal.Faint, " x"+terminal.Number(n)))
		}
		words, functions = append(words, w), functions[n:]
	}
	return words
}

// wrap joins words that start at some column. Further lines start there too. What does not fit in maxLines is left out.
func (o *Options) wrap(words []word, indent, maxLines int) string {
	const more = " < ..."
	var text strings.Builder
	column, lines := indent, 1
	for i, w := range words {
		room := o.Width - column - 1
		if lines == maxLines && i < len(words)-1 {
			room -= len(more)
		}
		switch {
		case i == 0:
		case o.Width == 0 || w.width <= room:
			text.WriteString(" ")
			column++
		case lines == maxLines && !o.Full:
			return text.String() + o.faint(more)
		default:
			text.Write(appendSpaces([]byte("\n"), indent+2))
			column, lines = indent+2, lines+1
		}
		text.WriteString(w.text)
		column += w.width
	}
	return text.String()
}

// plain returns the options without colour, to measure text by.
func (o *Options) plain() *Options {
	plain := *o
	plain.Palette = false
	return &plain
}

// at returns a line in brackets, or nothing if it is not known.
func (o *Options) at(file string, line int) word {
	if file == "" {
		return word{}
	}
	return word{" (" + o.brief(file, line) + ")", len(" ()") + terminal.Columns(o.plain().brief(file, line))}
}
