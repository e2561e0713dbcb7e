// Package code tests what is read from instructions, on real compilers' output.
package code

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/oracle"
)

const frames = "testdata/frames.c"

// with returns a toolchain that passes more flags.
func with(tc testbed.Toolchain, name string, flags ...string) testbed.Toolchain {
	tc.Name, tc.CC = name, slices.Concat(tc.CC, flags)
	return tc
}

// clang returns clang for the target of a GCC toolchain.
func clang(tc testbed.Toolchain, flags ...string) testbed.Toolchain {
	triple := strings.TrimSuffix(tc.CC[0], "-gcc")
	tc.Name, tc.CC = tc.Name+"-clang", slices.Concat(testbed.Clang.CC, []string{"--target=" + triple}, tc.CC[1:], flags)
	return tc
}

func expect(t *testing.T, what string, score oracle.Score, mostMissing int) {
	t.Helper()
	if score.Total() < 50 || score.Missing > mostMissing || score.Wrong > 0 {
		t.Errorf("%s: %v\n%s", what, score, strings.Join(score.Faults[:min(len(score.Faults), 20)], "\n"))
	}
}

func TestEveryKindOfFrame(t *testing.T) {
	const probes = "-fstack-clash-protection"
	// Debian has no C library for RV32, but the headers of RV64's lack only this.
	headers := t.TempDir()
	testbed.Write(t, filepath.Join(headers, "gnu", "stubs-ilp32.h"), "")
	for _, c := range []struct {
		testbed.Toolchain
		// exact is set if the compiler's tables are right at every instruction.
		exact bool
	}{
		{with(testbed.GCC, "gcc", probes, "-fcf-protection", "-fstack-protector-all"), true},
		{with(testbed.I386, "i386", probes), true},
		{with(testbed.AArch64, "aarch64", probes, "-mbranch-protection=standard"), true},
		{testbed.ARMv5, true},
		{testbed.Thumb1, true},
		{with(testbed.Thumb2, "thumb2", probes), false},
		{with(testbed.ARMv5, "apcs", "-mapcs-frame", "-fno-omit-frame-pointer"), false},
		{with(testbed.ARMv5, "armv4t", "-march=armv4t"), true},
		{with(testbed.Thumb2, "strd", "-mtune=cortex-a15"), false},
		{testbed.Clang, false},
		{clang(testbed.I386), false},
		{clang(testbed.AArch64), true},
		{clang(testbed.ARMv5), false},
		{clang(testbed.Thumb1, "-march=armv5te"), false},
		{clang(testbed.Thumb2, "-mthumb", "-march=armv7-a"), false},
		{testbed.RISCV, false},
		{with(testbed.RISCV, "millicode", "-msave-restore"), false},
		{with(testbed.RISCV, "riscv32", "-march=rv32imc", "-mabi=ilp32", "-shared", "-fPIC", "-nostdlib", "-I"+headers), false},
		{clang(testbed.RISCV, "-fuse-ld=lld"), false},
		{testbed.MIPSLE, false},
		{with(testbed.MIPSLE, "mips-fixed", "-no-pie", "-fno-pic"), false},
		{clang(testbed.MIPSLE), false},
	} {
		for _, level := range []string{"-O0", "-O2", "-Os"} {
			t.Run(c.Name+level, func(t *testing.T) {
				s := oracle.Open(t, c.Toolchain, c.Build(t, frames, "-g1", level))
				expect(t, "with symbols", s.AtCalls(s.Named), 0)
				// Nothing shows whose a cold part is if only a switch's table leads there.
				expect(t, "stripped", s.AtCalls(s.Stripped), 1)
				if c.exact {
					expect(t, "everywhere, with symbols", s.Everywhere(s.Named, 1), 0)
					expect(t, "everywhere, stripped", s.Everywhere(s.Stripped, 1), 4)
				}
			})
		}
	}
}

// TestCLibraries is the quick form of BenchmarkFrameRules. The libraries are stripped of all but their exports.
func TestCLibraries(t *testing.T) {
	for _, tc := range []testbed.Toolchain{testbed.ARMv5, testbed.Thumb2, testbed.AArch64, testbed.GCC, testbed.RISCV, testbed.MIPSLE} {
		t.Run(tc.Name, func(t *testing.T) {
			s := oracle.Open(t, tc, oracle.Library(t, tc, "libc.so.6"))
			score := s.AtCalls(s.Stripped)
			if score.Percent(score.Same) < 99.5 || score.Percent(score.Wrong) > 0.1 {
				t.Errorf("%v", score)
			}
		})
	}
}

// TestARMTables compares .ARM.exidx with .debug_frame, in a program of which some functions have no entry.
func TestARMTables(t *testing.T) {
	for _, tc := range []testbed.Toolchain{testbed.ARMv5, testbed.Thumb1, testbed.Thumb2, clang(testbed.Thumb2, "-mthumb", "-march=armv7-a")} {
		for _, level := range []string{"-O0", "-O2"} {
			t.Run(tc.Name+level, func(t *testing.T) {
				s := oracle.Open(t, tc, tc.Build(t, frames, "-g1", "-funwind-tables", level))
				expect(t, "at calls", s.OfTables(t), 0)
			})
		}
	}
}

func TestEntryThatSeemsToCoverTheNextFunction(t *testing.T) {
	for _, flags := range [][]string{nil, {"-s"}} {
		program := testbed.ARMv5.Build(t, "testdata/uncovered.S", append(flags, "-nostdlib", "-static")...)
		image := oracle.Load(t, testbed.Read(t, program))
		// Before the entry are three functions of three instructions, each with a call in the middle.
		first := image.Entry - 36
		for i, want := range []int64{8, 0, 0} {
			pc := cpu.Return(first + uint64(12*i) + 8)
			if r, _ := image.Rule(pc.Lookup()); r.CFA.Offset != want {
				t.Errorf("%v: the table gives function %d a frame of %d bytes, want %d", flags, i, r.CFA.Offset, want)
			}
		}
		if r, _ := image.Code().Rule(cpu.Return(first + 20)); r.CFA.Offset != 16 {
			t.Errorf("%v: the code gives %+v", flags, r)
		}
		if r, ok := image.Rule(first); ok {
			t.Errorf("%v: before the prologue the table gives %+v", flags, r)
		}
	}
}
