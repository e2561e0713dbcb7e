package export

import (
	"cmp"
	"embed"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/page"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
	"github.com/backtrail/backtrail/internal/trace/view"
)

//go:embed page
var pageFiles embed.FS

const (
	// htmlPasses counts the tree, the totals, two lists of the slowest calls, the survey, and the timelines.
	htmlPasses = 5 + trace.CallPasses
	// maxFlameNodes is the most boxes in the page's flame graph. The narrowest are left out.
	maxFlameNodes = 50_000
	// listedCalls is the length of each list of slow calls.
	listedCalls = 50
)

// pageData is the TraceData of page/data.js, which says what its fields are.
type pageData struct {
	Title    string      `json:"title"`
	Timed    bool        `json:"timed"`
	Calls    int64       `json:"calls"`
	Called   int         `json:"called"`
	Warnings []string    `json:"warnings"`
	Notes    []string    `json:"notes"`
	Crashes  []pageCrash `json:"crashes"`

	pageNames
	Flame   []int64      `json:"flame"`
	Threads []pageThread `json:"threads"`
	Values  []string     `json:"values"`

	Unusual []pageCall `json:"unusual"`
	Longest []pageCall `json:"longest"`
	Busiest []pageCall `json:"busiest"`
}

type pageCrash struct {
	Thread int    `json:"thread"`
	ID     int    `json:"id"`
	Signal string `json:"signal"`
	Kind   string `json:"kind"`
}

type pageCall struct {
	Thread   int    `json:"thread"`
	Site     int    `json:"site"`
	Start    int64  `json:"start"`
	Duration int64  `json:"duration"`
	Self     int64  `json:"self"`
	Ended    string `json:"ended,omitempty"`
	Values   string `json:"values,omitempty"`
}

// tracePage is a page in the making.
type tracePage struct {
	*Job
	data    pageData
	threads []*trace.Thread
	tree    *trace.Tree
	totals  []trace.Total
	survey  *survey
	// longest and busiest are the slowest calls by their whole time, and by their own.
	longest, busiest []*trace.Slow
}

func writeHTML(w io.Writer, job *Job) error {
	folding := *job
	folding.Filter.Fold = !job.Full && !job.Unfolded
	if folding.Filter.Tally == nil {
		folding.Filter.Tally = new(trace.Tally)
	}
	p := &tracePage{Job: &folding, threads: job.Select(job.Filter)}
	if err := p.read(); err != nil {
		return err
	}
	p.data = pageData{
		Title: names.Base(job.Path), Timed: job.Timed, Called: len(p.totals), Warnings: append([]string{}, job.Notes()...), Notes: p.scope(),
		Crashes: []pageCrash{}, Threads: []pageThread{}, Values: []string{},
	}
	if len(p.threads) > 0 {
		p.data.Title = names.Base(p.threads[0].Program)
	}
	for _, total := range p.totals {
		p.data.Calls += total.Calls
	}
	p.listFunctions()
	p.addFlame()
	p.addSlowCalls()
	p.addCrashes()
	if job.Timed {
		if err := p.addTimelines(); err != nil {
			return err
		}
	}
	return page.Page{Title: p.data.Title + ": calls", Files: pageFiles, Data: p.data}.Write(w)
}

// read makes the passes that depend on no other.
func (p *tracePage) read() error {
	passes := []func() error{
		func() (err error) { p.tree, err = p.Job.tree(); return err },
		func() (err error) { p.totals, err = p.Totals(p.Filter); return err },
		func() (err error) { p.survey, err = p.takeSurvey(); return err },
	}
	if p.Timed {
		passes = append(passes,
			func() (err error) { p.longest, err = p.Slowest(p.Filter, listedCalls, false); return err },
			func() (err error) { p.busiest, err = p.Slowest(p.Filter, listedCalls, true); return err })
	}
	errs := make([]error, len(passes))
	parallel.For(len(passes), func(i int) { errs[i] = passes[i]() })
	return cmp.Or(errs...)
}

