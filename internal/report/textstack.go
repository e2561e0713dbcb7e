package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/unwind"
)

const (
	// widestLabel is the widest function column that the others line up with.
	widestLabel = 56
	// A stack that is still longer than mostShown after folding shows only its ends.
	mostShown = 400
)

// label is the function column of a frame.
type label struct {
	painted string
	width   int
}

func (l *label) add(palette terminal.Palette, style terminal.Style, text string) {
	l.painted += palette.Paint(style, text)
	l.width += utf8.RuneCountInString(terminal.Clean(text))
}

// row is a frame with its number, which counts the frames that folding left out.
type row struct {
	frame  *Frame
	number int
	label  label
	// closes is the cycle that this frame is the last of.
	closes *row
}

// lost describes the gap before the row's frame, if there is one.
func (r row) lost() string {
	if r.frame.LostBytes == 0 {
		return ""
	}
	return terminal.Size(r.frame.LostBytes) + " of stack that cannot be explained"
}

// repeats describes the cycle that the row closes, if it closes one.
func (r row) repeats() string {
	first := r.closes
	if first == nil {
		return ""
	}
	which := fmt.Sprintf("frames #%d to #%d repeat", first.number, r.number)
	if first.number == r.number {
		which = fmt.Sprintf("frame #%d repeats", r.number)
	}
	return which + " " + terminal.Number(first.frame.Cycle.Times) + " times"
}

// shownRows returns a thread's frames, less those omitted from the middle of a very long stack.
func shownRows(thread *Thread) (rows []row, omitted int) {
	rows = numberFrames(thread.Frames)
	if omitted = max(len(rows)-mostShown, 0); omitted > 0 {
		rows = append(rows[:mostShown/2:mostShown/2], rows[len(rows)-mostShown/2:]...)
	}
	return rows, omitted
}

func (t *textWriter) stack(thread *Thread) {
	rows, omitted := shownRows(thread)
	numberWidth, labelWidth := 0, 0
	for i := range rows {
		rows[i].label = t.labelOf(rows[i].frame)
		numberWidth = len(strconv.Itoa(rows[i].number)) + 3
		if width := rows[i].label.width; width <= widestLabel {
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
		t.line(t.Paint(terminal.Faint, fmt.Sprintf("#%-*d", numberWidth-1, r.number)), r.label.painted,
			strings.Repeat(" ", max(labelWidth-r.label.width, 0)+2), t.whereabouts(r.frame))
		for _, text := range source.Quote(r.frame.Source, r.frame.Line, r.frame.sourceNewer, t.Palette) {
			t.line(strings.Repeat(" ", numberWidth), text)
		}
		t.variables(r.frame, numberWidth)
		if repeats := r.repeats(); repeats != "" {
			aside("%s", repeats)
		}
	}
	if why := endings[unwind.End(thread.End)]; why != "" {
		aside("the walk stops here: %s", why)
	}
}

var endings = map[unwind.End]string{
	unwind.Damaged:      "the stack is damaged, and no caller can be proved",
	unwind.Unreadable:   "the rest of the stack cannot be read",
	unwind.NoUnwindInfo: "nothing says where this code keeps its return address",
	unwind.Limit:        "the stack is deeper than the limit",
}

func numberFrames(frames []Frame) []row {
	rows := make([]row, len(frames))
	number := 0
	for i := range frames {
		rows[i].frame, rows[i].number = &frames[i], number
		if cycle := frames[i].Cycle; cycle != nil {
			rows[i+cycle.Frames-1].closes = &rows[i]
		}
		if number++; rows[i].closes != nil {
			cycle := rows[i].closes.frame.Cycle
			number += cycle.Frames * (cycle.Times - 1)
		}
	}
	return rows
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
			name := module.BaseName(frame.Module)
			l.add(t.Palette, terminal.Faint, strings.TrimSuffix(name, filepath.Ext(name))+"!")
		}
		t.addCall(&l, frame)
	}
	return l
}

// whereabouts gives a frame's line or, failing that, its offset, and then its marks.
func (t *textWriter) whereabouts(frame *Frame) string {
	var parts []string
	library := module.BaseName(frame.Module)
	if frame.Trampoline {
		return ""
	}
	switch {
	case frame.Line > 0:
		parts = append(parts, t.Paint(terminal.Path, t.shorten(frame.File))+":"+strconv.Itoa(frame.Line))
		if !frame.own && !t.report.Windows {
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
	switch method := unwind.Method(frame.FoundBy); {
	case method == unwind.TailCall && !frame.Inlined:
		parts = append(parts, t.Paint(terminal.Faint, "tail call"))
	case method == unwind.Recovered, method == unwind.Inferred:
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
