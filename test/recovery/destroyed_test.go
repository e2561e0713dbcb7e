package recovery

import (
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

func TestLossesAreTheSlotsThatTheDrawingMarks(t *testing.T) {
	program := testbed.GCC.Build(t, testbed.Root("examples", "overflow.c"), "-g", "-O0", "-U_FORTIFY_SOURCE", "-fno-stack-protector")
	r, text := read(t, testbed.GCC, testbed.GCC.Core(t, program), "--anatomy")
	marked := 0
	for _, frame := range r.Threads[0].Frames {
		for _, slot := range frame.Slots {
			if slot.Overwritten && slot.Role != report.RoleUnknown && slot.Role != report.RolePadding {
				marked++
			}
		}
	}
	if o := r.Crash.Overflow; o == nil || len(o.Destroyed) != marked || !slices.Contains(o.Destroyed, "the return address of parse_request") {
		t.Errorf("want %d losses, with the return address of the inferred frame:\n%s", marked, text)
	}
}
