package runtime_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

// The story of docs/embedded.md: all that the desk has is the MAP file.
func TestAnAssertOnAnARM9Board(t *testing.T) {
	t.Parallel()
	tc, source := testbed.UClibc(t), testbed.Root("examples", "thermostat.c")
	linkMap := filepath.Join(t.TempDir(), "thermostat.map")
	program := tc.Build(t, source, "-Os", "-static", "-s", "-I", runtimeDir, object(t, tc, "-O2"), "-Wl,-Map="+linkMap)
	check := func(name string, frames []report.Frame) {
		var got []string
		for _, frame := range frames {
			got = append(got, frame.Function)
		}
		want := []string{"abort", "__assert", "to_celsius", "read_sensor", "wants_heat", "regulate", "main", "__uClibc_main"}
		if i := slices.Index(got, want[0]); i < 0 || !slices.Equal(got[i:], want) {
			t.Errorf("%s gives %q, want it to end in %q", name, got, want)
		}
	}
	checkDump := func(name, dump string) {
		r := readDump(t, dump, "--map", linkMap, "-e", program)
		check(name, r.Threads[0].Frames)
		if r.Crash.Kind != "assertion" || !strings.HasSuffix(r.Crash.Summary, ": raw < 4000") || r.Threads[0].End != "complete" {
			t.Errorf("%s gives the cause %q and the end %s", name, r.Crash.Summary, r.Threads[0].End)
		}
	}
	checkDump("QEMU's core", tc.Core(t, program))

	out := testbed.ARMBoard.Run(t, map[string]string{"/bin/thermostat": program}, `
		backtrail run -- thermostat 2>run.log || test $? = 134
		ulimit -c unlimited
		thermostat . 2>own.log || test $? = 134`)
	checkDump("the kernel's core", filepath.Join(out, "core"))
	checkDump("the runtime's dump", onlyDump(t, out))
	for _, log := range []string{"run.log", "own.log"} {
		check(log, decode(t, string(testbed.Read(t, filepath.Join(out, log))), "--map", linkMap))
	}
}
