package code

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/oracle"
	"github.com/backtrail/backtrail/internal/testbed/shadow"
	"github.com/backtrail/backtrail/internal/unwind"
)

// TestWalkFromEveryInstruction stands for the thread that was not the one to crash: it may be
// in a stub, the loader, a signal trampoline, an epilogue, or assembly whose table is wrong.
func TestWalkFromEveryInstruction(t *testing.T) {
	const bare = "-Os -s -static -fno-asynchronous-unwind-tables"
	for _, c := range []struct {
		testbed.Toolchain
		flags string
	}{
		{testbed.GCC, "-g -O2"},
		{testbed.Musl, "-O2"},
		{testbed.I386, "-g -O2"},
		{clang(testbed.I386), "-g -O0 -Wl,-z,now"},
		{testbed.AArch64, "-g -O0"},
		{testbed.Thumb1, "-g -O2"},
		{clang(testbed.Thumb2), "-g -O2"},
		{testbed.Thumb2, bare},
		{testbed.UClibc(t), bare},
	} {
		t.Run(c.Name+" "+c.flags, func(t *testing.T) {
			t.Parallel()
			program := shadow.Start(t, c.Toolchain, c.Build(t, "testdata/tour.c", strings.Fields(c.flags)...))
			var known *snapshot.Snapshot
			var walker *unwind.Walker
			type place struct{ pc, caller uint64 }
			seen, partial := map[place]bool{}, 0
			for pc := range program.Steps() {
				here := place{pc: pc}
				if n := len(program.Calls); n > 0 {
					here.caller = program.Calls[n-1].Return
				}
				if seen[here] {
					continue
				}
				if s := program.Snapshot(); s != known {
					known, walker = s, unwind.New(s)
				}
				stack := walker.Walk(known.Threads[0])
				got := callersOf(&stack)
				if len(seen) == 0 {
					// The calls so far were not watched. The crash matrix checks such a stack.
					for _, address := range slices.Backward(got) {
						program.Calls = append(program.Calls, shadow.Call{Return: address})
					}
				}
				seen[here] = true
				want := program.Returns()
				damaged := slices.ContainsFunc(stack.Frames, func(f unwind.Frame) bool { return f.Damage != nil })
				if damaged || stack.End != unwind.Complete || !isSubsequence(got, want) {
					t.Fatalf("the callers are %x, want %x; the walk is %s, damage %t:\n%s", got, want, stack.End, damaged, describe(&stack))
				}
				if len(got) < len(want) {
					partial++
				}
			}
			t.Logf("%d places, %d with a frame missing", len(seen), partial)
			if len(seen) < 4000 || partial*100 > len(seen) {
				t.Fail()
			}
		})
	}
}

func callersOf(stack *unwind.Stack) []uint64 {
	var callers []uint64
	for _, f := range stack.Frames[1:] {
		if f.FoundBy != unwind.TailCall && !f.Trampoline {
			callers = append(callers, f.PC.Address())
		}
	}
	return callers
}

func describe(stack *unwind.Stack) string {
	var out strings.Builder
	for _, f := range stack.Frames {
		if f.Module != nil {
			fmt.Fprintf(&out, "%s+%#x ", module.BaseName(f.Module.Path), f.PC.Address()-f.Module.Bias)
		}
		fmt.Fprintln(&out, f.Function(), f.FoundBy)
	}
	return out.String()
}

func isSubsequence(part, whole []uint64) bool {
	for _, address := range whole {
		if len(part) > 0 && part[0] == address {
			part = part[1:]
		}
	}
	return len(part) == 0
}

// TestNewThread checks the instruction at which parent and child both come back from the kernel.
func TestNewThread(t *testing.T) {
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.I386, testbed.ARMv5, testbed.Thumb2, testbed.AArch64} {
		image := oracle.Load(t, testbed.Read(t, oracle.Library(t, tc, "libc.so.6")))
		for name, want := range map[string]bool{"clone": true, "syscall": false, "vfork": false} {
			function := image.Symbols().Named(name)[0]
			in, ok := image.Arch.Decode(image.Bytes(function.Address), function.Address, function.Thumb)
			for ok && in.Flow != cpu.Syscall && (in.Flow != cpu.Calls || want) {
				in, ok = image.Arch.Decode(image.Bytes(in.End()), in.End(), function.Thumb)
			}
			if starts, parentToo := image.StartsThread(in.End(), function.Thumb); !ok || starts != want || want && !parentToo {
				t.Errorf("%s, in %s: it starts a thread: %t; the parent passes too: %t", tc.Name, name, starts, parentToo)
			}
		}
	}
}
