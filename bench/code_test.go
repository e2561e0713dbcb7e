package bench

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/oracle"
)

// BenchmarkFrameRules compares the rules that are read from instructions with the
// compiler's own tables, at every call in the Duktape JavaScript engine and in glibc.
func BenchmarkFrameRules(b *testing.B) {
	const target = 99.5
	report := func(what string, score oracle.Score) {
		row(score.Percent(score.Same) >= target, "frame rules, "+what, fmt.Sprintf("%v; target at least %g%%", score, target))
	}
	for _, tc := range []testbed.Toolchain{testbed.ARMv5, testbed.Thumb1, testbed.Thumb2, testbed.AArch64, testbed.GCC, testbed.I386, testbed.RISCV, testbed.MIPSLE} {
		for _, level := range []string{"-O0", "-O2", "-Os"} {
			s := oracle.Open(b, tc, duktape(b, tc, level))
			report(fmt.Sprintf("Duktape, %s %s", tc.Name, level), s.AtCalls(s.Named))
			report(fmt.Sprintf("Duktape, %s %s, stripped", tc.Name, level), s.AtCalls(s.Stripped))
		}
	}
	for _, tc := range []testbed.Toolchain{testbed.ARMv5, testbed.Thumb2, testbed.AArch64, testbed.GCC, testbed.RISCV, testbed.MIPSLE} {
		s := oracle.Open(b, tc, oracle.Library(b, tc, "libc.so.6"))
		report("glibc, "+tc.Name+", stripped", s.AtCalls(s.Stripped))
	}
}

// duktape builds the engine under build/, once.
func duktape(b *testing.B, tc testbed.Toolchain, level string) string {
	const source = "/usr/share/duktape/duktape.c"
	testbed.Need(b, source, tc.CC[0])
	path := testbed.Root("build", "rules", "duktape-"+tc.Name+level)
	if _, err := os.Stat(path); err != nil {
		partial := testbed.Write(b, path+".partial", "")
		testbed.Output(b, slices.Concat(tc.CC, []string{level, "-g1", "-shared", "-fPIC", "-fvisibility=hidden", source, "-o", partial})...)
		if err := os.Rename(partial, path); err != nil {
			b.Fatal(err)
		}
	}
	return path
}
