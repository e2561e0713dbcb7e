package export

import (
	"cmp"
	"maps"
	"slices"

	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

const (
	// maxTableFunctions is how many functions are listed for the table's sake alone.
	maxTableFunctions = 10_000
	// listedSites is how many of a function's call sites the page gives.
	listedSites = 8
	// maxFullNames is how many bytes of full names the page holds. Those of C++ templates can be most of a trace.
	maxFullNames = 3 << 20
)

// pageNames is what the rest of a page's data refers to by index. Each is added when it is first wanted.
type pageNames struct {
	Files     []string       `json:"files"`
	Functions []pageFunction `json:"functions"`
	Sites     []pageSite     `json:"sites"`

	files map[string]int
	sites map[*trace.Site]int
	// functions holds one more than each function's index, and byFunction its total.
	functions  []int
	byFunction []trace.Total
	fullBytes  int
}

type pageFunction struct {
	Name    string `json:"name"`
	Full    string `json:"full,omitempty"`
	File    int    `json:"file"`
	Line    int    `json:"line,omitempty"`
	Library bool   `json:"library,omitempty"`
	Calls   int64  `json:"calls"`
	Total   int64  `json:"total"`
	Self    int64  `json:"self"`
	Usual   int64  `json:"usual,omitempty"`
	Unwound int64  `json:"unwound,omitempty"`
	Open    int64  `json:"open,omitempty"`
}

type pageSite struct {
	Function int    `json:"fn"`
	Caller   string `json:"caller,omitempty"`
	File     int    `json:"file"`
	Line     int    `json:"line,omitempty"`
	Inlined  bool   `json:"inlined,omitempty"`
	Calls    int64  `json:"calls"`
}

// listFunctions adds the functions that have the most time of their own, or else the most calls, with their commonest call sites.
func (p *tracePage) listFunctions() {
	count := len(p.Functions)
	p.data.pageNames = pageNames{
		Files: []string{}, Functions: []pageFunction{}, Sites: []pageSite{},
		files: map[string]int{}, sites: map[*trace.Site]int{}, functions: make([]int, count), byFunction: make([]trace.Total, count),
	}
	for _, total := range p.totals {
		p.data.byFunction[total.Index] = total
	}
	listed := slices.SortedStableFunc(slices.Values(p.totals), func(a, b trace.Total) int {
		return cmp.Or(cmp.Compare(b.Self, a.Self), cmp.Compare(b.Calls, a.Calls))
	})
	if len(listed) > maxTableFunctions {
		p.note("The table has the %s functions with the most time of their own, and those in the charts.", terminal.Number(maxTableFunctions))
		listed = listed[:maxTableFunctions]
	}
	for _, total := range listed {
		p.function(total.Function)
	}
	calls, given := p.survey.siteCalls, make([]int, count)
	for _, site := range slices.SortedFunc(maps.Keys(calls), func(a, b *trace.Site) int {
		return cmp.Or(cmp.Compare(*calls[b], *calls[a]), cmp.Compare(a.Function.Index, b.Function.Index), cmp.Compare(a.Caller.Line, b.Caller.Line))
	}) {
		if index := site.Function.Index; p.data.functions[index] > 0 && given[index] < listedSites {
			given[index]++
			p.site(site)
		}
	}
}

func (p *tracePage) file(path string) int {
	index, ok := p.data.files[path]
	if !ok {
		index, p.data.files[path] = len(p.data.Files), len(p.data.Files)
		p.data.Files = append(p.data.Files, p.Sources.Path(path))
	}
	return index
}

func (p *tracePage) function(f *trace.Function) int {
	if p.data.functions[f.Index] == 0 {
		total, seen := p.data.byFunction[f.Index], &p.survey.functions[f.Index]
		entry := pageFunction{f.Shown, "", p.file(f.File), f.Line, f.Library, total.Calls, total.Time, total.Self, seen.usual(), seen.unwound, seen.open}
		if f.Name != f.Shown && p.data.fullBytes < maxFullNames {
			entry.Full, p.data.fullBytes = f.Name, p.data.fullBytes+len(f.Name)
		}
		p.data.Functions = append(p.data.Functions, entry)
		p.data.functions[f.Index] = len(p.data.Functions)
	}
	return p.data.functions[f.Index] - 1
}

func (p *tracePage) site(s *trace.Site) int {
	index, ok := p.data.sites[s]
	if !ok {
		entry := pageSite{Function: p.function(s.Function), Caller: s.ShownCaller, File: p.file(s.Caller.File), Line: s.Caller.Line, Inlined: s.Inlined}
		if calls := p.survey.siteCalls[s]; calls != nil {
			entry.Calls = *calls
		}
		index, p.data.sites[s] = len(p.data.Sites), len(p.data.Sites)
		p.data.Sites = append(p.data.Sites, entry)
	}
	return index
}
