package step

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/step"
	"github.com/backtrail/backtrail/internal/testbed"
)

// outline lists the calls that were followed, as "depth name(arguments) = result". It leaves out addresses and absent values.
func outline(walk step.Walk) (calls []string) {
	for _, c := range walk.Calls {
		var arguments []string
		for _, argument := range c.Arguments {
			if !strings.ContainsAny(argument.Value, "x<") {
				arguments = append(arguments, argument.Value)
			}
		}
		calls = append(calls, fmt.Sprintf("%d %s(%s) = %s", c.Depth, c.Name, strings.Join(arguments, ", "), c.Result))
	}
	return calls
}

func expectOutline(t *testing.T, walk step.Walk, want ...string) {
	t.Helper()
	if got := outline(walk); !slices.Equal(got, want) || walk.End != step.Returned {
		t.Errorf("it ended %q after the calls\n%q, want\n%q", walk.End, got, want)
	}
}

func TestIntoRecursion(t *testing.T) {
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.Clang, testbed.I386} {
		t.Run(tc.Name, func(t *testing.T) {
			walk, result := follow(t, "factorial", "--into", tc.Build(t, calls, "-g", "-O0"), "factorial")
			expectOutline(t, walk, "1 factorial(4) = 24", "2 factorial(3) = 6", "3 factorial(2) = 2", "4 factorial(1) = 1")
			expectInOrder(t, walk, "n, which is 4", "n, which is 3", "n, which is 2", "n, which is 1",
				"returns to factorial(n=2): pops the return address; the result, 1,", "returns to factorial(n=3)", "returns to factorial(n=4)", "returns to run")
			var depths []int
			var deepest []string
			for _, s := range walk.Steps {
				depths = append(depths, s.Slots[len(s.Slots)-1].Depth)
				if s.Line == testbed.Line(t, calls, "bottom") {
					deepest = slices.DeleteFunc(frameOf(s), func(slot string) bool { return !strings.Contains(slot, "argument") })
				}
			}
			if depths = slices.Compact(depths); !slices.Equal(depths, []int{0, 1, 2, 3, 4, 3, 2, 1, 0}) {
				t.Errorf("the stack's depths are %v", depths)
			}
			if len(deepest) != 4 || !strings.HasSuffix(deepest[0], "n 4") || !strings.HasSuffix(deepest[3], "n 1") || result.Stdout != "24\n" {
				t.Errorf("the deepest stack has %q, and the program gave %+v", deepest, result)
			}
		})
	}
}

// TestIntoAgreesWithGDB compares the instructions that run with those of gdb's stepi.
func TestIntoAgreesWithGDB(t *testing.T) {
	testbed.Need(t, "gdb")
	program := testbed.GCC.Build(t, calls, "-g", "-O1", "-no-pie")
	walk, _ := follow(t, "factorial", "--into", program, "factorial")
	args := []string{"gdb", "-batch", "-nx", "-ex", "tbreak *factorial", "-ex", "run factorial"}
	var got, want []string
	for _, s := range walk.Steps[walk.Calls[0].First : *walk.Calls[0].Last+1] {
		args, got = append(args, "-ex", "stepi", "-ex", `printf "pc %#lx\n", $pc`), append(got, s.Registers["rip"].String())
	}
	for line := range strings.Lines(testbed.Output(t, append(args, program)...)) {
		if pc, ok := strings.CutPrefix(line, "pc "); ok {
			want = append(want, strings.TrimSpace(pc))
		}
	}
	if len(walk.Calls) != 4 || !slices.Equal(got, want) {
		t.Errorf("in %d calls, got\n%q, want\n%q", len(walk.Calls), got, want)
	}
}

func TestIntoFollowsOnlyOwnCode(t *testing.T) {
	program := testbed.GCC.Build(t, "testdata/orders.cpp", "-g", "-O0", "-std=c++17", "-pthread")
	walk, _ := follow(t, "Ledger::record", "--into", program)
	expectOutline(t, walk, "1 shop::inventory::Ledger::record(6) = 42", "2 shop::inventory::Flat::price(6) = 42")
	expectInOrder(t, walk, "calls std::map::operator[], which is stepped over", "calls std::vector::push_back, which", "loads this->each (7)", "stores 42 in this->total")

	walk, _ = follow(t, "Ledger::record", "--full", program)
	expectInOrder(t, walk, "calls std::vector<int, std::allocator<int> >::push_back(int const&), which", "calls shop::inventory::Flat::price(int) const through a pointer")
	if walk.Name != walk.Function || !strings.Contains(walk.Name, "std::char_traits") {
		t.Errorf("--full gave the name %q", walk.Name)
	}
}

