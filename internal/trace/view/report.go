package view

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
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

func (o *Options) recordingNotes(t *trace.Trace) (text string) {
	for _, note := range RecordingNotes(t) {
		text += o.faint("%s", note) + "\n"
	}
	return text
}

// RecordingNotes says which functions the trace cannot show.
func RecordingNotes(t *trace.Trace) (notes []string) {
	if flags := selectionFlags(t); flags != "" {
		notes = append(notes, "Recorded with "+flags+".")
	}
	var leftAlone uint64
	var files []string
	for _, p := range t.Patched {
		if p.LeftAlone > 0 && !slices.Contains(files, names.Base(p.Path)) {
			leftAlone, files = leftAlone+p.LeftAlone, append(files, names.Base(p.Path))
		}
	}
	if len(files) > 2 {
		files = []string{terminal.Count(len(files), "file")}
	}
	if leftAlone > 0 {
		notes = append(notes, fmt.Sprintf("Not recorded: %s of %s that could not be patched safely.", terminal.Count(leftAlone, "function"), strings.Join(files, " and ")))
	}
	return notes
}

func selectionFlags(t *trace.Trace) string {
	var flags []string
	for _, s := range t.Selections {
		for _, pattern := range s.Only {
			flags = append(flags, "--only '"+pattern+"'")
		}
		for _, pattern := range s.Exclude {
			flags = append(flags, "--exclude '"+pattern+"'")
		}
	}
	return strings.Join(flags, " ")
}

type jsonTotal struct {
	Calls int64  `json:"calls"`
	Total *int64 `json:"total_ns,omitempty"`
	Self  *int64 `json:"self_ns,omitempty"`
}

func newJSONTotal(t *trace.Trace, total trace.Total) jsonTotal {
	return jsonTotal{total.Calls, timed(t, total.Time), timed(t, total.Self)}
}

type jsonFunctionTotal struct {
	jsonFunction
	jsonTotal
}

// ReportJSON writes the same table as one line of JSON.
func ReportJSON(w io.Writer, t *trace.Trace, totals []trace.Total, order string, options Options) error {
	type patched struct {
		Path      string `json:"path"`
		Functions uint64 `json:"functions"`
		Inexact   uint64 `json:"inexact"`
		LeftAlone uint64 `json:"left_alone"`
	}
	report := struct {
		Version    int                 `json:"version"`
		Calls      int64               `json:"calls"`
		Lost       uint64              `json:"lost"`
		Last       int                 `json:"last,omitempty"`
		Incomplete string              `json:"incomplete,omitempty"`
		Functions  []jsonFunctionTotal `json:"functions"`
		Patched    []patched           `json:"patched,omitempty"`
		Warnings   []string            `json:"warnings,omitempty"`
	}{Version: jsonVersion, Lost: t.Lost, Last: t.Last, Incomplete: t.Incomplete, Functions: []jsonFunctionTotal{}, Warnings: t.Notes()}
	for _, total := range totals {
		report.Calls += total.Calls
	}
	rows, _ := reportRows(t, totals, order, options.Top)
	for _, total := range rows {
		report.Functions = append(report.Functions, jsonFunctionTotal{options.jsonFunction(total.Function), newJSONTotal(t, total)})
	}
	for _, p := range t.Patched {
		report.Patched = append(report.Patched, patched(p))
	}
	return writeJSON(w, report)
}
