package step

import (
	"cmp"
	"embed"
	"io"
	"maps"
	"slices"

	"github.com/backtrail/backtrail/internal/page"
)

//go:embed page.css page.js
var pageFiles embed.FS

// pageContext is how many lines of source the page has on each side of those that were run.
const pageContext = 8

// pageWalk is the type that page.js declares.
type pageWalk struct {
	*Walk
	Title  string   `json:"title"`
	Ending string   `json:"ending"`
	Order  []string `json:"order"`
	// Names holds the short name of each function.
	Names   map[string]string         `json:"names"`
	Listing []listed                  `json:"listing"`
	Sources map[string]map[int]string `json:"sources"`
}

// WriteHTML writes the walk as one offline page.
func (w *Walk) WriteHTML(out io.Writer) error {
	data := pageWalk{Walk: w, Title: w.Title(), Ending: w.Ending(), Order: []string{}, Sources: w.excerpts(pageContext)}
	data.Listing = slices.AppendSeq([]listed{}, maps.Values(w.listing))
	slices.SortFunc(data.Listing, func(a, b listed) int { return cmp.Compare(a.Address, b.Address) })
	data.Names = map[string]string{w.Caller: w.names.Function(w.Caller)}
	for _, line := range data.Listing {
		data.Names[line.Function] = w.names.Function(line.Function)
	}
	if w.arch != nil {
		for _, register := range w.arch.Display {
			data.Order = append(data.Order, w.arch.RegisterNames[register])
		}
	}
	return page.Page{Title: data.Title + ", step by step", Files: pageFiles, Data: data}.Write(out)
}
