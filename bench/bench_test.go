// Package bench measures backtrail beside its peers. Run it with `make bench`.
//
// Each benchmark runs once, does its own repetitions, and prints a row for each
// target. None of them is a test: a missed target is reported, not failed.
package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/testbed"
)

// scale multiplies the size of the inputs: make bench SCALE=10.
func scale() int {
	n, _ := strconv.Atoi(os.Getenv("SCALE"))
	return max(n, 1)
}

// cost is the median wall time and the peak resident memory of a command.
type cost struct {
	wall time.Duration
	// megabytes are of 10^6 bytes.
	megabytes float64
}

// job is a command to measure. Its output is discarded.
type job struct {
	args []string
	env  []string
	// stdin is the path of a file.
	stdin string
	dir   string
}

func ours(b *testing.B, args ...string) job {
	return job{args: append([]string{testbed.Binary(b)}, args...)}
}

func peer(b *testing.B, args ...string) job {
	testbed.Need(b, args[0])
	return job{args: args}
}

// run runs the job once, under the given wrapper.
func (j job) run(b *testing.B, wrapper ...string) time.Duration {
	args := slices.Concat(wrapper, j.args)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = j.dir
	cmd.Env = append(append(cmd.Environ(), "BACKTRAIL_CACHE=off", "DEBUGINFOD_URLS=", "_NT_SYMBOL_PATH="), j.env...)
	if j.stdin != "" {
		input, err := os.Open(j.stdin)
		if err != nil {
			b.Fatal(err)
		}
		defer input.Close()
		cmd.Stdin = input
	}
	start := time.Now()
	if err := cmd.Run(); err != nil {
		b.Fatalf("%s: %v", strings.Join(args, " "), err)
	}
	return time.Since(start)
}

// peakMegabytes asks GNU time, since a child of ours would inherit our own peak.
func (j job) peakMegabytes(b *testing.B) float64 {
	testbed.Need(b, "/usr/bin/time")
	log := b.TempDir() + "/peak"
	j.run(b, "/usr/bin/time", "-f", "%M", "-o", log)
	kibibytes, err := strconv.ParseFloat(strings.TrimSpace(string(testbed.Read(b, log))), 64)
	if err != nil {
		b.Fatal(err)
	}
	return kibibytes * 1024 / 1e6
}

// measure warms each job up, then runs them in turn so that drift hits all alike.
// Larger inputs get fewer rounds, and a job so long that warming up makes no difference is run only once.
func measure(b *testing.B, rounds int, jobs ...job) []cost {
	const long = 15 * time.Second
	costs, times := make([]cost, len(jobs)), make([][]time.Duration, len(jobs))
	for i, j := range jobs {
		start := time.Now()
		costs[i].megabytes = j.peakMegabytes(b)
		costs[i].wall = time.Since(start)
	}
	for range max(rounds/scale(), 1) {
		for i, j := range jobs {
			if costs[i].wall < long {
				times[i] = append(times[i], j.run(b))
			} else {
				times[i] = append(times[i], costs[i].wall)
			}
		}
	}
	for i := range jobs {
		costs[i].wall = median(times[i])
	}
	return costs
}

func median[T cmp.Ordered](values []T) T {
	slices.Sort(values)
	return values[len(values)/2]
}

func row(met bool, what, figures string) {
	fmt.Printf("%-6s %-58s %s\n", map[bool]string{true: "ok", false: "MISSED"}[met], what, figures)
}

// timeRatio prints our time as a share of a peer's.
func timeRatio(what string, own, other time.Duration, peerName string, most float64) {
	ratio := own.Seconds() / other.Seconds()
	row(ratio <= most, what, fmt.Sprintf("%.4g of %s (%.4g s / %.4g s), target at most %g",
		ratio, peerName, own.Seconds(), other.Seconds(), most))
}

func atMost(what string, value, most float64, unit string) {
	row(value <= most, what, fmt.Sprintf("%.4g %s, target at most %g", value, unit, most))
}

func atLeast(what string, value, least float64, unit string) {
	row(value >= least, what, fmt.Sprintf("%.4g %s, target at least %g", value, unit, least))
}
