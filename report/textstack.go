package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/terminal"
)

// widestLabel is the widest function column that the others line up with.
const widestLabel = 56

// label is the function column of a frame.
type label struct {
	painted string
	width   int
}

func (l *label) add(palette terminal.Palette, style terminal.Style, text string) {
	l.painted += palette.Paint(style, text)
	l.width += utf8.RuneCountInString(terminal.Clean(text))
}

func (t *textWriter) stack(thread *Thread) {
	rows, omitted := shownRows(thread)
	labels, numberWidth, labelWidth := make([]label, len(rows)), 0, 0
	for i := range rows {
		labels[i] = t.labelOf(rows[i].frame)
		numberWidth = len(strconv.Itoa(rows[i].number)) + 3
		if width := labels[i].width; width <= widestLabel {
			labelWidth = max(labelWidth, width)
		}
	}
	aside := func(format string, args ...any) {
		t.line(strings.Repeat(" ", numberWidth), t.Paint(terminal.Caution, "... "+fmt.Sprintf(format, args...)))
	}
	for i, r := range rows {
		if omitted > 0 && i == mostShown/2 {
			aside("%s, which --json lists", terminal.Count(omitted, "more frame"))
		}
		if lost := r.lost(); lost != "" {
			aside("%s", lost)
		}
		t.line(t.Paint(terminal.Faint, fmt.Sprintf("#%-*d", numberWidth-1, r.number)), labels[i].painted,
			strings.Repeat(" ", max(labelWidth-labels[i].width, 0)+2), t.whereabouts(r.frame))
		for _, text := range source.Quote(r.frame.Source, r.frame.Line, r.frame.SourceNewer, t.Palette) {
			t.line(strings.Repeat(" ", numberWidth), text)
		}
		if t.report.ShowLocals && !r.startup {
			t.variables(r.frame, numberWidth)
		}
		if repeats := r.repeats(); repeats != "" {
			aside("%s", repeats)
		}
	}
	if why := endings[thread.End]; why != "" {
		aside("the walk stops here: %s", why)
	}
}

func (t *textWriter) labelOf(frame *Frame) label {
	var l label
	switch {
	case frame.Trampoline:
		l.add(t.Palette, terminal.Caution, "<signal handler called>")
	case frame.Function == "":
		l.add(t.Palette, terminal.Faint, "??")
	default:
		if t.report.Windows {
			name := names.Base(frame.Module)
			l.add(t.Palette, terminal.Faint, strings.TrimSuffix(name, filepath.Ext(name))+"!")
		}
		t.addCall(&l, frame)
	}
	return l
}

// whereabouts gives a frame's line or, failing that, its offset, and then its marks.
func (t *textWriter) whereabouts(frame *Frame) string {
	var parts []string
	library := names.Base(frame.Module)
	if frame.Trampoline {
		return ""
	}
	switch {
	case frame.Line > 0:
		parts = append(parts, t.Paint(terminal.Path, t.shorten(frame.File))+":"+strconv.Itoa(frame.Line))
		if frame.Module != t.program && !t.report.Windows {
			parts = append(parts, t.Paint(terminal.Faint, library))
		}
	case frame.Offset != nil:
		t.unresolved[frame.Module] = true
		parts = append(parts, t.Paint(terminal.Address, library+"+"+frame.Offset.String()))
	case frame.PC != nil:
		parts = append(parts, t.Paint(terminal.Address, frame.PC.String()))
	default:
		parts = append(parts, t.Paint(terminal.Path, cmp.Or(t.shorten(frame.File), library)))
	}
	if frame.Object != "" {
		parts = append(parts, t.Paint(terminal.Faint, frame.Object))
	}
	if frame.Inlined {
		parts = append(parts, t.Paint(terminal.Faint, "inlined"))
	}
	switch method := frame.FoundBy; {
	case method == FoundByTailCall && !frame.Inlined:
		parts = append(parts, t.Paint(terminal.Faint, "tail call"))
	case method == FoundByRecovered, method == FoundByInferred:
		parts = append(parts, t.Paint(terminal.Caution, frame.FoundBy))
	}
	return strings.Join(parts, "  ")
}

// shorten shows a path from the working folder, if it is inside it.
func (t *textWriter) shorten(path string) string {
	if path == "" || strings.Contains(path, `\`) {
		return path
	}
	return source.Shorten(path, t.folder)
}
