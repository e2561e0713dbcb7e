// Package export writes a trace in the formats of other tools, and as a page of our own.
package export

import (
	"fmt"
	"io"

	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// Job is a trace to export.
type Job struct {
	*trace.Trace
	Filter  trace.Filter
	Sources source.Map
	// Full keeps all that a format would leave out to stay readable.
	Full bool
	// Unfolded keeps just the calls inside libraries.
	Unfolded bool
	// Notice is told of anything that the format had to leave out.
	Notice func(string)
}

// Format is a way to write a trace.
type Format struct {
	Name string
	// Passes is how many times Write reads the calls.
	Passes int
	Write  func(io.Writer, *Job) error
}

// Formats are all the formats.
var Formats = []Format{
	{"perfetto", 1, writePerfetto},
	{"chrome", trace.CallPasses, writeChrome},
	{"pprof", 1, writePprof},
	{"folded", 1, writeFolded},
	{"dot", 2, writeDot},
	{"html", htmlPasses, writeHTML},
}

const bufferSize = 64 << 10

func (j *Job) tree() (*trace.Tree, error) {
	tree, err := j.Tree(j.Filter)
	if err == nil && tree.Merged > 0 {
		j.Notice(fmt.Sprintf("%s lay deeper than %d or past %s distinct stacks; their time counts as their callers'",
			terminal.Count(tree.Merged, "call"), trace.MaxTreeDepth, terminal.Number(trace.MaxTreeNodes)))
	}
	return tree, err
}

func (j *Job) needTimes() error {
	if !j.Timed {
		return fmt.Errorf("%s was imported from a log and has no times to put on a timeline; export it as html, folded, dot or pprof", j.Path)
	}
	return nil
}

// argumentName numbers an argument that has no name.
func argumentName(i int, argument trace.Value) string {
	if argument.Name == "" {
		return fmt.Sprint("#", i+1)
	}
	return argument.Name
}

// weight is what a node's own width in a flame graph stands for.
func (j *Job) weight(node *trace.Node) int64 {
	if j.Timed {
		return node.Self
	}
	return node.Calls
}
