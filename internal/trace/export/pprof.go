package export

import (
	"cmp"
	"io"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// writePprof writes a sample for each distinct stack, with its calls and self time.
func writePprof(w io.Writer, job *Job) error {
	tree, err := job.tree()
	if err != nil {
		return err
	}
	// A mapping that has its names keeps pprof from looking for the program.
	mapping := &profile.Mapping{ID: 1, HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true}
	if len(job.Threads) > 0 {
		mapping.File = terminal.Clean(job.Threads[0].Program)
	}
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "calls", Unit: "count"}}, Mapping: []*profile.Mapping{mapping}}
	if job.Timed {
		p.SampleType = append(p.SampleType, &profile.ValueType{Type: "time", Unit: "nanoseconds"})
	}
	for i, f := range job.Functions {
		function := &profile.Function{
			ID: uint64(i + 1), Name: terminal.Clean(f.Shown), SystemName: systemName(f),
			Filename: terminal.Clean(job.Sources.Path(f.File)), StartLine: int64(f.Line),
		}
		p.Function = append(p.Function, function)
		p.Location = append(p.Location, &profile.Location{
			ID: function.ID, Mapping: mapping, Line: []profile.Line{{Function: function, Line: function.StartLine}},
		})
	}
	var path []*trace.Function
	for i := 1; i < len(tree.Nodes); i++ {
		path = tree.Path(path[:0], i)
		sample := &profile.Sample{
			Value:    []int64{tree.Nodes[i].Calls, tree.Nodes[i].Self}[:len(p.SampleType)],
			Location: make([]*profile.Location, len(path)),
		}
		for depth, function := range path {
			sample.Location[depth] = p.Location[function.Index]
		}
		p.Sample = append(p.Sample, sample)
	}
	return p.Write(w)
}

// systemName returns the mangled name or, in a trace that has none, the full one.
func systemName(f *trace.Function) string {
	name := cmp.Or(f.Linkage, f.Name)
	if name == f.Shown && strings.ContainsAny(name, "<(") {
		return "" // pprof takes two that are equal as its cue to cut the brackets out.
	}
	return terminal.Clean(name)
}
