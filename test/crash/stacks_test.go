package crash

import (
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

const stacks = "testdata/stacks.c"

func frameOf(r *report.Report, function string) report.Frame {
	frames := r.Threads[0].Frames
	if i := slices.IndexFunc(frames, func(f report.Frame) bool { return f.Function == function }); i >= 0 {
		return frames[i]
	}
	return report.Frame{}
}

func TestAwkwardStacks(t *testing.T) {
	cases := map[string][]string{
		"tail":        {"fault", "second_hop", "first_hop", "main@tail"},
		"noreturn":    {"give_up", "ends_in_call", "main@noreturn"},
		"cold":        {"fault", "rarely", "has_cold_part", "main@cold"},
		"makecontext": {"fault", "coroutine"},
	}
	for _, toolchain := range []testbed.Toolchain{testbed.GCC, testbed.Clang, testbed.I386, testbed.ARMv5, testbed.Thumb2, testbed.AArch64, testbed.RISCV, testbed.MIPS} {
		t.Run(toolchain.Name, func(t *testing.T) {
			t.Parallel()
			program := toolchain.Build(t, stacks, "-g", "-O2", "-fno-pie", "-no-pie")
			for name, frames := range cases {
				t.Run(name, func(t *testing.T) {
					r := fromCore(t, toolchain, program, name)
					checkWhole(t, r)
					checkLines(t, r, stacks, frames...)
				})
			}
		})
	}
}

func TestOnlyProvedTailCallsAreFrames(t *testing.T) {
	r := fromCore(t, testbed.GCC, testbed.GCC.Build(t, stacks, "-g", "-O2"), "either")
	want := slices.Concat(marked(t, stacks, "fault"), []string{"either:0"}, marked(t, stacks, "main@either"))
	if got := reports.LinesIn(r, stacks); !slices.Equal(got, want) || frameOf(r, "either").FoundBy != "tail-call" {
		t.Errorf("the stack is %v, want %v\n%s", got, want, describe(r))
	}
}

func TestGeneratedCodeWithAFramePointer(t *testing.T) {
	r := fromCore(t, testbed.GCC, testbed.GCC.Build(t, stacks, "-g", "-O2"), "builtin")
	checkWhole(t, r)
	checkLines(t, r, stacks, "fault", "through_builtin", "main@builtin")
	if frames := r.Threads[0].Frames; frames[1].Function != "builtin" || frames[2].Module != "" || frames[3].FoundBy != "frame-pointer" {
		t.Errorf("want the builtin, and then a frame in no module:\n%s", describe(r))
	}
}

func TestPastGeneratedCode(t *testing.T) {
	eachSource(t, testbed.GCC, []string{testbed.GCC.Build(t, stacks, "-g", "-O2"), "jit"}, func(t *testing.T, r *report.Report) {
		checkLines(t, r, stacks, "fault", "through_jit", "main@jit")
		if r.Crash.Kind != "null-dereference" || r.Threads[0].End != "complete" || r.Threads[0].Frames[1].Module != "" {
			t.Errorf("want a null dereference under a frame in no module:\n%s", describe(r))
		}
	})
}
