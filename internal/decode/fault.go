package decode

import (
	"fmt"

	"github.com/backtrail/backtrail/internal/logs"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// Fault implements logs.Output.
func (d *TextOutput) Fault(fault logs.Fault) {
	if fault.Cause != nil {
		d.line("", d.palette.Paint(terminal.Caution, "The firmware crashed: "+fault.Cause.Sentence()))
	}
	number := 0
	line := func(frame *logs.Frame, text string) {
		label := "lr  "
		if frame.FoundBy != "" {
			label, number = fmt.Sprintf("#%-2d ", number), number+1
		}
		d.line(label, text)
	}
	for i := range fault.Frames {
		frame := &fault.Frames[i]
		if frame.LostBytes > 0 {
			d.remark(fmt.Sprintf("%s of the stack is damaged here, so frames may be missing", terminal.Size(frame.LostBytes)))
		}
		if cycle := frame.Cycle; cycle.Times > 0 {
			d.remark(fmt.Sprintf("the next %d of these come %d times over", cycle.Frames, cycle.Times))
		}
		switch {
		case frame.Trampoline:
			line(frame, d.palette.Paint(terminal.Caution, "<interrupt>"))
		case len(frame.Calls) == 0 && frame.PC != nil:
			line(frame, d.palette.Paint(terminal.Faint, "??")+"  "+d.palette.Paint(terminal.Address, report.Address(*frame.PC).String()))
		}
		for j, call := range frame.Calls {
			line(frame, d.describe(call, j < len(frame.Calls)-1)+d.markOf(frame))
		}
	}
	if ending := endingOf(&fault); ending != "" {
		d.remark(ending)
	}
}

func (d *TextOutput) remark(text string) { d.line("", d.palette.Paint(terminal.Faint, "... "+text)) }

func (d *TextOutput) markOf(frame *logs.Frame) string {
	switch frame.FoundBy {
	case "":
		return "  " + d.palette.Paint(terminal.Caution, "may be left from an earlier call")
	case unwind.TailCall:
		return "  " + d.palette.Paint(terminal.Faint, "tail call")
	case unwind.Recovered, unwind.Inferred:
		return "  " + d.palette.Paint(terminal.Faint, string(frame.FoundBy))
	}
	return ""
}

// endingOf says why a stack stops short, or returns nothing.
func endingOf(fault *logs.Fault) string {
	switch {
	case fault.End == "" || fault.End == unwind.Complete:
		return ""
	case len(fault.Frames) == 0:
		return "there is no stack: the log has no pc that can be trusted"
	case fault.End == unwind.Damaged:
		return "the stack ends here: the next return address is damaged, in the log or in memory"
	case !fault.HasStack:
		return "the stack ends here: the log has none of its words"
	case fault.End == unwind.Unreadable:
		return "the stack ends here: the next words are missing from the log, or garbled"
	}
	return "the stack ends here: nothing says what ran before this"
}

// crash is a fault in the JSON form.
type crash struct {
	Signal  string          `json:"signal,omitempty"`
	Kind    string          `json:"kind,omitempty"`
	Access  string          `json:"access,omitempty"`
	Address *report.Address `json:"address,omitempty"`
	Summary string          `json:"summary,omitempty"`
	End     string          `json:"end,omitempty"`
	// FirstFrame and Frames say which of the document's are its own.
	FirstFrame int    `json:"first_frame"`
	Frames     int    `json:"frames"`
	LogLine    int    `json:"log_line"`
	Log        string `json:"log,omitempty"`
}

// Fault implements logs.Output.
func (d *JSONOutput) Fault(fault logs.Fault) {
	c := crash{End: string(fault.End), FirstFrame: d.count, LogLine: fault.Line, Log: d.Log}
	if cause := fault.Cause; cause != nil {
		if c.Signal, c.Kind, c.Access, c.Summary = cause.Signal, cause.Kind, cause.Access, cause.Sentence(); cause.HasAddress {
			c.Address = new(report.Address(cause.Address))
		}
	}
	d.write(AppendFault(nil, fault))
	c.Frames = d.count - c.FirstFrame
	d.crashes = append(d.crashes, c)
	if ending := endingOf(&fault); ending != "" && fault.HasStack {
		d.Warn(fmt.Sprintf("in the dump on line %d, %s", fault.Line, ending))
	}
}

// AppendFault appends the frames of a fault.
func AppendFault(frames []report.Frame, fault logs.Fault) []report.Frame {
	starts := []int{len(frames)}
	for _, frame := range fault.Frames {
		frames = AppendFrames(frames, frame)
		starts = append(starts, len(frames))
	}
	for i, frame := range fault.Frames {
		frames[starts[i]].LostBytes = frame.LostBytes
		if cycle := frame.Cycle; cycle.Times > 0 {
			frames[starts[i]].Cycle = &report.Cycle{Frames: starts[min(i+cycle.Frames, len(fault.Frames))] - starts[i], Times: cycle.Times}
		}
	}
	return frames
}
