package export

import (
	"embed"
	"fmt"
	"io"
	"slices"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/page"
	"github.com/backtrail/backtrail/internal/trace"
)

//go:embed page.css page.js
var pageFiles embed.FS

// maxFlameNodes is the most boxes in the page's flame graph. The narrowest are left out.
const maxFlameNodes = 100_000

// pageData is what page.js reads.
type pageData struct {
	Title     string         `json:"title"`
	Timed     bool           `json:"timed"`
	Calls     int64          `json:"calls"`
	Notes     []string       `json:"notes"`
	Functions []pageFunction `json:"functions"`
	// Flame has four numbers for each node: its parent, function, calls, and width.
	Flame []int64 `json:"flame"`
	// Shortest is the least duration of a call that the timelines show by itself.
	Shortest int64        `json:"shortest"`
	Threads  []pageThread `json:"threads"`
}

type pageFunction struct {
	Name  string `json:"name"`
	Where string `json:"where"`
}

func writeHTML(w io.Writer, job *Job) error {
	tree, err := job.tree()
	if err != nil {
		return err
	}
	data := pageData{
		Title: names.Base(job.Path), Timed: job.Timed, Calls: tree.Merged, Flame: job.flame(tree),
		Notes: append([]string{}, job.Notes()...), Functions: []pageFunction{}, Threads: []pageThread{},
	}
	if len(job.Threads) > 0 {
		data.Title = names.Base(job.Threads[0].Program)
	}
	for _, node := range tree.Nodes {
		data.Calls += node.Calls
	}
	for _, function := range job.Functions {
		entry := pageFunction{Name: function.Shown}
		if function.Line > 0 {
			entry.Where = fmt.Sprintf("%s:%d", job.Sources.Path(function.File), function.Line)
		}
		data.Functions = append(data.Functions, entry)
	}
	if job.Timed {
		if err := job.addTimelines(&data); err != nil {
			return err
		}
	}
	return page.Page{Title: data.Title + ": calls", Files: pageFiles, Data: data}.Write(w)
}

// flame returns the widest nodes, each after its parent.
func (j *Job) flame(tree *trace.Tree) []int64 {
	widths := make([]int64, len(tree.Nodes))
	for i := len(tree.Nodes) - 1; i > 0; i-- {
		widths[i] += j.weight(&tree.Nodes[i])
		widths[tree.Nodes[i].Parent] += widths[i]
	}
	least := int64(0)
	if len(widths) > maxFlameNodes {
		least = slices.Sorted(slices.Values(widths))[len(widths)-maxFlameNodes] + 1
	}
	flame := []int64{-1, -1, 0, widths[0]}
	kept := make([]int64, len(tree.Nodes))
	for i, node := range tree.Nodes {
		if i > 0 && widths[i] >= least {
			kept[i] = int64(len(flame) / 4)
			flame = append(flame, kept[node.Parent], int64(node.Function.Index), node.Calls, widths[i])
		}
	}
	return flame
}
