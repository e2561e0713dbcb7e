// Package step walks through real calls, and checks what each instruction is said to do.
package step

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/step"
	"github.com/backtrail/backtrail/internal/testbed"
)

const calls = "testdata/calls.c"

var example = testbed.Root("examples", "add.c")

func TestScripts(t *testing.T) { testbed.Scripts(t) }

// follow runs step, with the flags and the program in args.
func follow(t *testing.T, function string, args ...string) (step.Walk, testbed.Result) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "steps.json")
	result := testbed.Backtrail(t, append([]string{"step", "--json", "-o", path, "--at", function}, args...)...).Run(t)
	var walk step.Walk
	if err := json.Unmarshal(testbed.Read(t, path), &walk); err != nil {
		t.Fatalf("%v\n%s", err, result.Stderr)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the file's mode is %v, though it holds the program's memory", info.Mode())
	}
	return walk, result
}

// expectInOrder finds steps whose "instruction: explanation" holds each text, one after another.
func expectInOrder(t *testing.T, walk step.Walk, texts ...string) (last step.Step) {
	t.Helper()
	var all []string
	for _, s := range walk.Steps {
		all = append(all, s.Instruction+": "+s.Explanation)
	}
	next := 0
	for _, text := range texts {
		i := slices.IndexFunc(all[next:], func(line string) bool { return strings.Contains(line, text) })
		if i < 0 {
			t.Fatalf("no step after the first %d has %q:\n%s", next, text, strings.Join(all, "\n"))
		}
		next += i + 1
	}
	return walk.Steps[next-1]
}

func frameOf(s step.Step) (slots []string) {
	for _, slot := range s.Slots {
		if slot.Callee && slot.Role != "unknown" {
			value := slot.Value
			if strings.HasPrefix(value, "0x") {
				value = ""
			}
			slots = append(slots, strings.Join(strings.Fields(fmt.Sprint(slot.Offset, " ", slot.Role, " ", slot.Name, " ", value)), " "))
		}
	}
	return slots
}

func TestAdd(t *testing.T) {
	for _, c := range []struct {
		testbed.Toolchain
		result       string
		setUp, frame []string
	}{
		{
			testbed.I386, "eax",
			[]string{"push 0x14: pushes the argument y, which is 20", "push 0xa: pushes the argument x, which is 10"},
			[]string{"ebp+12 argument y 20", "ebp+8 argument x 10", "ebp+4 return-address", "ebp+0 saved-register ebp", "ebp-4 local z 30"},
		},
		{
			testbed.GCC, "rax",
			[]string{"mov esi, 0x14: puts the argument y, which is 20, in esi", "mov edi, 0xa: puts the argument x, which is 10, in edi"},
			[]string{"rbp+8 return-address", "rbp+0 saved-register rbp", "rbp-4 local z 30", "rbp-20 argument x 10", "rbp-24 argument y 20"},
		},
		{
			testbed.Clang, "rax",
			[]string{"the argument x, which is 10, in edi", "the argument y, which is 20, in esi"},
			[]string{"rbp+8 return-address", "rbp+0 saved-register rbp", "rbp-4 argument x 10", "rbp-8 argument y 20", "rbp-12 local z 30"},
		},
		{
			testbed.Musl, "rax",
			[]string{"the argument y, which is 20, in esi", "the argument x, which is 10, in edi"},
			[]string{"rbp+8 return-address", "rbp+0 saved-register rbp", "rbp-4 local z 30", "rbp-20 argument x 10", "rbp-24 argument y 20"},
		},
	} {
		t.Run(c.Name, func(t *testing.T) {
			walk, result := follow(t, "Add", c.Build(t, example, "-g", "-O0"))
			if result != (testbed.Result{Stdout: "30\n"}) || walk.End != step.Returned || walk.Arch != c.Arch {
				t.Errorf("it ended %q on %s with %+v", walk.End, walk.Arch, result)
			}
			stored := expectInOrder(t, walk, append(c.setUp, "call Add", "saves the caller's frame pointer", "sets up the new frame", "stores 30 in z")...)
			if got := frameOf(stored); !slices.Equal(got, c.frame) {
				t.Errorf("the frame is %q, want %q", got, c.frame)
			}
			for _, slot := range stored.Slots {
				if slot.Changed != (slot.Name == "z") {
					t.Errorf("storing z: %+v", slot)
				}
			}
			returned := expectInOrder(t, walk, "the result is now in eax", "restores the caller's frame pointer", "ret: returns to main")
			if returned.Registers[c.result] != 30 || len(returned.Changed) != 1 {
				t.Errorf("at the return %s is %v, and %v changed", c.result, returned.Registers[c.result], returned.Changed)
			}
			first, last := walk.Steps[0], expectInOrder(t, walk, "ret", "stores 30 in sum")
			if first.Function != "main" || last.Function != "main" || first.Line != last.Line || last.PC != walk.Steps[len(walk.Steps)-1].PC {
				t.Errorf("the steps run from %s:%d to %s:%d", first.Function, first.Line, last.Function, last.Line)
			}
		})
	}
}

