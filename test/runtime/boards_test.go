package runtime_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

// The story of docs/embedded.md, as far as the runtime tells it: a log, a dump and a trace, read with only the MAP file.
func TestAnAssertOnMIPSAndRISCV(t *testing.T) {
	t.Parallel()
	source := testbed.Root("examples", "thermostat.c")
	for _, tc := range []testbed.Toolchain{testbed.MIPS, testbed.RISCV} {
		t.Run(tc.Name, func(t *testing.T) {
			out := t.TempDir()
			linkMap, trace := filepath.Join(out, "thermostat.map"), filepath.Join(out, "trace")
			flags := []string{"-Os", "-static", "-fno-pie", "-I", runtimeDir, object(t, tc, "-O2")}
			program := tc.Build(t, source, append(flags, "-s", "-Wl,-Map="+linkMap)...)
			log := run(t, tc.Command(t, program, out)).Stderr
			r := readDump(t, onlyDump(t, out), "--map", linkMap, "-e", program)
			if r.Arch != tc.Arch || r.Crash.Kind != "assertion" || !strings.Contains(r.Crash.Summary, "raw < 4000") || r.Threads[0].End != "complete" {
				t.Errorf("the dump is from %s, and gives the cause %q and the end %s", r.Arch, r.Crash.Summary, r.Threads[0].End)
			}
			for name, frames := range map[string][]report.Frame{"log": decode(t, log, "--map", linkMap), "dump": r.Threads[0].Frames} {
				if got := ownFunctions(t, source, frames); got != "to_celsius read_sensor wants_heat regulate main" {
					t.Errorf("the %s gives %q\n%s", name, got, log)
				}
			}

			traced := tc.Command(t, tc.Build(t, source, append(flags, "-finstrument-functions")...))
			traced.Env = []string{"BACKTRAIL_TRACE=" + trace}
			run(t, traced)
			stacks := testbed.Backtrail(t, "trace", "export", "--format", "folded", trace).Output(t)
			if !strings.Contains(stacks, "main;regulate;wants_heat;read_sensor;to_celsius ") {
				t.Errorf("the trace holds:\n%s", stacks)
			}
		})
	}
}

// MIPS numbers SIGBUS as other CPUs do SIGUSR1.
func TestADumpNamesMIPSsOwnSignal(t *testing.T) {
	t.Parallel()
	tc, dumps := testbed.MIPS, t.TempDir()
	run(t, tc.Command(t, build(t, tc, "crashes.c", "-O2"), "raise", dumps))
	if got := readDump(t, onlyDump(t, dumps), tc.SysrootFlags()...).Crash.Signal; got != "SIGBUS" {
		t.Errorf("the signal is %s", got)
	}
}

// Debian has no C library for these, so they are only compiled.
func TestItBuildsForOtherBoards(t *testing.T) {
	t.Parallel()
	headers := t.TempDir()
	testbed.Write(t, filepath.Join(headers, "gnu", "stubs-ilp32.h"), "")
	testbed.Write(t, filepath.Join(headers, "gnu", "stubs-o32_soft.h"), "")
	for _, compiler := range [][]string{
		{testbed.RISCV.CC[0], "-march=rv32imac", "-mabi=ilp32"},
		{testbed.MIPSLE.CC[0], "-msoft-float", "-mips16", "-DBACKTRAIL_NO_TRACE"},
	} {
		testbed.Need(t, compiler[0])
		testbed.Output(t, slices.Concat(compiler, strict, []string{"-I", headers, "-fsyntax-only", runtimeSource()})...)
	}
}
