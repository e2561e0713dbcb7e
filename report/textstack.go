package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/terminal"
)

// entry is a line of a stack: one frame, or a run of a library's that is folded.
type entry struct {
	rows   []row
	folded bool
	// omitted counts the frames that are left out before it.
	omitted int
	frameLine
}

// number is as in "#11" or "#0-10".
func (e *entry) number() string {
	first := "#" + strconv.Itoa(e.rows[0].number)
	if len(e.rows) == 1 {
		return first
	}
	return first + "-" + strconv.Itoa(e.rows[len(e.rows)-1].number)
}

func (t *textWriter) stack(thread *Thread) {
	entries := t.entriesOf(thread)
	margin := 0
	for i := range entries {
		margin = max(margin, len(entries[i].number())+2)
	}
	column := t.layOut(entries, t.Width-margin)
	aside := func(text string) { t.paragraph(margin, terminal.Caution, "... ", terminal.Caution, text) }
	quoted := false
	for i := range entries {
		e := &entries[i]
		first, last := e.rows[0], e.rows[len(e.rows)-1]
		if e.omitted > 0 {
			aside(terminal.Count(e.omitted, "more frame") + ", which --full lists")
		}
		if lost := first.lost(); lost != "" {
			aside(lost)
		}
		if first.frame.AfterTailCalls && !e.folded {
			aside(hiddenByTailCalls)
		}
		number := t.cell(terminal.Faint, e.number(), margin)
		if e.folded {
			isRoot := i == len(entries)-1 && thread.End == EndComplete
			t.line(number, t.Paint(terminal.Faint, fitSteps(t.report.gistOf(e.rows, isRoot), t.Width-margin)))
		} else {
			t.line(number, t.paintFrame(&e.frameLine, column))
			t.quote(first.frame, margin, !quoted)
			quoted = quoted || len(first.frame.Source) > 0
		}
		if !e.folded && t.report.showsLocals(thread, first) {
			t.variables(e.withDroppedArguments(first.frame), margin)
		}
		if repeats := last.repeats(); repeats != "" {
			aside(repeats)
		}
	}
	if why := endings[thread.End]; why != "" {
		aside("the walk stops here: " + why)
	}
}

// entriesOf folds a thread's frames, and leaves out the middle of a stack that is still very long.
func (t *textWriter) entriesOf(thread *Thread) []entry {
	entries := t.report.entriesOf(thread, !t.Full)
	for i := range entries {
		e := &entries[i]
		t.folded = t.folded || e.folded
		// What a library lacks may be why the walk stopped.
		for j := 0; j < len(e.rows) && (!e.folded || thread.End != EndComplete); j++ {
			t.shown[e.rows[j].frame.Module] = true
		}
	}
	if t.Full {
		return entries
	}
	return withoutMiddle(entries)
}

// quote writes a frame's source. Only the first frame that has any shows the lines around its own.
func (t *textWriter) quote(frame *Frame, margin int, withContext bool) {
	if len(frame.Source) == 0 {
		return
	}
	lines := frame.Source
	if !t.Full {
		lines = slices.DeleteFunc(slices.Clone(lines), func(line SourceLine) bool { return !withContext && line.Number != frame.Line })
		gutter := len(fmt.Sprintf("> %d | ", frame.Source[len(frame.Source)-1].Number))
		if frame.SourceNewer {
			gutter += len("  (" + source.NewerMark + ")")
		}
		fitSource(lines, t.Width-margin-gutter)
	}
	for _, text := range source.Quote(lines, frame.Line, frame.SourceNewer, t.Palette) {
		t.line(strings.Repeat(" ", margin), text)
	}
}

// fitSource takes the indentation that they share off lines that are too wide, and then cuts them.
func fitSource(lines []SourceLine, width int) {
	shared, widest := width, 0
	for _, line := range lines {
		if text := strings.TrimLeft(line.Text, " "); text != "" {
			shared, widest = min(shared, len(line.Text)-len(text)), max(widest, terminal.Columns(line.Text))
		}
	}
	for i := 0; i < len(lines) && widest > width; i++ {
		lines[i].Text = terminal.Cut(lines[i].Text[min(max(shared, 0), len(lines[i].Text)):], width)
	}
}
