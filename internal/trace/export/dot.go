package export

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// Graphviz refuses a string of over 16 KB, and nobody could read a box that wide.
const maxLabel = 200

// A graph keeps its heaviest boxes and arrows. With many more, Graphviz takes minutes to draw what nobody can follow.
const maxBoxes, maxArrows = 50, 120

// writeDot writes the call graph for Graphviz: a box for each function, and an
// arrow for each caller and callee with the number of calls.
func writeDot(w io.Writer, job *Job) error {
	filter := job.Filter
	filter.Fold = !job.Full && !job.Unfolded
	totals, err := job.Totals(filter)
	if err != nil {
		return err
	}
	var busy int64
	for _, total := range totals {
		busy += total.Self
	}
	functions := len(totals)
	if !job.Full {
		totals = totals[:min(functions, maxBoxes)]
	}
	edges, err := job.Edges(filter, totals)
	if err != nil {
		return err
	}
	arrows := len(edges)
	if !job.Full {
		edges = pruneEdges(edges)
	}
	if len(totals) < functions || len(edges) < arrows {
		job.Notice(fmt.Sprintf("the graph has the %d longest of %s, and %d of the %s between them; --full keeps all",
			len(totals), terminal.Count(functions, "function"), len(edges), terminal.Count(arrows, "arrow")))
	}
	out := bufio.NewWriterSize(w, bufferSize)
	fmt.Fprint(out, `digraph calls {
  node [shape=box, style="rounded,filled", fontname="sans-serif", fontsize=11];
  edge [fontname="sans-serif", fontsize=9, color="#606060"];
`)
	ids := dotIDs(totals)
	for _, total := range totals {
		label := dotText(total.Shown) + `\n` + terminal.Count(total.Calls, "call")
		if job.Timed {
			label += fmt.Sprintf(`\n%s, self %s`, rounded(total.Time), rounded(total.Self))
		}
		// The more of the time is a function's own, the deeper its colour.
		fmt.Fprintf(out, "  \"%s\" [label=\"%s\", fillcolor=\"0.08 %.2f 1\"];\n", ids[total.Index], label, 0.05+0.75*float64(total.Self)/float64(max(busy, 1)))
	}
	for _, e := range edges {
		style := ""
		if e.Indirect {
			style = ", style=dashed"
		}
		fmt.Fprintf(out, "  \"%s\" -> \"%s\" [label=\"%d\"%s];\n", ids[e.Caller.Index], ids[e.Callee.Index], e.Calls, style)
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}

// pruneEdges keeps the first arrow into each box, so that none floats, and then the first of the others.
func pruneEdges(edges []trace.Edge) []trace.Edge {
	entered, spare := map[*trace.Function]bool{}, maxArrows-maxBoxes
	if len(edges) <= maxArrows {
		return edges
	}
	return slices.DeleteFunc(edges, func(e trace.Edge) bool {
		if e.Caller != e.Callee && !entered[e.Callee] {
			entered[e.Callee] = true
			return false
		}
		spare--
		return spare < 0
	})
}

// dotIDs names each node after its function, so that the file can be read and searched.
func dotIDs(totals []trace.Total) map[int]string {
	ids, taken := map[int]string{}, map[string]bool{}
	for _, total := range totals {
		id := dotText(total.Shown)
		for taken[id] {
			id += fmt.Sprint(" ", total.Index)
		}
		ids[total.Index], taken[id] = id, true
	}
	return ids
}

func dotText(name string) string {
	letters := []rune(terminal.Clean(name))
	if len(letters) > maxLabel {
		letters = append(letters[:maxLabel], '…')
	}
	return strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;").Replace(string(letters))
}

// rounded keeps three or four digits.
func rounded(nanoseconds int64) time.Duration {
	unit := time.Nanosecond
	for n := nanoseconds; n >= 10000; n /= 10 {
		unit *= 10
	}
	return time.Duration(nanoseconds).Round(unit)
}
