package smash

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/recovery"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/dump"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/unwind"
)

// Core is a core of a large real program.
type Core struct{ Path, Program, Sysroot string }

// PythonCore returns the core of a Python whose threads each stop, after varied
// work that leaves its litter on the stack, inside some part of the interpreter.
func PythonCore(t testing.TB, toolchain testbed.Toolchain, python string) Core {
	t.Helper()
	testbed.Need(t, python)
	script := testbed.Root("internal", "testbed", "smash", "testdata", "busy.py")
	return Core{toolchain.Core(t, python, "-I", "-S", "-B", script), python, toolchain.Sysroot}
}

// ForeignPythonCore is PythonCore for Debian's optimized and stripped build for another CPU.
func ForeignPythonCore(t testing.TB, toolchain testbed.Toolchain, architecture string) Core {
	t.Helper()
	python := "python3.11"
	if architecture == "riscv64" {
		python = "python3.13" // that of Debian 13
	}
	toolchain.Sysroot = testbed.Unpacked(t, architecture, python+"-minimal", "lib"+python+"-minimal", "libc6", "libgcc-s1", "zlib1g", "libexpat1")
	return PythonCore(t, toolchain, filepath.Join(toolchain.Sysroot, "usr", "bin", python))
}

// CompilerCore returns the core of GCC's C++ compiler, stopped when it has used some seconds of processor time.
func CompilerCore(t testing.TB, seconds int) Core {
	t.Helper()
	testbed.Need(t, "g++", "prlimit")
	compiler := filepath.Clean(testbed.Output(t, "sh", "-c", `printf %s "$(g++ -print-prog-name=cc1plus)"`))
	source := testbed.Write(t, filepath.Join(t.TempDir(), "slow.cpp"), `
		#include <bits/stdc++.h>
		template <int n> struct Tag { int value; auto operator<=>(const Tag &) const = default; };
		template <int n> int work() { std::map<Tag<n>, std::vector<std::regex>> m; m[{n}].emplace_back("a+"); return m.size(); }
		template <int... n> int all(std::integer_sequence<int, n...>) { return (work<n>() + ...); }
		int main() { return all(std::make_integer_sequence<int, 400>()); }`)
	limit := fmt.Sprintf("--cpu=%d:%d", seconds, seconds+5)
	args := []string{"prlimit", limit, compiler, "-quiet", "-imultiarch", "x86_64-linux-gnu", "-D_GNU_SOURCE", "-std=c++20", "-O2", source, "-o", "slow.s"}
	return Core{Path: testbed.GCC.Core(t, args...), Program: compiler}
}

// Each makes some trials, spread over the core's threads, and passes each to try.
// It fails the test if an undamaged stack is not found whole.
func (c Core) Each(t testing.TB, trials int, try func(*snapshot.Snapshot, *snapshot.Thread, *Trial)) {
	t.Helper()
	finder, err := locate.NewFinder(context.Background(), locate.Options{Files: []string{c.Program}, Sysroot: c.Sysroot})
	if err != nil {
		t.Fatal(err)
	}
	defer finder.Close()
	err = dump.With(context.Background(), c.Path, finder, func(s *snapshot.Snapshot) error {
		var stacks []unwind.Stack
		for _, thread := range s.Threads {
			stack := recovery.NewWalker(s).Walk(thread)
			if i := slices.IndexFunc(stack.Frames, isMended); i >= 0 || stack.End != unwind.Complete {
				last := stack.Frames[max(i-1, 0)]
				t.Errorf("undamaged thread %d ends as %s, and is mended after frame %d at %#x", thread.ID, stack.End, i-1, last.PC.Address())
			} else if len(Frames(&stack)) >= 6 && !slices.ContainsFunc(stack.Frames, func(f unwind.Frame) bool { return f.Cycle.Times > 0 }) {
				stacks = append(stacks, stack)
			}
		}
		rng := rand.New(rand.NewPCG(1, 2))
		for i := 0; i < trials && len(stacks) > 0; i++ {
			stack := &stacks[i%len(stacks)]
			try(s, stack.Thread, new(NewTrial(rng, Frames(stack))))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func isMended(f unwind.Frame) bool {
	return f.Damage != nil || f.FoundBy == unwind.Recovered || f.FoundBy == unwind.Inferred
}

// Measure returns our score over some trials.
func (c Core) Measure(t testing.TB, trials int) (total Score) {
	t.Helper()
	c.Each(t, trials, func(s *snapshot.Snapshot, thread *snapshot.Thread, trial *Trial) {
		total.Add(trial.Score(trial.Walk(s, thread)))
	})
	return total
}
