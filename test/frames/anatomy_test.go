package frames

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

var add = testbed.Root("examples", "add.c")

// named lists a frame's known slots as "offset role name", with the values of variables.
func named(frame *report.Frame) (slots []string) {
	for _, slot := range frame.Slots {
		text := fmt.Sprintf("%s%+d %s %s", frame.FramePointer, int64(slot.Address-frame.FP), slot.Role, slot.Name)
		if slot.Type != "" {
			text += "=" + slot.Value
		}
		if slot.Role != "unknown" {
			slots = append(slots, strings.TrimSpace(text))
		}
	}
	return slots
}

func slotOf(t *testing.T, frame *report.Frame, roleOrName string) report.Slot {
	t.Helper()
	i := slices.IndexFunc(frame.Slots, func(s report.Slot) bool { return s.Role == roleOrName || s.Name == roleOrName })
	if i < 0 {
		t.Fatalf("%s has no %s in %+v", frame.Function, roleOrName, frame.Slots)
	}
	return frame.Slots[i]
}

func TestAdd(t *testing.T) {
	want := map[string][]string{
		"386":   {"ebp+12 argument y=20", "ebp+8 argument x=10", "ebp+4 return-address", "ebp+0 saved-register ebp", "ebp-4 local z=30"},
		"amd64": {"rbp+8 return-address", "rbp+0 saved-register rbp", "rbp-4 local z=30", "rbp-20 argument x=10", "rbp-24 argument y=20"},
	}
	eachBuild(t, []testbed.Toolchain{testbed.GCC, testbed.I386}, []string{"-g -O0 -DSTOP"}, func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		frame := frameOf(t, reports.OfCore(t, toolchain, toolchain.Core(t, toolchain.Build(t, add, flags...)), "--anatomy"), "Add")
		if got := named(frame); !slices.Equal(got, want[toolchain.Arch]) {
			t.Errorf("the slots are %q, want %q", got, want[toolchain.Arch])
		}
		if got := slotOf(t, frame, "return-address").PointsAt; !strings.HasPrefix(got, "main at add.c:") {
			t.Errorf("the return address points at %q", got)
		}
		if got, want := slotOf(t, frame, "saved-register").PointsAt, "the saved "+frame.FramePointer+" in main's frame"; got != want {
			t.Errorf("the saved frame pointer points at %q, want %q", got, want)
		}
	})
}

// Whatever the CPU, slots tile the stack, and each return address is the caller's pc.
func TestSlotsTileTheStack(t *testing.T) {
	builds := []string{"-g -O0 -fstack-protector-all", "-g -O2 -fstack-protector-all", "-O1 -funwind-tables -s"}
	eachBuild(t, everyCPU, builds, func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		r := reports.OfCore(t, toolchain, toolchain.Core(t, toolchain.Build(t, "testdata/values.c", flags...)), "--anatomy")
		frames := slices.DeleteFunc(slices.Clone(r.Threads[0].Frames), func(f report.Frame) bool { return f.Inlined })[:7]
		var next report.Address
		for i, frame := range frames[:6] {
			for _, slot := range slices.Backward(frame.Slots) {
				if next != 0 && slot.Address != next || slot.Overwritten {
					t.Errorf("frame %d has %+v, want a whole slot at %s", i, slot, next)
				}
				next = slot.Address + report.Address(slot.Size)
			}
			if i > 0 {
				got, caller := slotOf(t, &frame, "return-address").Value, *frames[i+1].PC
				if got != caller.String() && got != (caller|1).String() {
					t.Errorf("frame %d returns to %s, want %s", i, got, caller)
				}
			}
		}
		if slices.Contains(flags, "-fstack-protector-all") {
			if a, b := slotOf(t, frameOf(t, r, "scalars"), "canary"), slotOf(t, frameOf(t, r, "main"), "canary"); a.Value != b.Value {
				t.Errorf("the canaries are %s and %s", a.Value, b.Value)
			}
		}
		if !slices.ContainsFunc(frames[0].Instructions, func(i report.Instruction) bool { return i.Current && i.Address == *frames[0].PC }) {
			t.Errorf("the faulting instruction is not in %+v", frames[0].Instructions)
		}
		if !slices.ContainsFunc(r.Regions, func(r report.Region) bool { return r.Kind == "stack" && r.Start <= next && next < r.End }) {
			t.Errorf("the stack is not in %+v", r.Regions)
		}
	})
}

func TestOverwrittenSlots(t *testing.T) {
	builds := []string{"-g -O0 -fstack-protector-all", "-g -O0 -fno-stack-protector"}
	eachBuild(t, []testbed.Toolchain{testbed.GCC, testbed.Clang, testbed.Thumb2}, builds, func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		r := reports.OfCore(t, toolchain, toolchain.Core(t, toolchain.Build(t, "testdata/overflow.c", flags...)), "--anatomy")
		frame := frameOf(t, r, "parse")
		if slot := slotOf(t, frame, "return-address"); !slot.Overwritten || slot.PointsAt != "" {
			t.Errorf("the return address is %+v", slot)
		}
		if slot := slotOf(t, frame, "buffer"); slot.Overwritten || slot.Size != 16 {
			t.Errorf("the buffer is %+v", slot)
		}
		if slices.Contains(flags, "-fstack-protector-all") && !slotOf(t, frame, "canary").Overwritten {
			t.Errorf("the canary is not marked in %+v", frame.Slots)
		}
	})
}
