package bench

import (
	"path/filepath"
	"strconv"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// throwing does nothing but throw and catch, a number of times, under some kilobytes of stack.
const throwing = `
#include <alloca.h>
#include <cstdlib>
#include <stdexcept>
__attribute__((noinline)) static void parse(long i) { if (i >= 0) throw std::invalid_argument("not a number"); }
int main(int, char **argv) {
    static_cast<volatile char *>(alloca(1 + 1024 * atol(argv[2])))[0] = 0;
    for (long i = atol(argv[1]); i > 0; i--) try { parse(i); } catch (const std::exception &) {}
}
`

func BenchmarkRunThrows(b *testing.B) {
	program := testbed.GCC.Build(b, testbed.Write(b, filepath.Join(b.TempDir(), "throwing.cpp"), throwing), "-O2")
	throws := strconv.Itoa(500_000 * scale())
	for _, kilobytes := range []string{"0", "16"} {
		costs := measure(b, 5, ours(b, "run", "--throws", "--", program, throws, kilobytes), job{args: []string{program, throws, kilobytes}})
		timeRatio("run --throws: "+throws+" throws under "+kilobytes+" KB of stack", costs[0].wall, costs[1].wall, "its own time", 1.5)
	}
}
