package runtime_test

import (
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/recovery"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/shadow"
)

// TestCaptureAtEveryInstruction includes lazy binding on AArch64 and memmove on i386, whose tables are wrong.
func TestCaptureAtEveryInstruction(t *testing.T) {
	t.Parallel()
	const sigprof = 27
	for _, tc := range []testbed.Toolchain{testbed.I386, testbed.AArch64, testbed.UClibc(t)} {
		t.Run(tc.Name, func(t *testing.T) {
			t.Parallel()
			program := shadow.Start(t, tc, build(t, tc, "profiler.c", "-O2", "-DPROFILED", testbed.Root("test", "code", "testdata", "tour.c")))
			places, whole := 0, 0
			for s := range program.Places() {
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
			t.Logf("%d places, %d whole", places, whole)
			if places < 4000 || whole < places*9/10 {
				t.Fail()
			}
		})
	}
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
