package report

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/page"
	"github.com/backtrail/backtrail/internal/terminal"
)

//go:embed page
var pageFiles embed.FS

// The types whose names start with "page" are those that page/data.js declares.
type (
	pageReport struct {
		Headline string `json:"headline"`
		Cause    string `json:"cause,omitempty"`
		// Kind is the crash's, or "deadlock".
		Kind string `json:"kind,omitempty"`
		// Also is the crash or the hang that does not lead, where there are both.
		Also       string        `json:"also,omitempty"`
		Subheading string        `json:"subheading,omitempty"`
		LastWords  string        `json:"lastWords,omitempty"`
		Facts      []string      `json:"facts"`
		Context    []string      `json:"context,omitempty"`
		Notes      []string      `json:"notes,omitempty"`
		Printed    []pagePrinted `json:"printed,omitempty"`
		Waits      []pageWaits   `json:"waits,omitempty"`

		// Threads are in order of interest. Opening is the index of the one to show first.
		Threads      []pageThread `json:"threads,omitempty"`
		Opening      int          `json:"opening"`
		OpeningFrame *int         `json:"openingFrame,omitempty"`

		Regions        []mapRow `json:"regions,omitempty"`
		OmittedRegions int      `json:"omittedRegions,omitempty"`
		Modules        []Module `json:"modules,omitempty"`

		Texts     table[string]       `json:"texts"`
		Stacks    table[pageStack]    `json:"stacks"`
		Calls     table[pageCall]     `json:"calls"`
		Variables table[pageVariable] `json:"variables"`
		Slots     table[pageSlot]     `json:"slots"`
		// These go by the index of a call, and hold what there was room for.
		Signatures map[int]json.RawMessage `json:"signatures,omitempty"`
		Sources    map[int]json.RawMessage `json:"sources,omitempty"`
		Listings   map[int]json.RawMessage `json:"listings,omitempty"`
	}
	pagePrinted struct {
		Expression string       `json:"expression"`
		Variable   pageVariable `json:"variable"`
		PointsAt   string       `json:"pointsAt,omitempty"`
		Origin     string       `json:"origin,omitempty"`
		Words      []Word       `json:"words,omitempty"`
		Error      string       `json:"error,omitempty"`
		Marks      string       `json:"marks,omitempty"`
	}
)

// table holds each distinct item once, so that threads which are alike cost little. The rest of the page has its indexes.
type table[T any] struct {
	items   []json.RawMessage
	indexes map[string]int
	bytes   int
}

func (t *table[T]) add(item T) int {
	text := encode(item)
	index, ok := t.indexes[string(text)]
	if !ok {
		if t.indexes == nil {
			t.indexes = map[string]int{}
		}
		index = len(t.items)
		t.items, t.indexes[string(text)], t.bytes = append(t.items, text), index, t.bytes+len(text)
	}
	return index
}

// MarshalJSON implements [json.Marshaler].
func (t *table[T]) MarshalJSON() ([]byte, error) { return json.Marshal(t.items) }

// encode is for the page's types, which hold nothing that JSON cannot.
func encode(item any) json.RawMessage {
	text, _ := json.Marshal(item)
	return text
}

// pageWriter gathers what a page shows of a report.
type pageWriter struct {
	pageReport
	report *Report
	// listed has an entry for each of Threads.
	listed []listedThread
	// types holds the index in Texts of each type's short name.
	types map[string]int
	// untabled counts the bytes of frames' contents that are in no table.
	untabled int
}

// WriteHTML writes the report as one offline page. It shows variables, slots and source only if the report was made for it.
func (r *Report) WriteHTML(w io.Writer) error {
	p := &pageWriter{report: r, types: map[string]int{}}
	p.Modules, p.Notes = r.Modules, r.Warnings
	p.Texts.add("") // An index that is left out is then no text.
	hang := r.hang()
	p.addHeadline(hang)
	p.addFacts()
	p.addPrinted()
	p.addRegions()
	p.addThreads(hang)
	p.addWaits(hang)
	p.addContents()
	return page.Page{Title: strings.TrimSpace(p.Headline + " " + p.Cause), Files: pageFiles, Data: &p.pageReport}.Write(w)
}

func (p *pageWriter) addHeadline(h hang) {
	r := p.report
	p.Headline, p.Subheading = strings.TrimSpace(r.programName()+" "+r.fate((*Frame).shortName)), r.subheading()
	if crash := r.Crash; crash != nil {
		p.Cause, p.Kind = crash.Summary, crash.Kind
		if !strings.Contains(crash.Summary, crash.Message) {
			p.LastWords = crash.Message
		}
	}
	switch {
	case h.verdict == "":
	case !r.hangLeads():
		p.Also = r.programName() + " " + h.verdict
	default:
		if r.Crash != nil {
			p.Also = p.Headline + " " + p.Cause
		}
		if p.Headline, p.Cause, p.Kind = r.programName(), h.verdict, ""; len(r.Deadlocks) > 0 {
			p.Kind = "deadlock"
		}
	}
}

func (p *pageWriter) addFacts() {
	r := p.report
	if r.crashed() {
		p.Facts = append(p.Facts, r.Crash.signal())
	}
	if r.Process != 0 {
		p.Facts = append(p.Facts, fmt.Sprintf("process %d", r.Process))
	}
	p.Facts, p.Context = append(p.Facts, terminal.Count(len(r.Threads), "thread"), r.Arch), r.context()
	if r.Context.CommandLine != "" {
		p.Context = append(p.Context, "command: "+r.Context.CommandLine)
	}
}

func (p *pageWriter) addPrinted() {
	for i := range p.report.Values {
		v := &p.report.Values[i]
		expression, marks := v.Underline()
		p.Printed = append(p.Printed, pagePrinted{
			Expression: expression, Variable: p.variable(&Value{Type: v.Type, Value: v.Value, Children: v.Children}, longestPreview),
			PointsAt: v.PointsAt, Origin: p.report.originOf(v), Words: v.Words, Error: v.Error, Marks: cmp.Or(marks, "^"),
		})
	}
}

// addRegions leaves the nameless regions out of a very long map. Each thread has two.
func (p *pageWriter) addRegions() {
	const mostRegions = 1000
	p.Regions = p.report.mapRows()
	if all := len(p.Regions); all > mostRegions {
		p.Regions = slices.DeleteFunc(p.Regions, mapRow.isNameless)
		p.OmittedRegions = all - len(p.Regions)
	}
}
