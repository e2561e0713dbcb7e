//go:build linux

package throws

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

const (
	rustSource = "testdata/panics.rs"
	formatted  = "no order 2 in the ledger"
)

func buildRust(t *testing.T, compiler string, flags ...string) string {
	t.Helper()
	testbed.Need(t, compiler)
	program := filepath.Join(t.TempDir(), "panics")
	testbed.Output(t, append([]string{compiler, "--edition=2021", "-o", program, rustSource}, flags...)...)
	return program
}

func checkNothingFatal(t *testing.T, program string) {
	t.Helper()
	for mode, status := range map[string]int{"caught_then_returns": 101, "caught_then_exits": 101, "none": 0} {
		if r := run(t, status, program, mode); r != nil {
			t.Errorf("%s is reported: %+v", mode, r.Crash)
		}
	}
	if said := testbed.Backtrail(t, "run", program, "direct").Run(t).Stderr; !strings.Contains(said, "`backtrail run --throws` reports") {
		t.Errorf("without the flag, nothing suggests it:\n%s", said)
	}
}

func TestPanics(t *testing.T) {
	cases := []struct{ mode, mark, message string }{
		{"direct", "origin", formatted},
		{"literal", "literal", "out of stock"},
		{"custom", "custom", ""},
		{"deep", "origin", formatted},
		{"not_the_last", "origin", formatted},
		{"join", "origin", formatted},
		{"resume", "origin", formatted},
		{"twice", "origin", formatted},
	}
	// Debian's compiler is of 2022, and lays a panic out otherwise than a newer one that may be on the path.
	for _, build := range [][]string{{"/usr/bin/rustc", "-g"}, {"/usr/bin/rustc", "-gO"}, {"rustc", "-g"}, {"rustc", "-gO", "-Clto"}} {
		t.Run(filepath.Join(build...), func(t *testing.T) {
			program := buildRust(t, build[0], build[1:]...)
			for _, c := range cases {
				t.Run(c.mode, func(t *testing.T) {
					r := run(t, 101, program, c.mode)
					if checkThrownAt(t, r, rustSource, c.mark); r.Crash.Message != c.message || r.Crash.Kind != report.KindPanic {
						t.Errorf("the crash is %s with %q, want a panic with %q", r.Crash.Kind, r.Crash.Message, c.message)
					}
				})
			}
			checkThrownAt(t, run(t, 101, program, "resume_new"), rustSource)
			checkNothingFatal(t, program)
		})
	}
}

func TestAPanicSaysWhyItsHeapIsMissing(t *testing.T) {
	program := buildRust(t, "rustc", "-g")
	for flag, wanted := range map[string]bool{"--locals": true, "--full": false} {
		said := testbed.Backtrail(t, "run", "--throws", flag, program, "direct").Run(t).Stderr
		if strings.Contains(said, "Only the stack was kept") != wanted {
			t.Errorf("with %s, a note on the heap is wanted: %v\n%s", flag, wanted, said)
		}
	}
}

func TestPanicsOfAStrippedProgram(t *testing.T) {
	program := buildRust(t, "rustc", "-O", "-Cstrip=symbols")
	if r := run(t, 101, program, "direct"); r == nil || r.Crash.Message != formatted {
		t.Errorf("the report is %+v", r)
	}
	checkNothingFatal(t, program)
}