// TestAgreesWithGDB compares the instructions that run, and the first argument register after each.
func TestAgreesWithGDB(t *testing.T) {
	testbed.Need(t, "gdb")
	program := testbed.GCC.Build(t, calls, "-g", "-O1", "-no-pie")
	walk, _ := follow(t, "factorial", program, "factorial")
	entry := slices.IndexFunc(walk.Steps, func(s step.Step) bool { return s.Function == "factorial" })
	args := []string{"gdb", "-batch", "-nx", "-ex", "tbreak *factorial", "-ex", "run factorial"}
	var got []string
	for _, s := range walk.Steps[entry:] {
		args = append(args, "-ex", "nexti", "-ex", `printf "state %#lx %#lx\n", $pc, $rdi`)
		got = append(got, fmt.Sprintf("%s %s", s.Registers["rip"], strings.Replace(s.Registers["rdi"].String(), "0x0", "0", 1)))
	}
	var want []string
	for line := range strings.Lines(testbed.Output(t, append(args, program)...)) {
		if state, ok := strings.CutPrefix(line, "state "); ok {
			want = append(want, strings.TrimSpace(state))
		}
	}
	if len(got) < 8 || !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestHardCalls(t *testing.T) {
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.I386} {
		program := tc.Build(t, calls, "-g", "-O0", "-fstack-protector-strong")
		plugin := tc.Build(t, example, "-g", "-shared", "-fPIC")
		for _, c := range []struct {
			function string
			args     []string
			// from marks the line of the first step.
			from  string
			end   step.End
			steps []string
		}{
			{"factorial", []string{"factorial"}, "", step.Returned, []string{"n, which is 4", "calls factorial, which is stepped over", "the result, 24,"}},
			{"many", []string{"many"}, "many", step.Returned, []string{"calls thrice, which is", "pushes the argument h, which is 8", "c, which is 3", "the result, 36,"}},
			{"mixed", []string{"mixed", "hello"}, "", step.Returned, []string{"a part of the argument pair", "places the canary", "rep stos", "the address of copy"}},
			{"twice", []string{"pointers"}, "pointer", step.Returned, []string{"n, which is 2", "calls twice"}},
			{"twice", []string{"choice"}, "choice", step.Returned, []string{"compares i (3) with 3", "does not jump", "the result, 6,"}},
			{"twice", []string{"forks"}, "child", step.Returned, []string{"the result, 42,"}},
			{"factorial", []string{"threads"}, "", step.Returned, []string{"n, which is", "calls factorial: pushes", "returns to"}},
			{"interrupted", []string{"interrupted"}, "", step.Returned, []string{"loads handled (10)", "the result, 10,"}},
			{"spawns", []string{"spawns"}, "", step.Returned, []string{"calls system@plt, which is stepped over", "the result, 3,"}},
			{"atoi", []string{"library", "42"}, "library", step.Returned, []string{"call atoi@plt", "goes on to the library's function", "returns to run"}},
			{"Add", []string{"plugin", plugin}, "", step.Returned, []string{"x, which is 3", "stores 7 in z"}},
			{"main", []string{"none"}, "", step.Returned, []string{"calls run, which is stepped over", "the result, 0,"}},
			{"spin", []string{"spin"}, "", step.Limit, []string{"in total", "back to line"}},
			{"crash", []string{"crash"}, "", step.Crashed, []string{"loads p (0x0)", "the program crashes here"}},
			{"leave", []string{"leave"}, "", step.Exited, []string{"calls exit@plt, which never comes back"}},
			{"jump", []string{"jump"}, "", step.Exited, []string{"calls longjmp@plt, which never comes back"}},
		} {
			t.Run(tc.Name+"/"+c.args[0], func(t *testing.T) {
				const limit = 90
				command := append([]string{program}, c.args...)
				walk, result := follow(t, c.function, append([]string{"--limit", strconv.Itoa(limit)}, command...)...)
				expectInOrder(t, walk, c.steps...)
				if walk.End != c.end || c.end == step.Limit && len(walk.Steps) != limit {
					t.Errorf("it ended %q after %d steps, want %q", walk.End, len(walk.Steps), c.end)
				}
				if c.from != "" && walk.Steps[0].Line < testbed.Line(t, calls, c.from) || c.from != "" && walk.Steps[0].Line > testbed.Line(t, calls, c.from)+1 {
					t.Errorf("the first step is on line %d, not at @%s", walk.Steps[0].Line, c.from)
				}
				alone := testbed.Command{Args: append([]string{"sh", "-c", `ulimit -c 0; "$@"; exit`, "sh"}, command...)}.Run(t)
				if result.Stdout != alone.Stdout || result.Status != alone.Status {
					t.Errorf("the program gave %+v, but by itself %+v", result, alone)
				}
				if c.end == step.Crashed && !strings.Contains(result.Stderr, "it read through a null pointer") {
					t.Errorf("the report of the crash is:\n%s", result.Stderr)
				}
			})
		}
	}
}

func TestHalfOfAVariable(t *testing.T) {
	source := testbed.Write(t, filepath.Join(t.TempDir(), "wide.c"),
		"long long wide(long long x) { return x + 1; }\nint main(void) { return wide(7) != 8; }\n")
	walk, _ := follow(t, "wide", testbed.I386.Build(t, source, "-g", "-O0"))
	expectInOrder(t, walk, "stores 7 in a part of x", "stores 0 in a part of x")
}

func TestOptimizedCode(t *testing.T) {
	walk, _ := follow(t, "factorial", testbed.GCC.Build(t, calls, "-g", "-O2"), "factorial")
	expectInOrder(t, walk, "4", "calls factorial", "the result, 24, is in eax")
}

func TestWithoutDebugInfo(t *testing.T) {
	walk, _ := follow(t, "Add", testbed.I386.Build(t, example, "-O0", "-fno-pie", "-no-pie"))
	last := expectInOrder(t, walk, "push 0x14", "push 0xa", "calls Add", "saves the caller's frame pointer", "sets up the new frame")
	if want := []string{"ebp+4 return-address", "ebp+0 saved-register ebp"}; !slices.Equal(frameOf(last), want) || strings.Contains(walk.Steps[0].Instruction, "ebp") {
		t.Errorf("it starts at %q, and the frame is %q", walk.Steps[0].Instruction, frameOf(last))
	}
}
