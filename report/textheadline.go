package report

import (
	"fmt"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
)

// headline says what became of the program, where, and why. The reason moves to the next line rather than be broken.
func (t *textWriter) headline() {
	r := t.report
	program := r.programName()
	fate := r.fate(func(frame *Frame) string {
		if t.Full {
			return frame.Function
		}
		rest := terminal.Columns(program + r.fate(func(*Frame) string { return " " }))
		return names.Fit(frame.shortName(), max(t.Width-rest, t.Width/2))
	})
	if !r.crashed() {
		facts := fmt.Sprintf("(process %d, %s)", r.Process, terminal.Count(len(r.Threads), "thread"))
		if r.Crash != nil {
			facts = fate + " " + r.Crash.Summary + " " + facts
		}
		t.paragraph(0, terminal.Strong, program+" ", terminal.Plain, facts)
		return
	}
	if lead := terminal.Columns(program + " " + fate + " "); t.Full || lead+terminal.Columns(r.Crash.Summary) <= t.Width {
		t.line(t.Paint(terminal.Strong, program), " ", terminal.Clean(fate), " ", t.Paint(terminal.Alarm, r.Crash.Summary))
	} else {
		t.paragraph(0, terminal.Strong, program+" ", terminal.Plain, fate)
		for _, line := range terminal.Wrap(r.Crash.Summary, t.Width-2, t.Width-2) {
			t.line("  ", t.Paint(terminal.Alarm, line))
		}
	}
	if subheading := r.subheading(); subheading != "" {
		t.paragraph(0, terminal.Plain, "", terminal.Plain, subheading)
	}
}

// closing gives the signal and the thread, and says what else there is to see.
func (t *textWriter) closing(unshownThreads int) {
	var sentences []string
	if r := t.report; r.crashed() && len(r.Threads) > 0 {
		sentences = append(sentences, r.Crash.signal()+", thread "+describeThread(&r.Threads[0])+".")
	}
	if unshownThreads == 1 {
		sentences = append(sentences, "1 other thread: --all shows it.")
	} else if unshownThreads > 1 {
		sentences = append(sentences, terminal.Count(unshownThreads, "other thread")+": --all shows them.")
	}
	if t.folded {
		sentences = append(sentences, "--full unfolds.")
	}
	if len(sentences) > 0 {
		t.paragraph(0, terminal.Faint, "", terminal.Faint, strings.Join(sentences, " "))
	}
}
