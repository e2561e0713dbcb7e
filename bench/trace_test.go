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

func BenchmarkTraceFib(b *testing.B) {
	program := testbed.GCC.Build(b, "testdata/fib.c", "-g", "-O2", "-finstrument-functions")
	benchmarkTrace(b, "fib(33)", func(times int) []string { return []string{program, "33", strconv.Itoa(times)} })
}

func BenchmarkTraceThreads(b *testing.B) {
	testbed.Need(b, "/usr/include/stb/stb_image.h")
	program := testbed.GCC.Build(b, testbed.Root("test", "trace", "testdata", "images.c"), "-g", "-O2", "-finstrument-functions", "-pthread", "-lm")
	benchmarkTrace(b, "images, 4 threads", func(times int) []string { return []string{program, "4", strconv.Itoa(4 * times)} })
}

// benchmarkTrace measures a program, given its command for some multiple of the usual work.
func benchmarkTrace(b *testing.B, name string, command func(times int) []string) {
	dir, program := b.TempDir(), command(scale())
	trace, data := filepath.Join(dir, "calls.trace"), filepath.Join(dir, "uftrace.data")
	record := func(program []string) job {
		j := ours(b, slices.Concat([]string{"trace", "record", "-o", trace, "--"}, program)...)
		j.env = []string{"BACKTRAIL_CACHE=" + filepath.Join(dir, "cache")} // The warm-up compiles the hooks.
		return j
	}
	floor := job{args: program, env: []string{"LD_PRELOAD=" + testbed.GCC.Build(b, "testdata/floor.c", "-O2", "-shared", "-fPIC", "-ftls-model=initial-exec")}}
	// uftrace deadlocks when thousands of its buffers wait to be written, so they grow with the work from their default size.
	buffer := strconv.Itoa(128 << 10 * scale())
	uftrace := peer(b, slices.Concat([]string{"uftrace", "record", "--no-libcall", "--no-event", "-b", buffer, "-d", data}, program)...)
	costs := measure(b, 7, record(program), uftrace, floor)
	timeRatio("trace record: "+name, costs[0].wall, costs[1].wall, "uftrace", 0.35)
	row(true, "the floor: "+name, fmt.Sprintf("%.4g of uftrace (%.4g s)", costs[2].wall.Seconds()/costs[1].wall.Seconds(), costs[2].wall.Seconds()))

	var totals struct{ Calls, Lost float64 }
	file, err := os.Stat(trace)
	if err != nil || json.Unmarshal([]byte(testbed.Backtrail(b, "trace", "report", "--json", trace).Output(b)), &totals) != nil {
		b.Fatal("the trace cannot be read: ", err)
	}
	atMost(fmt.Sprintf("calls lost of %.0f: %s", totals.Calls, name), totals.Lost, 0, "calls")
	atMost("trace size: "+name, float64(file.Size())/totals.Calls, 6, "bytes a call")

	report := ours(b, "trace", "report", trace)
	costs = measure(b, 3, report, peer(b, "uftrace", "report", "-d", data))
	timeRatio("trace report: "+name, costs[0].wall, costs[1].wall, "uftrace", 0.15)
	if scale() > 1 {
		return
	}
	record(command(10)).run(b)
	atMost(fmt.Sprintf("trace report's memory (%.3g MB) at 10x: %s", costs[0].megabytes, name), report.peakMegabytes(b)/costs[0].megabytes, 1.25, "times")
}
