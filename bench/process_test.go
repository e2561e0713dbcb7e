package bench

import (
	"bufio"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/testbed"
)

// heartbeat wakes five times a millisecond. For each line of input it prints the longest gap since the last.
const heartbeat = `
import select
longest, last = 0, time.perf_counter()
while True:
    asked = select.select([0], [], [], 0.0002)[0]
    now = time.perf_counter()
    longest, last = max(longest, now - last), now
    if asked:
        if not os.read(0, 1):
            break
        print(f"{longest:f}", flush=True)
        longest = 0
`

// BenchmarkPidStop measures, from inside a process, how long a tool keeps it stopped.
func BenchmarkPidStop(b *testing.B) {
	threads := 200 * scale()
	args := testbed.PythonThreads(b, threads, heartbeat)
	python := exec.Command(args[0], args[1:]...)
	input, _ := python.StdinPipe()
	pipe, _ := python.StdoutPipe()
	if err := python.Start(); err != nil {
		b.Fatal(err)
	}
	defer func() { _, _ = input.Close(), python.Wait() }()
	output := bufio.NewScanner(pipe)
	output.Scan()
	longestGap := func() time.Duration {
		fmt.Fprintln(input)
		output.Scan()
		gap, err := time.ParseDuration(output.Text() + "s")
		if err != nil {
			b.Fatal(err)
		}
		return gap
	}
	stopTime := func(j job, rounds int) time.Duration {
		var gaps []time.Duration
		for range rounds {
			longestGap()
			j.run(b)
			gaps = append(gaps, longestGap())
		}
		return median(gaps)
	}
	pid := strconv.Itoa(python.Process.Pid)
	own := stopTime(ours(b, "pid", pid), 11)
	gdb := stopTime(peer(b, "gdb", "-nx", "-batch", "-p", pid, "-ex", "thread apply all bt"), 3)
	timeRatio(fmt.Sprintf("pid: time stopped, %d threads", threads+1), own, gdb, "gdb", 0.01)
}

// busy computes in two threads, and makes a system call now and then.
const busy = `
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
static long rounds;
static void *work(void *unused) {
    volatile unsigned long sum = 1;
    for (long i = 0; i < rounds; i++) {
        for (unsigned long j = 0, x = sum; j < 1000; j++) sum = x = x * 6364136223846793005 + j;
        getppid();
    }
    return unused;
}
int main(int argc, char **argv) {
    pthread_t thread;
    rounds = atol(argv[argc - 1]);
    pthread_create(&thread, NULL, work, NULL);
    work(NULL);
    return pthread_join(thread, NULL);
}
`

// watchedOverAlone returns some ratios of a job's time under `run` to its own. The machine drifts by more than
// the targets, so each is of neighbouring runs, in an order that cancels a trend.
func watchedOverAlone(b *testing.B, alone job, rounds int) []float64 {
	watched := alone
	watched.args = ours(b, append([]string{"run", "--"}, alone.args...)...).args
	ratios := make([]float64, max(rounds/scale(), 3))
	for i := range ratios {
		first, own, again, last := alone.run(b), watched.run(b), watched.run(b), alone.run(b)
		ratios[i] = (own + again).Seconds() / (first + last).Seconds()
	}
	return ratios
}

func BenchmarkRunOverhead(b *testing.B) {
	program := testbed.GCC.Build(b, testbed.Write(b, filepath.Join(b.TempDir(), "busy.c"), busy), "-O2", "-pthread")
	rounds := strconv.Itoa(1_500_000 * scale())
	ratios := watchedOverAlone(b, job{args: []string{program, rounds}}, 9)
	atMost(fmt.Sprintf("run: a busy program (%.3f to %.3f)", slices.Min(ratios), slices.Max(ratios)), median(ratios), 1.01, "of its own time")

	costs := measure(b, 101, ours(b, "run", "--", program, "0"), job{args: []string{program, "0"}})
	row(true, "run: time added to any program", fmt.Sprintf("%.3g ms", (costs[0].wall-costs[1].wall).Seconds()*1000))
}
