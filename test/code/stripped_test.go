package code

import (
	"regexp"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/oracle"
	"github.com/backtrail/backtrail/internal/testbed/reports"
)

// TestStrippedAssert walks a static program that has neither symbols nor tables,
// and then names the frames from a copy that has its symbols.
func TestStrippedAssert(t *testing.T) {
	const calls = ` abort (__assert\S* )+fourth third second first `
	check := func(t *testing.T, tc testbed.Toolchain, want string, flags ...string) {
		program := tc.Build(t, "testdata/asserts.c", append(flags, "-static", "-O2")...)
		data := testbed.Read(t, program)
		symbols := oracle.Load(t, data).Symbols()
		testbed.Write(t, program, oracle.Hide(t, data, true))
		r := reports.OfDump(t, tc.Core(t, program), "-e", program)
		var names []string
		for _, frame := range r.Threads[0].Frames {
			s, _ := symbols.At(uint64(*frame.Offset) - 1)
			if names = append(names, s.Name); frame.FoundBy != "prologue" && frame.FoundBy != "context" && tc.Arch != "386" { // the vdso has its tables
				t.Errorf("%s was found by %s", s.Name, frame.FoundBy)
			}
		}
		if got := strings.Join(names, " "); !regexp.MustCompile(`(raise|kill).*`+calls+want).MatchString(got) || r.Threads[0].End != "complete" {
			t.Errorf("the stack is %q, and %s", got, r.Threads[0].End)
		}
	}
	for _, tc := range []testbed.Toolchain{testbed.ARMv5, testbed.Thumb1, testbed.Thumb2, testbed.AArch64, testbed.GCC, testbed.I386, testbed.Musl, testbed.RISCV, testbed.MIPSLE} {
		t.Run(tc.Name, func(t *testing.T) { check(t, tc, `main .*start`) })
		t.Run(tc.Name+"-thread", func(t *testing.T) { check(t, tc, `start\S* (\S*clone\S*|_*thread_start|)$`, "-DTHREADS") })
	}
	t.Run("uclibc", func(t *testing.T) { check(t, testbed.UClibc(t), `main __uClibc_main$`) })
}
