package code

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/recovery"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/oracle"
	"github.com/backtrail/backtrail/internal/testbed/shadow"
	"github.com/backtrail/backtrail/internal/unwind"
)

// TestWalkFromEveryInstruction stands for the thread that was not the one to crash: it may be
// in a stub, the loader, a signal trampoline, an epilogue, or assembly whose table is wrong.
func TestWalkFromEveryInstruction(t *testing.T) {
	const bare, short = "-Os -s -static -fno-asynchronous-unwind-tables", "-O2 -s -DSHORT"
	for _, c := range []struct {
		testbed.Toolchain
		flags string
		// alone asks for a second walk, without the libraries. It may miss frames.
		alone bool
	}{
		{testbed.GCC, "-g -O2", true},
		{testbed.Musl, "-O2", false},
		{testbed.I386, "-g -O2", true},
		{clang(testbed.I386), "-O2 -s -Wl,-z,now -fno-asynchronous-unwind-tables", false},
		{testbed.AArch64, "-O0 -s", true},
		{testbed.Thumb1, "-g -O2", true},
		{testbed.Thumb1, "-Os -s -Wl,-z,now", false},
		{clang(testbed.Thumb2), "-g -O2", false},
		{testbed.Thumb2, bare, false},
		{testbed.UClibc(t), bare, false},
		{testbed.RISCV, "-g -O2", true},
		{testbed.RISCV, bare + " -msave-restore", false},
		{testbed.RV32, "-g -O2", false},
		{testbed.RV32, bare, false},
		{testbed.MIPS, "-g -O2", true},
		{testbed.MIPSLE, bare, false},
		// In these, free and exit leave whole frames of functions that have returned.
		{testbed.Clang, short, true},
		{clang(testbed.RISCV), short, true},
		{clang(testbed.MIPS), short, true},
	} {
		t.Run(c.Name+" "+c.flags, func(t *testing.T) {
			t.Parallel()
			source, fewestPlaces := "testdata/tour.c", 4000
			if c.Arch == testbed.RV32.Arch {
				source, fewestPlaces = "testdata/bare.c", 300
			} else if c.flags == short {
				fewestPlaces = 1000
			}
			program := shadow.Start(t, c.Toolchain, c.Build(t, source, strings.Fields(c.flags)...))
			var known, withoutLibraries *snapshot.Snapshot
			var walker *recovery.Walker
			places, partial := 0, 0
			for s := range program.Places() {
				if s != known {
					known, withoutLibraries, walker = s, shadow.WithoutLibraries(s), recovery.NewWalker(s)
				}
				stack := walker.Walk(s.Threads[0])
				if places++; places == 1 {
					// The calls so far were not watched. The crash matrix checks such a stack.
					program.Assume(shadow.CallersOf(s, &stack))
				}
				if checkNothingFalse(t, s, &stack, program.Returns()); stack.End != unwind.Complete || len(shadow.CallersOf(s, &stack)) < len(program.Returns()) {
					partial++
				}
				if c.alone {
					// A walker remembers what each import was bound to, which this walk depends on.
					checkNothingFalse(t, s, new(recovery.NewWalker(withoutLibraries).Walk(s.Threads[0])), program.Returns())
				}
			}
			t.Logf("%d places, %d with a frame missing", places, partial)
			if places < fewestPlaces || partial*200 > places {
				t.Fail()
			}
		})
	}
}

func checkNothingFalse(t *testing.T, s *snapshot.Snapshot, stack *unwind.Stack, want []uint64) {
	t.Helper()
	got := shadow.CallersOf(s, stack)
	damaged := stack.End == unwind.Damaged || slices.ContainsFunc(stack.Frames, func(f unwind.Frame) bool { return f.Damage != nil })
	if damaged || !shadow.IsPartOf(got, want) {
		t.Fatalf("the callers are %x, want %x; damaged: %t\n%s", got, want, damaged, describe(stack))
	}
}

func describe(stack *unwind.Stack) string {
	var out strings.Builder
	for _, f := range stack.Frames {
		if f.Module != nil {
			fmt.Fprintf(&out, "%s+%#x ", names.Base(f.Module.Path), f.PC.Address()-f.Module.Bias)
		}
		fmt.Fprintln(&out, f.Function(), f.FoundBy)
	}
	return out.String()
}

// TestNewThread checks the instruction at which parent and child both come back from the kernel.
func TestNewThread(t *testing.T) {
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.I386, testbed.ARMv5, testbed.Thumb2, testbed.AArch64, testbed.RISCV, testbed.MIPS} {
		image := oracle.Load(t, testbed.Read(t, oracle.Library(t, tc, "libc.so.6")))
		for name, want := range map[string]bool{"clone": true, "syscall": false, "vfork": false} {
			function := image.Symbols().Named(name)[0]
			in, ok := image.Arch.Decode(image.Bytes(function.Address), function.Place())
			for ok && in.Flow != cpu.Syscall && (in.Flow != cpu.Calls || want) {
				in, ok = image.Arch.Decode(image.Bytes(in.End()), function.Place().At(in.End()))
			}
			if starts, parentToo := image.Code().StartsThread(function.Place().At(in.End())); !ok || starts != want || want && !parentToo {
				t.Errorf("%s, in %s: it starts a thread: %t; the parent passes too: %t", tc.Name, name, starts, parentToo)
			}
		}
	}
}
