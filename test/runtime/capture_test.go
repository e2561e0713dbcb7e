package runtime_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// The samples fall where a timer puts them, so the least share leaves a wide margin.
func TestCaptureFromAnyInstruction(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, tc testbed.Toolchain) {
		output := tc.Command(t, build(t, tc, "sample.c", "-O2", "-static"), "500").Output(t)
		var samples, whole, wrong int
		if _, err := fmt.Sscan(output, &samples, &whole, &wrong); err != nil || whole < samples*9/10 || wrong > 0 {
			t.Errorf("of %d samples, %d reached main and %d had a wrong frame: %v", samples, whole, wrong, err)
		}
	}
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.Musl, testbed.I386, testbed.ARMv5, testbed.Thumb2, testbed.AArch64, testbed.RISCV, testbed.MIPS} {
		t.Run(tc.Name, func(t *testing.T) { check(t, tc) })
	}
	t.Run("uclibc", func(t *testing.T) { check(t, testbed.UClibc(t)) })
}

func TestCaptureAgreesWithGlibcAndSurvivesAnyStack(t *testing.T) {
	t.Parallel()
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.I386, testbed.ARMv5, testbed.AArch64, testbed.RISCV, testbed.MIPS} {
		t.Run(tc.Name, func(t *testing.T) {
			program := build(t, tc, "capture.c", "-O1", "-funwind-tables", "-fno-omit-frame-pointer")
			if output := tc.Command(t, program).Output(t); output != "ok\n" {
				t.Error(output)
			}
		})
	}
}

func TestItBuildsAsCPlusPlusAndIsNeverInstrumented(t *testing.T) {
	t.Parallel()
	for _, compiler := range [][]string{testbed.GCC.CXX, testbed.Clang.CXX, testbed.ARMv5.CXX, {testbed.MinGWX86.Triple + "-g++"}} {
		t.Run(compiler[0], func(t *testing.T) {
			testbed.Need(t, compiler[0])
			assembly := filepath.Join(t.TempDir(), "backtrail.s")
			testbed.Output(t, slices.Concat(compiler, strict,
				[]string{"-pedantic", "-finstrument-functions", "-S", "-x", "c++", runtimeSource(), "-o", assembly})...)
			for line := range strings.Lines(string(testbed.Read(t, assembly))) {
				if words := strings.Fields(line); strings.Contains(line, "__cyg_profile_func_") && len(words) == 2 &&
					slices.Contains([]string{"call", "callq", "bl", "blx"}, words[0]) {
					t.Fatalf("it calls a hook: %s", line)
				}
			}
		})
	}
}
