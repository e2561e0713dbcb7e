//go:build linux

package boards

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

// thermostatScript is the story of docs/embedded.md, in which all that the desk has is the MAP file.
const thermostatScript = `
backtrail run -- thermostat 2>run.log || test $? = 134
ulimit -c unlimited
thermostat . 2>own.log || test $? = 134
mv *.dmp own.dmp
`

// buildThermostat leaves the MAP file beside the program.
func buildThermostat(t *testing.T, tc testbed.Toolchain) string {
	folder := t.TempDir()
	testbed.Backtrail(t, "runtime", folder).Output(t)
	linkMap := filepath.Join(folder, "map")
	program := tc.Build(t, testbed.Root("examples", "thermostat.c"), "-Os", "-static", "-s", "-I", folder, filepath.Join(folder, "backtrail.c"), "-Wl,-Map="+linkMap)
	testbed.Write(t, program+".map", testbed.Read(t, linkMap))
	return program
}

func checkThermostat(v visit) {
	const calls = " __assert_fail to_celsius read_sensor wants_heat regulate main "
	program := v.files["/bin/thermostat"]
	for _, dump := range []string{"core", "own.dmp"} {
		r := reports.OfDump(v, filepath.Join(v.out, dump), "--map", program+".map", "-e", program)
		stack := functions(r.Threads[0].Frames)
		if !strings.Contains(stack, calls) || !strings.HasSuffix(r.Crash.Summary, ": raw < 4000") || r.Threads[0].End != "complete" {
			v.Errorf("%s gives the cause %q and the stack%sthat ends as %s", dump, r.Crash.Summary, stack, r.Threads[0].End)
		}
	}
	for _, log := range []string{"run.log", "own.log"} {
		decoded := testbed.Backtrail(v, "decode", "--json", "--map", program+".map", filepath.Join(v.out, log)).Output(v)
		if stack := functions(testbed.ParseJSON[report.Thread](v, decoded).Frames); !strings.Contains(stack, calls) {
			v.Errorf("%s gives%sfrom\n%s", log, stack, v.read(log))
		}
	}
}
