package frames

import (
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

func TestAnatomyOfTheOverflowExample(t *testing.T) {
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.Clang, testbed.I386} {
		t.Run(tc.Name, func(t *testing.T) {
			t.Parallel()
			program := tc.Build(t, testbed.Root("examples", "overflow.c"), "-g", "-O0", "-fno-stack-protector")
			frames := reports.OfDump(t, tc.Core(t, program), "--anatomy", "--locals").Threads[0].Frames
			var sources []string
			inferred := 0
			for _, frame := range frames {
				for _, slot := range frame.Slots {
					if slot.Overflowed {
						sources = append(sources, frame.Function+":"+slot.Name)
					}
				}
				if frame.Function == "parse_header" && frame.Locals[0].Value != `"X-Forwarded-For-"` {
					t.Errorf("the buffer reads %s", frame.Locals[0].Value)
				}
				if frame.FoundBy != report.FoundByInferred {
					continue
				}
				inferred++
				// At -O0 each of these compilers keeps the caller's frame pointer just below the return address.
				at := slices.IndexFunc(frame.Slots, func(s report.Slot) bool { return s.Role == report.RoleReturnAddress })
				if at < 0 || frame.Slots[at+1].Role != report.RoleSavedRegister || frame.Slots[at+1].Address != frame.FP {
					t.Errorf("the slots of %s are %+v", frame.Function, frame.Slots)
				}
			}
			if inferred == 0 || !slices.Equal(sources, []string{"parse_header:name"}) {
				t.Errorf("%d frames are inferred, and the overflow began in %v", inferred, sources)
			}
		})
	}
}
