package export

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// Graphviz refuses a string of over 16 KB, and nobody could read a box that wide.
const maxLabel = 200

// writeDot writes the call graph for Graphviz: a box for each function, and an
// arrow for each caller and callee with the number of calls.
func writeDot(w io.Writer, job *Job) error {
	totals, err := job.Totals(job.Filter)
	if err != nil {
		return err
	}
	edges, err := job.edges()
	if err != nil {
		return err
	}
	var busy int64
	for _, total := range totals {
		busy += total.Self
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
	for _, edge := range slices.SortedFunc(maps.Keys(edges), func(a, b [2]int) int { return cmp.Or(a[0]-b[0], a[1]-b[1]) }) {
		fmt.Fprintf(out, "  \"%s\" -> \"%s\" [label=\"%d\"];\n", ids[edge[0]], ids[edge[1]], edges[edge])
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}

// edges counts the calls from each function to each.
func (j *Job) edges() (map[[2]int]int64, error) {
	edges := map[[2]int]int64{}
	var stack []int
	for _, thread := range j.Select(j.Filter) {
		for events, err := range j.Events(thread, j.Filter) {
			if err != nil {
				return nil, err
			}
			for _, e := range events {
				if e.Kind != trace.Enter {
					stack = stack[:len(stack)-1]
				} else if stack = append(stack, j.Site(e).Function.Index); len(stack) > 1 {
					edges[[2]int(stack[len(stack)-2:])]++
				}
			}
		}
	}
	return edges, nil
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