func TestIntoLibrariesAndTailCalls(t *testing.T) {
	dir := t.TempDir()
	library := testbed.GCC.Build(t, testbed.Write(t, filepath.Join(dir, "own.c"), "int own(int n) { return n + 1; }"), "-g", "-shared", "-fPIC")
	source := testbed.Write(t, filepath.Join(dir, "main.c"), `
		#include <stdio.h>
		int own(int);
		__attribute__((noipa)) int say(const char *text) { return printf(text, 1); }
		__attribute__((noipa)) int outer(int n) { return own(n) * say("hi %d\n"); }
		int main(void) { return outer(2) != 15; }`)
	walk, result := follow(t, "outer", "--into", testbed.GCC.Build(t, source, "-g", "-O2", "-Wl,--no-as-needed,-z,lazy", library))
	expectOutline(t, walk, "1 outer(2) = 15", "2 own(2) = 3", "2 say() = 5")
	expectInOrder(t, walk, "call own@plt: calls own:", "jumps to printf@plt: a tail call, which is stepped over, and returns to outer(n=2); the result, 5, is in eax")
	if result != (testbed.Result{Stdout: "hi 1\n"}) {
		t.Errorf("the program gave %+v", result)
	}
}

func TestIntoStopsAtItsDepth(t *testing.T) {
	source := testbed.Write(t, filepath.Join(t.TempDir(), "deep.c"), "int down(int n) { return n ? down(n - 1) + 1 : 0; }\nint main(void) { return down(5000) != 5000; }\n")
	program := testbed.GCC.Build(t, source, "-g", "-O0")
	walk, _ := follow(t, "down", "--into", program)
	deepest := expectInOrder(t, walk, "stepped over at this depth of 32 calls; it returns 4968 in eax")
	if calls := outline(walk); len(calls) != step.MaxDepth || calls[0] != "1 down(5000) = 5000" || len(frameOf(deepest)) != 3*step.MaxDepth {
		t.Errorf("the calls are %q, and the deepest stack is %q", calls, frameOf(deepest))
	}
}

func TestIntoACrash(t *testing.T) {
	walk, _ := follow(t, "main", "--into", testbed.GCC.Build(t, calls, "-g", "-O0"), "crash")
	last := expectInOrder(t, walk, "calls run:", "calls crash:", "the program crashes here")
	if walk.End != step.Crashed || last.Depth != 3 || last.Line != testbed.Line(t, calls, "crash") || walk.Calls[2].Last != nil {
		t.Errorf("it ended %q at depth %d, on line %d", walk.End, last.Depth, last.Line)
	}
}

func TestExceptions(t *testing.T) {
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.Clang} {
		program := tc.Build(t, "testdata/throws.cpp", "-g", "-O0")
		walk, result := follow(t, "careful", "--into", program)
		expectOutline(t, walk, "1 careful(40) = 41", "2 risky(40) = ", "3 Guard::~Guard() = ")
		expectInOrder(t, walk, "calls __cxa_throw@plt, which does not return: an exception lands in risky(n=40)", "stores 1 in cleaned",
			"calls _Unwind_Resume@plt, which does not return: an exception lands in careful(n=40)", "stores 40 in thrown", "the result, 41,")
		if walk.Calls[0].Unwound || !walk.Calls[1].Unwound || result.Status != 0 {
			t.Errorf("the calls are %+v, and the program gave %+v", walk.Calls, result)
		}

		// The second call of risky returns, and must not pass for the end of the first.
		walk, result = follow(t, "risky", program)
		last := expectInOrder(t, walk, "an exception leaves risky")
		if walk.End != step.Exited || last.PC != walk.Steps[len(walk.Steps)-1].PC || result.Status != 0 {
			t.Errorf("it ended %q, and the program gave %+v", walk.End, result)
		}
	}
}