// scope says which calls the trace, or the filter, leaves out.
func (p *tracePage) scope() []string {
	notes := []string{}
	if p.Last > 0 {
		notes = append(notes, fmt.Sprintf("Recorded with `--last %d`: each thread has at most that many calls, and their callers.", p.Last))
	}
	notes = append(notes, view.RecordingNotes(p.Trace)...)
	if flags := p.Filter.Describe(); len(flags) > 0 {
		notes = append(notes, "Exported with `"+strings.Join(flags, " ")+"`.")
	}
	if p.Filter.Tally.Folded.Load() > 0 {
		notes = append(notes, "Calls inside libraries are folded. Export with `--no-fold` to see them.")
	}
	return notes
}

func (p *tracePage) note(format string, args ...any) {
	p.data.Notes = append(p.data.Notes, fmt.Sprintf(format, args...))
}

// addFlame lists the widest nodes, each after its parent.
func (p *tracePage) addFlame() {
	nodes := p.tree.Nodes
	widths := make([]int64, len(nodes))
	for i := len(nodes) - 1; i > 0; i-- {
		widths[i] += p.weight(&nodes[i])
		widths[nodes[i].Parent] += widths[i]
	}
	least := int64(0)
	if len(widths) > maxFlameNodes {
		least = slices.Sorted(slices.Values(widths))[len(widths)-maxFlameNodes] + 1
	}
	const numbers = 5
	p.data.Flame = []int64{-1, -1, p.data.Calls, widths[0], 0}
	kept := make([]int64, len(nodes))
	for i, node := range nodes {
		if i > 0 && widths[i] >= least {
			kept[i] = int64(len(p.data.Flame) / numbers)
			p.data.Flame = append(p.data.Flame, kept[node.Parent], int64(p.function(node.Function)), node.Calls, widths[i], node.Self)
		}
	}
	if omitted := len(nodes) - len(p.data.Flame)/numbers; omitted > 0 {
		p.note("The flame graph leaves out its narrowest %s.", terminal.Count(omitted, "stack"))
	}
	if p.tree.Merged > 0 {
		p.note("The flame graph counts %s as their callers: they lay deeper than %s, or past %s distinct stacks.",
			terminal.Count(p.tree.Merged, "call"), terminal.Number(trace.MaxTreeDepth), terminal.Number(trace.MaxTreeNodes))
	}
}

func (p *tracePage) addSlowCalls() {
	reader := p.Values()
	entry := func(call *trace.Slow) pageCall {
		c := pageCall{
			Thread: slices.Index(p.threads, call.Thread), Site: p.site(call.Site), Start: call.Start, Duration: call.Duration, Self: call.Self,
			Values: valuesText(reader, call.Arguments, call.Result),
		}
		if call.Ended != trace.Return {
			c.Ended = call.Ended.String()
		}
		return c
	}
	p.data.Unusual, p.data.Longest, p.data.Busiest = []pageCall{}, []pageCall{}, []pageCall{}
	for _, call := range p.survey.unusual {
		p.data.Unusual = append(p.data.Unusual, entry(&call.Slow))
	}
	for _, call := range p.longest {
		p.data.Longest = append(p.data.Longest, entry(call))
	}
	for _, call := range p.busiest {
		p.data.Busiest = append(p.data.Busiest, entry(call))
	}
}

func (p *tracePage) addCrashes() {
	for _, crash := range p.Crashes {
		// After an exec, the last thread with an ID is the one that crashed.
		thread := -1
		for i, t := range p.threads {
			if t.Process == int(crash.PID) && t.ID == int(crash.Thread) {
				thread = i
			}
		}
		p.data.Crashes = append(p.data.Crashes, pageCrash{thread, int(crash.Thread), crash.Signal, crash.Kind})
	}
}

// valuesText writes a call's arguments and result as the commands do: (a=2, b=3) = 6.
func valuesText(reader *trace.Values, arguments, result trace.Record) string {
	const longest = 400
	return terminal.Cut(view.CallValues(reader, arguments, result), longest)
}
