package view

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// runNames are what the text calls the two runs.
var runNames = [2]string{"A", "B"}

// Diff writes where two runs part, the functions that only one called, and how the others changed.
func Diff(w io.Writer, traces [2]*trace.Trace, diff *trace.Diff, options Options) error {
	d := diffWriter{options, bufio.NewWriter(w), traces, traces[0].Timed && traces[1].Timed}
	for side, t := range traces {
		var calls, self int64
		for _, c := range diff.Changes {
			calls, self = calls+c[side].Calls, self+c[side].Self
		}
		if fmt.Fprintf(d.out, "%s  %s: %s", runNames[side], d.Palette.Paint(terminal.Path, t.Path), terminal.Count(calls, "call")); t.Timed {
			fmt.Fprint(d.out, ", for ", trimmed(self))
		}
		fmt.Fprintln(d.out)
	}
	if diff.Parting == nil {
		d.heading("The runs make the same calls, in the same order.")
	} else {
		d.parting(diff.Parting)
	}
	only, both := splitChanges(diff.Changes)
	for side, totals := range only {
		d.onlyIn(side, totals)
	}
	d.changes(both)
	if note := d.foldedNote(); note != "" {
		fmt.Fprint(d.out, "\n", note)
	}
	return d.out.Flush()
}

// DiffWarnings says why two traces would differ even if their runs did not.
func DiffWarnings(traces [2]*trace.Trace) (warnings []string) {
	for _, t := range traces {
		if t.Last > 0 {
			warnings = append(warnings, t.Path+" holds only its last calls, so the runs may seem to part where they did not")
		}
	}
	if selectionFlags(traces[0]) != selectionFlags(traces[1]) {
		warnings = append(warnings, "the traces were recorded with different --only or --exclude patterns")
	}
	return warnings
}

// splitChanges returns the functions that only one run called, the longest first, and the others, with the largest change in self time first.
func splitChanges(changes []trace.Change) (only [2][]trace.Total, both []trace.Change) {
	for _, c := range changes {
		switch {
		case c[1].Calls == 0:
			only[0] = append(only[0], c[0])
		case c[0].Calls == 0:
			only[1] = append(only[1], c[1])
		default:
			both = append(both, c)
		}
	}
	for _, totals := range only {
		slices.SortStableFunc(totals, func(a, b trace.Total) int { return cmp.Or(Orders["total"](a, b), Orders["calls"](a, b)) })
	}
	slices.SortStableFunc(both, bySelfChange)
	return only, both
}

func distance(a, b int64) int64 { return max(a-b, b-a) }

func byCallChange(a, b trace.Change) int {
	return cmp.Compare(distance(b[0].Calls, b[1].Calls), distance(a[0].Calls, a[1].Calls))
}

func bySelfChange(a, b trace.Change) int {
	return cmp.Or(cmp.Compare(distance(b[0].Self, b[1].Self), distance(a[0].Self, a[1].Self)), byCallChange(a, b))
}

type diffWriter struct {
	Options
	out    *bufio.Writer
	traces [2]*trace.Trace
	timed  bool
}

func (d *diffWriter) heading(format string, args ...any) {
	fmt.Fprintf(d.out, "\n%s\n", d.Palette.Paint(terminal.Strong, fmt.Sprintf(format, args...)))
}

func (d *diffWriter) parting(p *trace.Parting) {
	d.heading("The runs part after %s:", terminal.Count(p.Alike, "call"))
	for side := range p.Sides {
		fmt.Fprintf(d.out, "  %s %s\n", runNames[side], d.step(d.traces[side], &p.Sides[side]))
	}
	// Each caller is shown at the line of the call that it is in, as in a backtrace.
	stack := p.Sides[1].Stack
	var words []word
	for i := 0; i < len(stack); i++ {
		w := d.word(terminal.Plain, "in ").plus(d.word(terminal.Function, d.fit(stack[i].Function.Shown, len("  in "))))
		if i > 0 {
			w = d.callerWords([]*trace.Function{stack[i].Function}, 0)[0]
		}
		if i > 0 && stack[i-1].Caller.Function == stack[i].Function.Name {
			w = w.plus(d.at(stack[i-1].Caller.File, stack[i-1].Caller.Line))
		}
		first := i
		for !d.Full && i > 0 && i+1 < len(stack) && stack[i+1].Function == stack[i].Function && stack[i].SameLine(stack[i-1]) {
			i++
		}
		if i > first {
			w = w.plus(d.word(terminal.Faint, " x"+terminal.Number(i-first+1)))
		}
		words = append(words, w)
	}
	if p.Depth > len(stack) {
		words = append(words, d.word(terminal.Faint, "< ... "+terminal.Number(p.Depth-len(stack))+" more"))
	}
	if len(words) > 0 {
		fmt.Fprintln(d.out, " ", d.wrap(words, 2, 4))
	}
}

