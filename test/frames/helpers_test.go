// Package frames checks what reports show inside frames: values, anatomy and the page.
package frames

import (
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

const optimizedOut = "<optimized out>"

var everyCPU = []testbed.Toolchain{testbed.GCC, testbed.Clang, testbed.I386, testbed.ARMv5, testbed.Thumb2, testbed.AArch64, testbed.RISCV, testbed.MIPS}

func TestScripts(t *testing.T) { testbed.Scripts(t) }

// eachBuild runs a check on every toolchain with each set of flags.
func eachBuild(t *testing.T, toolchains []testbed.Toolchain, builds []string, check func(*testing.T, testbed.Toolchain, []string)) {
	t.Helper()
	for _, toolchain := range toolchains {
		for _, flags := range builds {
			t.Run(toolchain.Name+" "+flags, func(t *testing.T) {
				t.Parallel()
				check(t, toolchain, strings.Fields(flags))
			})
		}
	}
}

func frameOf(t *testing.T, r *report.Report, function string) *report.Frame {
	t.Helper()
	frames := r.Threads[0].Frames
	i := slices.IndexFunc(frames, func(f report.Frame) bool { return f.Function == function })
	if i < 0 {
		t.Fatalf("there is no frame of %s in %+v", function, frames)
	}
	return &frames[i]
}

// valueOf returns the variable that a name means in a frame, or nothing.
func valueOf(frame *report.Frame, name string) string {
	values := slices.Concat(frame.Locals, frame.Args)
	if i := slices.IndexFunc(values, func(v report.Value) bool { return v.Name == name }); i >= 0 {
		return values[i].Value
	}
	return ""
}
