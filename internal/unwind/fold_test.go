package unwind

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/backtrail/backtrail/internal/cpu"
)

func fold(pcs []uint64) []Frame {
	var list frameList
	for _, pc := range pcs {
		list.add(Frame{PC: cpu.Return(pc)})
	}
	return list.finish()
}

func unfold(frames []Frame) []uint64 {
	var pcs []uint64
	for i, frame := range frames {
		for range frame.Cycle.Times - 1 {
			for _, repeated := range frames[i:][:frame.Cycle.Frames] {
				pcs = append(pcs, repeated.PC.Address())
			}
		}
		pcs = append(pcs, frame.PC.Address())
	}
	return pcs
}

func TestFoldingLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pcs []uint64
		for range rapid.IntRange(1, 4).Draw(t, "runs") {
			run := rapid.SliceOfN(rapid.Uint64Range(1, 4), 1, 6).Draw(t, "run")
			pcs = append(pcs, slices.Repeat(run, rapid.IntRange(1, 80).Draw(t, "times"))...)
		}
		frames := fold(pcs)
		if got := unfold(frames); !slices.Equal(got, pcs) {
			t.Fatalf("%v came back as %v", pcs, got)
		}
		for _, frame := range frames {
			if times := frame.Cycle.Times; times != 0 && times <= mostUnfolded {
				t.Fatalf("a run of only %d repeats was folded", times)
			}
		}
	})
}

func TestFoldingStartsPast32Repeats(t *testing.T) {
	for times, want := range map[int]int{32: 2 + 3*32, 33: 2 + 3, 100_000: 2 + 3} {
		if got := len(fold(slices.Concat([]uint64{9}, slices.Repeat([]uint64{1, 2, 3}, times), []uint64{8}))); got != want {
			t.Errorf("%d repeats leave %d frames, want %d", times, got, want)
		}
	}
}
