package export

import (
	"bufio"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// writeFolded writes the input of flamegraph.pl: each stack, with its self time
// in nanoseconds or, if there are no times, its calls.
func writeFolded(w io.Writer, job *Job) error {
	tree, err := job.tree()
	if err != nil {
		return err
	}
	names := make([]string, len(job.Functions))
	for i, function := range job.Functions {
		names[i] = strings.ReplaceAll(terminal.Clean(function.Shown), ";", ":") // Rust writes [u8; 4].
	}
	out := bufio.NewWriterSize(w, bufferSize)
	var path []*trace.Function
	for i := 1; i < len(tree.Nodes); i++ {
		line := out.AvailableBuffer()
		path = tree.Path(path[:0], i)
		for _, function := range slices.Backward(path) {
			line = append(append(line, names[function.Index]...), ';')
		}
		line[len(line)-1] = ' '
		if _, err := out.Write(append(strconv.AppendInt(line, job.weight(&tree.Nodes[i]), 10), '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}
