package crash

import (
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

func TestMIPS16GetsNamesOnly(t *testing.T) {
	program := testbed.MIPS.Build(t, testbed.Root("examples", "null_write.c"), "-g", "-mips16", "-static")
	r := fromCore(t, testbed.MIPS, program)
	said := slices.ContainsFunc(r.Warnings, func(warning string) bool { return strings.Contains(warning, "MIPS16") })
	if r.Threads[0].Frames[0].Function != "store" || r.Threads[0].End == "damaged" || !said {
		t.Errorf("want store, no damage, and a note:\n%s", describe(r))
	}
}
