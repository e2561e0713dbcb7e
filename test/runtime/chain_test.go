package runtime_test

import (
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

func TestChainingToAnEarlierHandler(t *testing.T) {
	t.Parallel()
	cases := []struct {
		name           string
		status         int
		said           string
		reports, dumps int
	}{
		{"returns", killedBySEGV, "earlier ", 1, 1},
		{"resets", killedBySEGV, "earlier ", 1, 1},
		{"raises", killedBySEGV, "earlier ", 1, 1},
		{"once", killedBySEGV, "earlier ", 1, 1},
		{"aborts", killedByABRT, "earlier ", 1, 1},
		{"exits", 42, "earlier ", 1, 1},
		{"barrier", 0, "went on", 0, 0},
		{"barrier-then-crash", killedBySEGV, "earlier ", 1, 1},
		{"maps", 0, "earlier went on", 1, 0},
		{"jumps", 0, "earlier earlier earlier went on", 1, 0},
	}
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.Musl, testbed.I386, testbed.MIPS} {
		t.Run(tc.Name, func(t *testing.T) {
			program := build(t, tc, "chain.c", "-O2")
			for _, c := range cases {
				dumps := t.TempDir()
				result := run(t, tc.Command(t, program, c.name, dumps))
				reports := strings.Count(result.Stderr, " crashed: ")
				if result.Status != c.status || result.Stdout != c.said || reports != c.reports || len(dumpsIn(dumps)) != c.dumps {
					t.Errorf("%s: status %d, output %q, %d reports and %d dumps; want %+v\n%s",
						c.name, result.Status, result.Stdout, reports, len(dumpsIn(dumps)), c, result.Stderr)
				}
			}
		})
	}
}
