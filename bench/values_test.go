package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// benchmarkArguments records every function's arguments and result, in a program that has no hooks.
func benchmarkArguments(b *testing.B, name string, program ...string) {
	dir := b.TempDir()
	own := ours(b, slices.Concat([]string{"trace", "record", "--args", ".", "-o", filepath.Join(dir, "calls.trace"), "--"}, program)...)
	own.env = []string{"BACKTRAIL_CACHE=" + filepath.Join(dir, "cache")} // The warm-up compiles the hooks.
	uftrace := peer(b, slices.Concat([]string{"uftrace", "record", "-P", ".", "-a", "--no-libcall", "--no-event", "-d", filepath.Join(dir, "uftrace.data")}, program)...)
	costs := measure(b, 5, own, uftrace)
	timeRatio("trace record --args: "+name, costs[0].wall, costs[1].wall, "uftrace -P -a", 0.35)
}

func BenchmarkArgumentsFib(b *testing.B) {
	benchmarkArguments(b, "fib(33)", testbed.GCC.Build(b, "testdata/fib.c", "-g", "-O1"), "33", strconv.Itoa(scale()))
}

func BenchmarkArgumentsPython(b *testing.B) {
	testbed.Need(b, testbed.Python)
	benchmarkArguments(b, "python3.11d", testbed.Python, "-c", fmt.Sprintf("sum(len(str(i)) for i in range(%d))", 100_000*scale()))
}
