package bench

import (
	"debug/elf"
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

// BenchmarkRuntimeSizeOnBoards measures what the runtime adds to a program, since RISC-V's linker shortens calls.
func BenchmarkRuntimeSizeOnBoards(b *testing.B) {
	source := writeRuntime(b)
	empty := testbed.Write(b, filepath.Join(b.TempDir(), "empty.c"), "int main(void) { return 0; }\n")
	for _, c := range []struct {
		testbed.Toolchain
		flags string
		most  float64
	}{
		{testbed.RISCV, "-Os", 32},
		{testbed.MIPS, "-Os", 48},
		{testbed.MIPS, "-Os -fno-pie -no-pie -mplt", 48},
		{testbed.MIPS, "-Os -DBACKTRAIL_NO_TRACE", 48},
	} {
		code := func(files ...string) float64 {
			program, err := elf.Open(c.Build(b, empty, append(strings.Fields(c.flags), files...)...))
			if err != nil {
				b.Fatal(err)
			}
			defer program.Close()
			return float64(program.Section(".text").Size)
		}
		atMost("the runtime's code on "+c.Name+", "+c.flags, (code(source)-code())/1000, c.most, "KB")
	}
}
