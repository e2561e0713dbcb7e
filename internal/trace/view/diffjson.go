package view

import (
	"io"
	"slices"

	"github.com/backtrail/backtrail/internal/jsonline"
	"github.com/backtrail/backtrail/internal/trace"
)

type jsonParting struct {
	Alike int64      `json:"calls_alike"`
	Depth int        `json:"depth"`
	Stack []jsonSite `json:"stack"`
	A     jsonStep   `json:"a"`
	B     jsonStep   `json:"b"`
}

type jsonStep struct {
	// Event is "none" for a thread that makes no more calls, or that the run does not have.
	Event   string `json:"event"`
	Process int    `json:"process,omitempty"`
	Thread  int    `json:"thread,omitempty"`
	Time    *int64 `json:"time_ns,omitempty"`
	*jsonSite
	jsonValues
}

type jsonChange struct {
	jsonFunction
	A jsonTotal `json:"a"`
	B jsonTotal `json:"b"`
}

// DiffJSON writes how two runs differ, as one line of JSON.
func DiffJSON(w io.Writer, traces [2]*trace.Trace, diff *trace.Diff, options Options) error {
	only, both := splitChanges(diff.Changes)
	lists := [2][]jsonFunctionTotal{{}, {}}
	for side, totals := range only {
		for _, total := range totals {
			lists[side] = append(lists[side], jsonFunctionTotal{options.jsonFunction(total.Function), newJSONTotal(traces[side], total)})
		}
	}
	document := struct {
		Version  int                 `json:"version"`
		A        string              `json:"a"`
		B        string              `json:"b"`
		Parting  *jsonParting        `json:"first_difference,omitempty"`
		OnlyA    []jsonFunctionTotal `json:"only_in_a"`
		OnlyB    []jsonFunctionTotal `json:"only_in_b"`
		Changes  []jsonChange        `json:"changes"`
		Warnings []string            `json:"warnings,omitempty"`
	}{
		Version: jsonVersion, A: traces[0].Path, B: traces[1].Path, OnlyA: lists[0], OnlyB: lists[1], Changes: []jsonChange{},
		Warnings: slices.Concat(traces[0].Notes(), traces[1].Notes(), DiffWarnings(traces)),
	}
	if p := diff.Parting; p != nil {
		document.Parting = &jsonParting{
			p.Alike, p.Depth, options.jsonStack(p.Sides[1].Stack), options.jsonStep(traces[0], &p.Sides[0]), options.jsonStep(traces[1], &p.Sides[1]),
		}
	}
	rows, _ := topRows(both, options.Top, bySelfChange, byCallChange)
	for _, c := range rows {
		document.Changes = append(document.Changes, jsonChange{options.jsonFunction(c.Function()), newJSONTotal(traces[0], c[0]), newJSONTotal(traces[1], c[1])})
	}
	return jsonline.Write(w, document)
}

func (o *Options) jsonStep(t *trace.Trace, side *trace.Side) jsonStep {
	step := jsonStep{Event: "none"}
	if side.Thread != nil {
		step.Process, step.Thread = side.Thread.Process, side.Thread.ID
	}
	if side.Site == nil {
		return step
	}
	step.Event, step.Time, step.jsonSite = side.Kind.String(), timed(t, side.Time), new(o.jsonSite(side.Site))
	if side.Kind == trace.Enter {
		step.jsonValues = newJSONValues(t.Values(), side.Record, 0)
	} else {
		step.jsonValues = newJSONValues(t.Values(), 0, side.Record)
	}
	return step
}
