package words

import (
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

func TestBadPointers(t *testing.T) {
	const freed = report.PointerFreed
	ways := map[string]string{
		"tcache": freed, "key": freed, "passed": freed, "member": freed, "call": freed, "fast": freed, "small": freed, "large": freed,
		"live": "", "reused": "", "wild": "", "text": report.PointerText, "fill": report.PointerFill, "past": report.PointerPastEnd,
	}
	for _, build := range []struct {
		toolchain testbed.Toolchain
		flags     string
	}{{testbed.GCC, "-O0 -g"}, {testbed.GCC, "-O2 -s"}, {testbed.I386Static, "-O2"}, {testbed.Thumb2, "-O0"}, {testbed.AArch64, "-O0"}, {testbed.RISCV, "-O0"}, {testbed.MIPS, "-O0"}} {
		t.Run(build.toolchain.Name+build.flags, func(t *testing.T) {
			testbed.Long(t)
			t.Parallel()
			program := build.toolchain.Build(t, "testdata/pointers.c", strings.Fields("-w -pthread "+build.flags)...)
			check := func(way string, more ...string) {
				if crash := fromCore(t, build.toolchain, append([]string{program, way}, more...)...); crash.Pointer != ways[way] {
					t.Errorf("%s %v: the pointer is %q, not %q (%s)", way, more, crash.Pointer, ways[way], crash.Summary)
				}
			}
			for way := range ways {
				// The key is random, and in 32 bits it may well be an address that can be read. A link may there look null.
				if random := way == "key" || way == "passed" || way == "member"; !random || build.toolchain.Name == "gcc" {
					check(way)
				}
			}
			// QEMU writes out all of a thread's arena.
			for _, way := range []string{"tcache", "fast", "small", "live"} {
				if build.toolchain.Emulator == "" {
					check(way, "in a thread")
				}
			}
		})
	}
}

func TestWhatIsBlamed(t *testing.T) {
	t.Parallel()
	program := testbed.GCC.Build(t, "testdata/blame.cpp", "-g", "-std=c++20", "-w")
	for way, want := range map[string]string{
		"library": "through a null pointer, `this` in std::string::size",
		"empty":   "an address just below zero",
		"large":   "it ran out of stack, of which grid takes 64",
	} {
		r, _ := run(t, nil, program, way)
		checkSummary(t, way, r.Crash, want)
	}
	if text := testbed.Backtrail(t, "run", program, "hook").Run(t).Stderr; !strings.HasPrefix(text, "blame crashed in fail ") {
		t.Errorf("the report is\n%s", text)
	}
}
