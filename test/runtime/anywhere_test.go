package runtime_test

import (
	"flag"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/recovery"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/shadow"
)

var wholeTour = flag.Bool("whole-tour", false, "interrupt each build of TestCaptureAtEveryInstruction to its end")

// TestCaptureAtEveryInstruction includes lazy binding, and memmove on i386, whose tables are wrong.
func TestCaptureAtEveryInstruction(t *testing.T) {
	t.Parallel()
	// Each place costs QEMU several milliseconds. The first few are in lazy binding, qsort and its callback.
	const few, all = 600, math.MaxInt
	for _, c := range []struct {
		testbed.Toolchain
		flags  string
		places int
	}{
		{testbed.I386, "-O2", all},
		{testbed.AArch64, "-O2", all},
		{testbed.UClibc(t), "-O2", all},
		{testbed.RISCV, "-Os -msave-restore", few},
		{testbed.MIPS, "-O2", few},
		{testbed.GCC, "-O2", few},
		{testbed.ARMv5, "-O2", few},
	} {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			if *wholeTour {
				c.places = all
			}
			tour := testbed.Root("test", "code", "testdata", "tour.c")
			program := build(t, c.Toolchain, "profiler.c", append(strings.Fields(c.flags), "-DPROFILED", tour)...)
			places, whole := interruptEverywhere(t, shadow.Start(t, c.Toolchain, program), c.places)
			t.Logf("%d places, %d whole", places, whole)
			if places < min(c.places, 4000) || whole < places*9/10 {
				t.Fail()
			}
		})
	}
}

// interruptEverywhere compares a capture with the true stack at each place, up to a limit.
func interruptEverywhere(t *testing.T, program *shadow.Program, limit int) (places, whole int) {
	const sigprof = 27
	for s := range program.Places() {
		if places == limit {
			break
		}
		if places++; places == 1 {
			program.Assume(shadow.CallersOf(s, new(recovery.NewWalker(s).Walk(s.Threads[0]))))
		}
		pc := s.Threads[0].Registers.Value(s.Arch.PC)
		if s.ModuleAt(pc) == nil {
			continue // QEMU's own code cannot be interrupted
		}
		program.Interrupt(sigprof, addressOf(s, "sampled"))
		got, want := captured(s), append([]uint64{pc}, program.Returns()...)
		if !shadow.IsPartOf(got, want) {
			t.Fatalf("at %#x in %s it captured %x, want %x", pc-s.ModuleAt(pc).Bias, s.ModuleAt(pc).Path, got, want)
		}
		// The walk may stop short of the process's entry.
		if len(got) >= len(want)-1 {
			whole++
		}
	}
	return places, whole
}

func addressOf(s *snapshot.Snapshot, name string) uint64 {
	program := s.Modules[slices.IndexFunc(s.Modules, func(m *module.Module) bool { return m.Main })]
	return program.Bias + program.Image().Symbols().Named(name)[0].Address
}

// captured returns what the handler saw above itself, without trampolines.
func captured(s *snapshot.Snapshot) []uint64 {
	var pcs []uint64
	for at := addressOf(s, "captured"); ; at += uint64(s.Arch.PointerSize) {
		pc, _ := s.Pointer(at)
		if pc == 0 {
			return pcs[min(1, len(pcs)):]
		}
		if !shadow.IsTrampoline(s, pc) {
			pcs = append(pcs, pc)
		}
	}
}