// step words what a run does where they part.
func (d *diffWriter) step(t *trace.Trace, side *trace.Side) string {
	const besideStep = 60
	switch {
	case side.Thread == nil:
		return "has no such thread"
	case side.Site == nil:
		return "makes no more calls"
	}
	text := d.function(side.Site.Function, besideStep)
	switch side.Kind {
	case trace.Enter:
		values, _ := d.values(t.Values(), side.Record, 0)
		text = "calls " + text + values + d.at(side.Site.Caller.File, side.Site.Caller.Line).text
	case trace.Return, trace.Inexact:
		values, _ := d.values(t.Values(), 0, side.Record)
		text = "returns from " + text + values
	case trace.Unwound:
		text = "is unwound from " + text
	case trace.StillOpen:
		text = "ends inside " + text
	}
	if t.Timed {
		text += d.faint(" at %s", instant(side.Time))
	}
	if len(t.Threads) > 1 {
		text += d.faint(" in thread %d", side.Thread.ID)
	}
	return text
}

func (d *diffWriter) more(n int) {
	if n > 0 {
		fmt.Fprintln(d.out, d.faint("... %s. --top 0 shows all.", terminal.Count(n, "more function")))
	}
}

func (d *diffWriter) onlyIn(side int, totals []trace.Total) {
	if len(totals) == 0 {
		return
	}
	d.heading("Only %s calls %s:", runNames[side], terminal.Count(len(totals), "function"))
	shown := totals[:min(cmp.Or((d.Top+1)/2, len(totals)), len(totals))]
	table := [][]string{{"calls", "total", "self"}}
	var functions []*trace.Function
	for _, total := range shown {
		table, functions = append(table, []string{terminal.Number(total.Calls), duration(total.Time), duration(total.Self)}), append(functions, total.Function)
	}
	d.table(table, 1, functions)
	d.more(len(totals) - len(shown))
}

func (d *diffWriter) changes(changes []trace.Change) {
	if !d.timed {
		changes = slices.DeleteFunc(changes, func(c trace.Change) bool { return c[0].Calls == c[1].Calls })
	}
	if len(changes) == 0 {
		return
	}
	d.heading("Changes from A to B:")
	rows, rest := topRows(changes, d.Top, bySelfChange, byCallChange)
	if d.Terse && len(rest) > 0 {
		bySelf, byCalls := rows[0], slices.MinFunc(rows, byCallChange)
		rows = slices.DeleteFunc(rows, func(c trace.Change) bool {
			return isTrifle(distance(c[0].Self, c[1].Self), distance(bySelf[0].Self, bySelf[1].Self)) &&
				isTrifle(distance(c[0].Calls, c[1].Calls), distance(byCalls[0].Calls, byCalls[1].Calls))
		})
	}
	table := [][]string{{"calls in A", "in B", "total", "self"}}
	var functions []*trace.Function
	for _, c := range rows {
		calls := terminal.Number(c[1].Calls)
		if c[0].Calls == c[1].Calls {
			calls = "same"
		}
		table = append(table, []string{terminal.Number(c[0].Calls), calls, signed(c[1].Time - c[0].Time), signed(c[1].Self - c[0].Self)})
		functions = append(functions, c.Function())
	}
	d.table(table, 2, functions)
	d.more(len(changes) - len(rows))
}

// table writes a heading and a row for each function. The columns after the first few are times.
func (d *diffWriter) table(rows [][]string, counts int, functions []*trace.Function) {
	widths := make([]int, len(rows[0]))
	if !d.timed {
		widths = widths[:counts]
	}
	for _, row := range rows {
		for i := range widths {
			widths[i] = max(widths[i], len(row[i]))
		}
	}
	for n, row := range rows {
		var line []byte
		for i, width := range widths {
			line = fmt.Appendf(line, "  %*s", width, row[i])
		}
		if n == 0 {
			fmt.Fprintln(d.out, d.faint("%s  function", line))
		} else {
			fmt.Fprintf(d.out, "%s  %s\n", line, d.function(functions[n-1], len(line)+2))
		}
	}
}
