package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
)

// widestSlotValue is where a slot's value is cut. --locals shows all of it.
const widestSlotValue = 64

var roleStyles = map[string]terminal.Style{
	RoleArgument: terminal.Path, RoleReturnAddress: terminal.Caution, RoleSavedRegister: terminal.Address,
	RoleLocal: terminal.Plain, RoleCanary: terminal.Caution, RolePadding: terminal.Faint, RoleUnknown: terminal.Faint,
}

// offsetOf says where a slot is, as in "ebp+8".
func (a *Layout) offsetOf(slot *Slot) string {
	return fmt.Sprintf("%s%+d", cmp.Or(a.FramePointer, "cfa"), int64(slot.Address-cmp.Or(a.FP, a.CFA)))
}

// pointersTo names the frame's registers that point into a slot.
func (r *Report) pointersTo(frame *Frame, slot *Slot, innermost bool) (registers []string) {
	if frame.FramePointer != "" && uint64(frame.FP-slot.Address) < slot.Size {
		registers = append(registers, frame.FramePointer)
	}
	// A caller's stack pointer is only where its callee's frame begins.
	if innermost && uint64(frame.SP-slot.Address) < slot.Size && len(r.RegisterOrder) > 1 {
		registers = append(registers, r.RegisterOrder[1])
	}
	return registers
}

// slotWidths are those of the columns of a drawing.
type slotWidths struct{ address, offset, name int }

// anatomy draws a thread's stack as it lies in memory, so the innermost frame comes last.
func (t *textWriter) anatomy(thread *Thread) {
	if !t.report.ShowAnatomy {
		return
	}
	rows := slices.DeleteFunc(numberFrames(thread.Frames), func(r row) bool { return r.startup || len(r.frame.Slots) == 0 })
	var widths slotWidths
	for _, r := range rows {
		for i := range r.frame.Slots {
			slot := &r.frame.Slots[i]
			widths = slotWidths{
				max(widths.address, len(slot.Address.String())), max(widths.offset, len(r.frame.offsetOf(slot))),
				max(widths.name, min(terminal.Columns(slot.Name), 20)),
			}
		}
	}
	if len(rows) > 0 {
		t.line("")
		t.line(t.Paint(terminal.Strong, "The stack"), t.Paint(terminal.Faint, ", from high addresses to low"))
	}
	for i, r := range slices.Backward(rows) {
		if fromEnd := len(rows) - 1 - i; min(i, fromEnd) < mostShown/2 {
			t.drawFrame(r, widths, r.frame.SP == thread.Frames[0].SP && i == 0)
		} else if i == mostShown/2 {
			t.line(t.Paint(terminal.Caution, "... "+terminal.Count(len(rows)-mostShown, "more frame")+", which --json lists"))
		}
	}
	t.instructions(thread)
}

func (t *textWriter) drawFrame(r row, widths slotWidths, innermost bool) {
	const margin = 11
	frame := r.frame
	if repeats := r.repeats(); repeats != "" {
		t.line(strings.Repeat(" ", margin), t.Paint(terminal.Caution, "... "+repeats))
	}
	title := t.Paint(terminal.Function, cmp.Or(t.nameOf(frame), "??"))
	if frame.Trampoline {
		title = t.Paint(terminal.Caution, "<what the kernel saved for a signal handler>")
	}
	t.line(strings.Repeat(" ", margin), t.Paint(terminal.Faint, fmt.Sprintf("┌─ #%d ", r.number)), title, "  ", t.paintPlace(t.placeOf(frame)))
	for i := range frame.Slots {
		slot := &frame.Slots[i]
		mark := strings.Join(t.report.pointersTo(frame, slot, innermost), ",")
		if mark != "" {
			mark += " → "
		}
		role := strings.ReplaceAll(slot.Role, "-", " ")
		t.line(strings.Repeat(" ", max(margin-terminal.Columns(mark), 0)), t.Paint(terminal.Strong, mark), t.Paint(terminal.Faint, "│ "),
			t.cell(terminal.Faint, slot.Address.String(), widths.address+2), t.cell(terminal.Plain, frame.offsetOf(slot), widths.offset+2),
			t.cell(roleStyles[slot.Role], role, len(RoleReturnAddress)+2),
			t.cell(terminal.Strong, slot.Name, widths.name), "  ", t.slotContents(slot))
	}
}

func (t *textWriter) slotContents(slot *Slot) string {
	var parts []string
	if value := []rune(slot.Value); len(value) > widestSlotValue {
		parts = append(parts, t.Paint(terminal.Value, string(value[:widestSlotValue-3])+"..."))
	} else if slot.Role == RoleUnknown && len(value) > 0 {
		parts = append(parts, t.Paint(terminal.Faint, slot.Value))
	} else if len(value) > 0 {
		parts = append(parts, t.Paint(valueStyle(slot.Value), slot.Value))
	}
	if slot.PointsAt != "" {
		parts = append(parts, t.Paint(terminal.Faint, "→ ")+terminal.Clean(slot.PointsAt))
	}
	var notes []string
	if slot.Value == "" || slot.Size > 8 && slot.Name != "" {
		notes = append(notes, terminal.Size(slot.Size))
	}
	if slot.Note != "" {
		notes = append(notes, slot.Note)
	}
	if len(notes) > 0 {
		parts = append(parts, t.Paint(terminal.Faint, "("+strings.Join(notes, ", ")+")"))
	}
	if slot.Overwritten {
		parts = append(parts, t.Paint(terminal.Alarm, "overwritten"))
	}
	if slot.Overflowed {
		parts = append(parts, t.Paint(terminal.Alarm, "the overflow began here"))
	}
	return strings.Join(parts, " ")
}

// instructions writes the code around the place where a thread stopped.
func (t *textWriter) instructions(thread *Thread) {
	i := slices.IndexFunc(thread.Frames, func(f Frame) bool { return f.Stopped && len(f.Instructions) > 0 })
	if i < 0 {
		return
	}
	frame := &thread.Frames[i]
	t.line("")
	t.line(t.Paint(terminal.Strong, "The instructions"), t.Paint(terminal.Faint, " in "+cmp.Or(t.nameOf(frame), names.Base(frame.Module), "??")))
	width, lastLine := 0, 0
	for _, instruction := range frame.Instructions {
		width = max(width, min(terminal.Columns(instruction.Text), widestLabel))
	}
	for _, instruction := range frame.Instructions {
		mark, style, line := "    ", terminal.Plain, ""
		if instruction.Current {
			mark, style = "  > ", terminal.Strong
		}
		if instruction.Line != lastLine && instruction.Line > 0 {
			line, lastLine = fmt.Sprintf("  line %d", instruction.Line), instruction.Line
		}
		t.line(t.Paint(terminal.Alarm, mark), t.Paint(terminal.Faint, instruction.Address.String()), "  ",
			t.cell(style, instruction.Text, width), t.Paint(terminal.Faint, line))
	}
}
