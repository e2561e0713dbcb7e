package bench

import (
	"path/filepath"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// recordOnce builds a program with hooks, and returns its trace.
func recordOnce(b *testing.B, source string) string {
	trace := filepath.Join(b.TempDir(), "calls.trace")
	ours(b, "trace", "record", "-o", trace, "--", testbed.GCC.Build(b, source, "-g", "-finstrument-functions", "-pthread")).run(b)
	return trace
}

func BenchmarkTraceOverflow(b *testing.B) {
	trace := recordOnce(b, "testdata/overflow.c")
	for _, command := range []string{"report", "replay"} {
		atMost("trace "+command+": 16 million calls deep", ours(b, "trace", command, trace).peakMegabytes(b), 300, "MB")
	}
}

func BenchmarkTraceReadable(b *testing.B) {
	testbed.Need(b, "/usr/include/nlohmann/json.hpp")
	trace := recordOnce(b, "testdata/items.cpp")
	output := func(args ...string) string { return testbed.Backtrail(b, append(args, trace)...).Output(b) }
	calls := testbed.ParseJSON[struct{ Calls float64 }](b, output("trace", "report", "--json")).Calls
	atMost("Perfetto export: nlohmann/json", float64(len(output("trace", "export", "--format", "perfetto")))/calls, 30, "bytes a call")
}
