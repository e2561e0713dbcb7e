package bench

import (
	"path/filepath"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/browser"
)

// BenchmarkCrashPage weighs the pages of many threads, and takes the CPU time in which Chromium opens them.
func BenchmarkCrashPage(b *testing.B) {
	pool := testbed.GCC.Build(b, testbed.Root("test", "frames", "testdata", "pool.cpp"), "-g", "-std=c++17", "-pthread")
	crowd := testbed.GCC.Build(b, "testdata/crowd.c", "-g", "-pthread", "-Wl,-z,now")
	for _, c := range []struct {
		what, program, argument string
		megabytes               float64
	}{{"61 C++ threads", pool, "throw", 2}, {"10,000 threads", crowd, "10000", 10}} {
		path := filepath.Join(b.TempDir(), "crash.html")
		testbed.Backtrail(b, "core", "--html", path, testbed.GCC.Core(b, c.program, c.argument)).Output(b)
		atMost("the page of "+c.what, float64(len(testbed.Read(b, path)))/1e6, c.megabytes, "MB")
		atMost("opening it", browser.Open(b, path).CPUTime().Seconds(), 1, "s")
	}
}
