package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/testbed"
)

func gdbOn(b *testing.B, program, core, command string) job {
	return peer(b, "gdb", "-nx", "-batch", "-ex", command, program, core)
}

func BenchmarkCoreManyThreads(b *testing.B) {
	threads := 200 * scale()
	core := testbed.GCC.Core(b, testbed.PythonThreads(b, threads, "os.abort()")...)
	gdb := gdbOn(b, testbed.Python, core, "thread apply all bt")
	// Debian's gdb loads Python's own pretty-printers, which are much of its time.
	bare := job{args: slices.Insert(slices.Clone(gdb.args), 1, "-iex", "set auto-load off")}
	costs := append(measure(b, 11, ours(b, "core", "--all", core), ours(b, "core", "--json", core)), measure(b, 3, gdb, bare)...)
	for i, form := range []string{"--all", "--json"} {
		what := fmt.Sprintf("core %s, %d threads", form, threads+1)
		timeRatio(what, costs[i].wall, costs[2].wall, "gdb", 0.02)
		fmt.Printf("%6s %-58s %.4g of gdb without its scripts (%.4g s)\n", "", what, costs[i].wall.Seconds()/costs[3].wall.Seconds(), costs[3].wall.Seconds())
		atMost(what+", memory", costs[i].megabytes, 100*float64(scale()), "MB")
	}
}

func BenchmarkCoreSmall(b *testing.B) {
	program := testbed.GCC.Build(b, testbed.Root("test", "crash", "testdata", "crashes.c"), "-g", "-pthread")
	for _, how := range []string{"null_write", "asserts"} {
		core := testbed.GCC.Core(b, program, how)
		costs := measure(b, 21, ours(b, "core", core), peer(b, "eu-stack", "-s", "-i", "--core", core, "-e", program))
		timeRatio("core, small, with libc6-dbg: "+how, costs[0].wall, costs[1].wall, "eu-stack", 0.5)
	}
}

// BenchmarkCoreGroups times gdb on a sample, since each of its runs costs the same.
func BenchmarkCoreGroups(b *testing.B) {
	const sampled = 20
	program := testbed.GCC.Build(b, testbed.Root("test", "crash", "testdata", "crashes.c"), "-g", "-O2", "-pthread")
	crashInto := func(count int) string {
		const script = `ulimit -c unlimited; set -- null_write asserts in_callback divides
			for i in $(seq $COUNT); do "$0" $1 2>/dev/null; mv core* dump.$i; set -- $2 $3 $4 $1; done`
		folder := b.TempDir()
		testbed.Command{Args: []string{"sh", "-c", script, program}, Dir: folder, Env: []string{fmt.Sprint("COUNT=", count)}}.Output(b)
		return folder
	}
	count := 1000 * scale()
	few, many := crashInto(count/10), crashInto(count)
	costs := measure(b, 3, ours(b, "core", many), ours(b, "core", few))
	var loop time.Duration
	for i := range sampled {
		loop += gdbOn(b, program, filepath.Join(many, fmt.Sprint("dump.", i+1)), "bt").run(b)
	}
	timeRatio(fmt.Sprintf("core, %d dumps", count), costs[0].wall, loop/sampled*time.Duration(count), "a gdb loop", 0.01)
	atMost(fmt.Sprintf("core, memory for %d dumps (%.0f MB) over that for %d", count, costs[0].megabytes, count/10), costs[0].megabytes/costs[1].megabytes, 1.5, "times")
}

func BenchmarkStart(b *testing.B) {
	atMost("--version", measure(b, 101, ours(b, "--version"))[0].wall.Seconds()*1000, 5, "ms")
}
