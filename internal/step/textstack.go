package step

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/report"
)

// stack draws the frames of the open calls, as they were when the deepest had the most in it.
func (t textWriter) stack() {
	if t.fullest < 0 {
		return
	}
	m := t.Steps[t.fullest].after
	frames := slices.DeleteFunc(slices.Clone(m.frames), func(f *frame) bool { return f.call.depth == 0 })
	title := "The frame of " + t.Name
	if len(frames) > 1 {
		title = "The stack at its deepest,"
	}
	t.line()
	t.line(t.Paint(terminal.Strong, title), t.Paint(terminal.Faint, fmt.Sprintf(" after step %d, from high addresses to low", t.fullest+1)))
	offsets, nameWidth := 0, 0
	for _, f := range frames {
		for _, slot := range f.slots {
			offsets, nameWidth = max(offsets, len(m.offsetOf(&slot))), max(nameWidth, min(len(slot.Name), 20))
		}
	}
	folded := len(frames) - 2*framesAtEachEnd
	for i, f := range frames {
		if !t.names.Full && folded > 1 && i >= framesAtEachEnd && i < framesAtEachEnd+folded {
			if i == framesAtEachEnd {
				t.line(t.Paint(terminal.Faint, fmt.Sprintf("%11s┆ %d more frames, which --full shows", "", folded)))
			}
			continue
		}
		if len(frames) > 1 {
			t.line(t.Paint(terminal.Faint, fmt.Sprintf("%11s├ ", "")), t.Paint(terminal.Function, f.label(t.names)))
		}
		for _, slot := range f.slots {
			t.slot(m, &slot, offsets, nameWidth)
		}
	}
}

func (t textWriter) slot(m *moment, slot *report.Slot, offsetWidth, nameWidth int) {
	var pointers []string
	for _, register := range []cpu.Register{t.arch.FP, t.arch.SP} {
		if holds(slot, m.registers.Value(register)) {
			pointers = append(pointers, t.arch.RegisterNames[register])
		}
	}
	mark, pointee := strings.Join(pointers, ","), ""
	if mark != "" {
		mark += " → "
	}
	// What an unnamed slot points at is left over from earlier calls, as a rule.
	if slot.PointsAt != "" && slot.Role != report.RoleUnknown {
		pointee = " → " + slot.PointsAt
	}
	t.line(t.Paint(terminal.Strong, fmt.Sprintf("%11s", mark)), t.Paint(terminal.Faint, "│ "+slot.Address.String()+"  "), t.cell(terminal.Plain, m.offsetOf(slot), offsetWidth+2),
		t.cell(terminal.Faint, strings.ReplaceAll(slot.Role, "-", " "), len(report.RoleReturnAddress)+2), t.cell(terminal.Strong, slot.Name, nameWidth+2),
		t.Paint(terminal.Value, shorten(slot.Value, 64)), terminal.Clean(pointee))
}
