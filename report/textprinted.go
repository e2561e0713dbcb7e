package report

import (
	"cmp"

	"github.com/backtrail/backtrail/internal/terminal"
)

// printed lists the values that were asked for.
func (t *textWriter) printed() {
	if len(t.report.Values) > 0 {
		t.line("")
	}
	for i := range t.report.Values {
		p := &t.report.Values[i]
		name, marks := p.Underline()
		notes := ""
		if p.PointsAt != "" {
			notes = "  -> " + p.PointsAt
		}
		if origin := t.report.originOf(p); origin != "" {
			notes += "  (" + origin + ")"
		}
		switch {
		case p.Error != "":
			t.line(t.Paint(terminal.Strong, name))
			t.line(t.Paint(terminal.Alarm, cmp.Or(marks, "^")+" "+p.Error))
		case p.Words != nil:
			t.line(t.Paint(terminal.Strong, name), t.Paint(terminal.Faint, " ="+notes))
			t.words(p.Words)
		default:
			t.assignment(0, t.Paint(terminal.Strong, name), terminal.Columns(name), p.Value, notes)
		}
	}
}

func (t *textWriter) words(words []Word) {
	for _, word := range words {
		target := ""
		if word.PointsAt != "" {
			target = "  -> " + word.PointsAt
		}
		t.line("  ", t.Paint(terminal.Faint, word.Address.String()), "  ", t.cell(valueStyle(word.Value), word.Value, 2+2*t.report.pointerSize()), t.Paint(terminal.Faint, target))
	}
}
