package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// patchJobs returns the jobs that record a program with no hooks: ours, which writes a trace, and uftrace's.
func patchJobs(b *testing.B, trace string, program ...string) (own, uftrace job) {
	dir := filepath.Dir(trace)
	own = ours(b, slices.Concat([]string{"trace", "record", "-o", trace, "--"}, program)...)
	own.env = []string{"BACKTRAIL_CACHE=" + filepath.Join(dir, "cache")} // The warm-up compiles the hooks.
	return own, peer(b, slices.Concat([]string{"uftrace", "record", "-P", ".", "--no-libcall", "--no-event", "-d", filepath.Join(dir, "uftrace.data")}, program)...)
}

// patchedCounts is a report's account of one file.
type patchedCounts struct {
	Functions, Inexact float64
	LeftAlone          float64 `json:"left_alone"`
}

func benchmarkPatched(b *testing.B, name string, most float64, program ...string) patchedCounts {
	trace := filepath.Join(b.TempDir(), "calls.trace")
	own, uftrace := patchJobs(b, trace, program...)
	costs := measure(b, 5, own, uftrace)
	timeRatio("trace record, no rebuild: "+name, costs[0].wall, costs[1].wall, "uftrace -P", most)
	var totals struct {
		Calls, Lost float64
		Patched     []patchedCounts
	}
	file, err := os.Stat(trace)
	if err != nil || json.Unmarshal([]byte(testbed.Backtrail(b, "trace", "report", "--json", trace).Output(b)), &totals) != nil || len(totals.Patched) != 1 {
		b.Fatal("the trace cannot be read: ", err)
	}
	atMost(fmt.Sprintf("calls lost of %.0f: %s", totals.Calls, name), totals.Lost, 0, "calls")
	atMost("trace size, no rebuild: "+name, float64(file.Size())/totals.Calls, 4, "bytes a call")
	return totals.Patched[0]
}

func BenchmarkPatchFib(b *testing.B) {
	benchmarkPatched(b, "fib(33)", 0.25, testbed.GCC.Build(b, "testdata/fib.c", "-g", "-O1"), "33", strconv.Itoa(scale()))
}

func BenchmarkPatchPython(b *testing.B) {
	testbed.Need(b, testbed.Python)
	counts := benchmarkPatched(b, "python3.11d", 0.30, testbed.Python, "-c", fmt.Sprintf("sum(len(str(i)) for i in range(%d))", 100_000*scale()))
	all := counts.Functions + counts.LeftAlone
	atLeast("functions entered: python3.11d", 100*counts.Functions/all, 99, "%")
	atLeast("functions with exact exits: python3.11d", 100*(counts.Functions-counts.Inexact)/all, 97, "%")

	// With -V it makes hardly a call, so all that is added is the start.
	own, uftrace := patchJobs(b, filepath.Join(b.TempDir(), "calls.trace"), testbed.Python, "-V")
	filtered, first := own, own
	filtered.args = slices.Insert(slices.Clone(own.args), slices.Index(own.args, "--"), "--exclude", "^_Py")
	first.args = slices.Concat([]string{"sh", "-c", `rm -r "$BACKTRAIL_CACHE/plans"; exec "$@"`, "sh"}, own.args)
	costs := measure(b, 5, job{args: []string{testbed.Python, "-V"}}, uftrace, own, filtered, first)
	for i, how := range []string{"", " with a filter", " to a first run"} {
		timeRatio("what patching adds"+how+": python3.11d", costs[2+i].wall-costs[0].wall, costs[1].wall-costs[0].wall, "uftrace -P", 0.15)
	}
}
