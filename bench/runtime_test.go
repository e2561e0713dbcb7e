package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/testbed"
	cruntime "github.com/backtrail/backtrail/runtime"
)

// writeRuntime returns the path of a fresh backtrail.c.
func writeRuntime(b *testing.B) string {
	dir := b.TempDir()
	if err := cruntime.Write(dir); err != nil {
		b.Fatal(err)
	}
	return filepath.Join(dir, cruntime.SourceName)
}

func BenchmarkCapture(b *testing.B) {
	source := writeRuntime(b)
	for _, flags := range [][]string{{"-O2"}, {"-O2", "-static"}, {"-O0"}} {
		program := testbed.GCC.Build(b, "testdata/capture.c", append(flags, "-I", filepath.Dir(source), source)...)
		for _, depth := range []string{"2", "30"} {
			var own, glibc time.Duration
			if _, err := fmt.Sscan(testbed.Output(b, program, depth, strconv.Itoa(2000*scale())), &own, &glibc); err != nil {
				b.Fatal(err)
			}
			timeRatio(fmt.Sprintf("backtrail_capture, %s calls deep, %s", depth, strings.Join(flags, " ")), own, glibc, "backtrace()", 1)
		}
	}
}

func BenchmarkRuntimeSize(b *testing.B) {
	source, object := writeRuntime(b), filepath.Join(b.TempDir(), "backtrail.o")
	testbed.Need(b, testbed.ARMv5.CC[0])
	for _, level := range []string{"-Os", "-O2"} {
		testbed.Output(b, slices.Concat(testbed.ARMv5.CC, []string{level, "-c", source, "-o", object})...)
		_, sizes, _ := strings.Cut(testbed.Output(b, "arm-linux-gnueabi-size", object), "\n")
		var text float64
		if _, err := fmt.Sscan(sizes, &text); err != nil {
			b.Fatal(err)
		}
		atMost("the runtime's code and constants on ARMv5, "+level, text/1000, 32, "KB")
	}
}
