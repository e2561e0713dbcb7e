package view

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// Report writes a table of each function's calls and times.
func Report(w io.Writer, t *trace.Trace, totals []trace.Total, options Options) error {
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
	for _, total := range totals {
		fmt.Fprintf(out, "%*s", width, terminal.Number(total.Calls))
		if t.Timed {
			fmt.Fprintf(out, "  %s  %s  %5.1f%%", duration(total.Time), duration(total.Self), 100*float64(total.Self)/float64(max(busy, 1)))
		}
		name := options.Palette.Paint(terminal.Function, total.Shown)
		if namesakes[total.Shown] > 1 {
			name += "  " + options.location(total.File, total.Line)
		}
		fmt.Fprintln(out, " ", strings.TrimSpace(name))
	}
	summary := fmt.Sprintf("%s of %s in %s", terminal.Count(calls, "call"), terminal.Count(len(totals), "function"),
		terminal.Count(len(t.Select(options.Filter)), "thread"))
	if t.Last > 0 {
		summary += ": at most the last " + terminal.Number(t.Last) + " of each"
	}
	fmt.Fprintf(out, "\n%s\n", summary)
	return out.Flush()
}

// ReportJSON writes the same table as one line of JSON.
func ReportJSON(w io.Writer, t *trace.Trace, totals []trace.Total, options Options) error {
	type function struct {
		place
		Name  string `json:"name"`
		Calls int64  `json:"calls"`
		Total *int64 `json:"total_ns,omitempty"`
		Self  *int64 `json:"self_ns,omitempty"`
	}
	report := struct {
		Version    int        `json:"version"`
		Calls      int64      `json:"calls"`
		Lost       uint64     `json:"lost"`
		Last       int        `json:"last,omitempty"`
		Incomplete string     `json:"incomplete,omitempty"`
		Functions  []function `json:"functions"`
		Warnings   []string   `json:"warnings,omitempty"`
	}{Version: 1, Lost: t.Lost, Last: t.Last, Incomplete: t.Incomplete, Functions: []function{}, Warnings: t.Notes()}
	for _, total := range totals {
		row := function{place: place{total.Name, options.Sources.Path(total.File), total.Line}, Name: total.Shown, Calls: total.Calls}
		if t.Timed {
			row.Total, row.Self = &total.Time, &total.Self
		}
		report.Calls, report.Functions = report.Calls+total.Calls, append(report.Functions, row)
	}
	_, err := w.Write(append(marshal(report), '\n'))
	return err
}

// Orders are the ways to sort a report, each with the largest first.
var Orders = map[string]func(a, b trace.Total) int{
	"total": func(a, b trace.Total) int { return cmp.Compare(b.Time, a.Time) },
	"self":  func(a, b trace.Total) int { return cmp.Compare(b.Self, a.Self) },
	"calls": func(a, b trace.Total) int { return cmp.Compare(b.Calls, a.Calls) },
}
