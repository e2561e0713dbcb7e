package report

import (
	"fmt"
	"slices"

	"github.com/backtrail/backtrail/internal/terminal"
)

// opening writes the headline, and what there is to say of a hang.
func (t *textWriter) opening() {
	r, h := t.report, t.report.hang()
	if h.verdict == "" || !r.hangLeads() {
		t.headline()
	}
	if h.verdict != "" {
		program := r.programName()
		facts := fmt.Sprintf("process %d, %s", r.Process, terminal.Count(len(r.Threads), "thread"))
		if r.Crash != nil && !r.crashed() {
			facts = "timed out; " + facts
		}
		t.line(t.Paint(terminal.Strong, program), " ", t.Paint(terminal.Alarm, h.verdict), t.Paint(terminal.Faint, " ("+facts+")"))
	}
	for _, line := range h.lines {
		t.line("  ", terminal.Clean(line))
	}
	if h.verdict != "" && r.hangLeads() && r.crashed() {
		t.line("")
		t.headline()
	}
}

// activities says what the threads that share a stack are doing: once, if it is the same.
func (t *textWriter) activities(group []*Thread) {
	first := group[0].activity()
	if !slices.ContainsFunc(group[1:], func(thread *Thread) bool { return thread.activity() != first }) {
		if first != "" && len(group) > 1 {
			t.line("  each ", terminal.Clean(first))
		} else if first != "" {
			t.line("  ", terminal.Clean(first))
		}
		return
	}
	for _, thread := range group[:min(len(group), mostInOverview)] {
		t.line(fmt.Sprintf("  %d ", thread.ID), terminal.Clean(thread.activity()))
	}
}

// waitLikeness keeps apart the threads that have the same frames, but wait on different locks or threads.
func waitLikeness(key []byte, thread *Thread) []byte {
	key = append(key, thread.State...)
	if w := thread.WaitsFor; w != nil && (w.isForLock() || w.Kind == WaitJoin) {
		key, _ = w.Address.AppendText(append(key, w.Kind...))
	}
	return key
}
