package view

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// Orders are the ways to sort a report, each with the largest first.
var Orders = map[string]func(a, b trace.Total) int{
	"total": func(a, b trace.Total) int { return cmp.Compare(b.Time, a.Time) },
	"self":  func(a, b trace.Total) int { return cmp.Compare(b.Self, a.Self) },
	"calls": func(a, b trace.Total) int { return cmp.Compare(b.Calls, a.Calls) },
}

// Report writes a table of each function's calls and times, in one of the Orders. If it is given
// none it goes by total time, but keeps room for the functions that have the most of their own.
func Report(w io.Writer, t *trace.Trace, totals []trace.Total, order string, options Options) error {
	out := bufio.NewWriter(w)
	var calls, most, busy int64
	namesakes := map[string]int{}
	for _, total := range totals {
		calls, most, busy = calls+total.Calls, max(most, total.Calls), busy+total.Self
		namesakes[total.Shown]++
	}
	width := max(len("calls"), len(terminal.Number(most)))
	heading := fmt.Sprintf("%*s", width, "calls")
	if t.Timed {
		heading += fmt.Sprintf("  %*s  %*s  %6s", durationWidth, "total", durationWidth, "self", "self %")
	}
	fmt.Fprintln(out, options.Palette.Paint(terminal.Strong, heading+"  function"))
	rows, rest := reportRows(t, totals, order, options.Top)
	for _, total := range rows {
		fmt.Fprintf(out, "%*s", width, terminal.Number(total.Calls))
		if t.Timed {
			fmt.Fprintf(out, "  %s  %s  %5.1f%%", duration(total.Time), duration(total.Self), 100*float64(total.Self)/float64(max(busy, 1)))
		}
		name := options.function(total.Function, len(heading)+2)
		if namesakes[total.Shown] > 1 {
			name += "  " + options.location(total.File, total.Line)
		}
		fmt.Fprintln(out, " ", strings.TrimSpace(name))
	}
	if len(rest) > 0 {
		var self int64
		for _, total := range rest {
			self += total.Self
		}
		share := ""
		if t.Timed {
			share = fmt.Sprintf(", with %.1f%% of the self time", 100*float64(self)/float64(max(busy, 1)))
		}
		fmt.Fprintln(out, options.faint("... %s%s. --top 0 shows all.", terminal.Count(len(rest), "more function"), share))
	}
	fmt.Fprintf(out, "\n%s of %s in %s", terminal.Count(calls, "call"), terminal.Count(len(totals), "function"),
		terminal.Count(len(t.Select(options.Filter)), "thread"))
	if t.Last > 0 {
		fmt.Fprintf(out, ": at most the last %s of each, and their callers", terminal.Number(t.Last))
	}
	fmt.Fprint(out, "\n", options.foldedNote(), options.recordingNotes(t))
	return out.Flush()
}

// reportRows sorts totals, and splits them into those to show and the rest.
func reportRows(t *trace.Trace, totals []trace.Total, order string, top int) (rows, rest []trace.Total) {
	first := Orders[cmp.Or(order, "total")]
	if order == "" && t.Timed {
		return topRows(totals, top, first, Orders["self"])
	}
	return topRows(totals, top, first, first)
}

// topRows splits rows into at most n, which are the first by either of two orders, and the rest. Both are in the first order.
func topRows[Row any](all []Row, n int, first, second func(a, b Row) int) (rows, rest []Row) {
	all = slices.Clone(all)
	if slices.SortStableFunc(all, first); n == 0 || len(all) <= n {
		return all, nil
	}
	slices.SortStableFunc(all[(n+1)/2:], second)
	slices.SortStableFunc(all[:n], first)
	return all[:n], all[n:]
}
