package view

import (
	"io"

	"github.com/backtrail/backtrail/internal/jsonline"
	"github.com/backtrail/backtrail/internal/trace"
)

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
	return jsonline.Write(w, report)
}
