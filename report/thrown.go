package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
)

const firstThrow = "The first throw"

// firstThrow returns the stack where the exception or panic began, or nil unless that adds to the crashed thread's.
func (r *Report) firstThrow() *Thread {
	if r.Crash == nil || len(r.Crash.ThrownAt) == 0 || len(r.Threads) == 0 {
		return nil
	}
	// The runtime's frames may be at the same places for two throws, so all must agree.
	thrown, crashed := r.Crash.ThrownAt, r.Threads[0].Frames
	isSame := func(a, b Frame) bool {
		return a.SP == b.SP && a.Function == b.Function && a.Line == b.Line && a.Column == b.Column
	}
	start := slices.IndexFunc(crashed, func(f Frame) bool { return isSame(f, thrown[0]) })
	if start >= 0 && slices.EqualFunc(crashed[start:min(start+len(thrown), len(crashed))], thrown, isSame) {
		return nil
	}
	return &Thread{Frames: thrown, End: cmp.Or(r.Crash.ThrownEnd, EndComplete)}
}

// beginning says where in the program's own code that was, if it is known.
func (r *Report) beginning() string {
	thrown := r.firstThrow()
	if thrown == nil {
		return ""
	}
	i := slices.IndexFunc(thrown.Frames, func(f Frame) bool { return !f.Library })
	if i < 0 || thrown.Frames[i].Function == "" {
		return ""
	}
	frame := &thrown.Frames[i]
	if frame.Line == 0 {
		return fmt.Sprintf("It began in %s.", frame.shortName())
	}
	return fmt.Sprintf("It began in %s (%s:%d).", frame.shortName(), names.Base(frame.File), frame.Line)
}

func (t *textWriter) firstThrow() {
	if thrown := t.report.firstThrow(); thrown != nil {
		t.line(t.Paint(terminal.Strong, firstThrow+":"))
		t.stack(thrown)
		t.line("")
	}
}
