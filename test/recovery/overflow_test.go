// Package recovery smashes stacks, and checks what is recovered.
package recovery

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/internal/testbed/smash"
	"github.com/backtrail/backtrail/report"
)

func read(t *testing.T, toolchain testbed.Toolchain, core string, flags ...string) (*report.Report, string) {
	t.Helper()
	flags = slices.Concat(flags, toolchain.SysrootFlags())
	return reports.OfDump(t, core, flags...), testbed.Backtrail(t, append([]string{"core", core}, flags...)...).Output(t)
}

// ownFrames lists the frames that are among some functions.
func ownFrames(r *report.Report, functions []string) []string {
	var names []string
	for _, frame := range r.Threads[0].Frames {
		if slices.Contains(functions, frame.Function) {
			names = append(names, frame.Function)
		}
	}
	return names
}

var toolchains = []testbed.Toolchain{testbed.GCC, testbed.Clang, testbed.Musl, testbed.I386, testbed.ARMv5, testbed.Thumb2, testbed.AArch64, testbed.RISCV, testbed.MIPS}

func TestStrcpyOverflow(t *testing.T) {
	truth := []string{"parse_header", "parse_request", "serve", "accept_client", "main"}
	for _, toolchain := range toolchains {
		for _, flags := range []string{"-O0 -fno-stack-protector", "-O2 -fno-stack-protector", "-O0 -fstack-protector-strong", "-O2 -fstack-protector-strong"} {
			t.Run(toolchain.Name+" "+flags, func(t *testing.T) {
				t.Parallel()
				program := toolchain.Build(t, testbed.Root("examples", "overflow.c"), strings.Fields("-g -U_FORTIFY_SOURCE "+flags)...)
				r, text := read(t, toolchain, toolchain.Core(t, program), "--anatomy")
				if o := r.Crash.Overflow; r.Crash.Kind != "stack-smash" || o == nil || o.Function != "parse_header" || o.Variable != "name" || o.Size != 16 {
					t.Fatalf("want the overflow of name in parse_header:\n%s", text)
				}
				// On AArch64 the overflow spares its own function's return address, so that one has returned.
				got := ownFrames(r, truth)
				if !slices.Equal(got, truth) && (toolchain.Arch != "arm64" || !slices.Equal(got, truth[1:])) || r.Threads[0].End != "complete" {
					t.Errorf("the stack is %v:\n%s", got, text)
				}
				marksReturn := slices.ContainsFunc(r.Threads[0].Frames, func(f report.Frame) bool {
					return slices.ContainsFunc(f.Slots, func(s report.Slot) bool { return s.Role == "return-address" && s.Overwritten })
				})
				if !marksReturn {
					t.Errorf("no return address is marked as overwritten:\n%s", text)
				}
			})
		}
	}
}

// At -Os, ARM functions push registers that they never pop, and leaves keep no return address.
func TestOverflowInAHandler(t *testing.T) {
	for _, c := range []struct {
		toolchain             testbed.Toolchain
		handler, owner, stack string
	}{
		{testbed.Thumb2, "copies", "copies", "copies dispatch serve main"},
		{testbed.ARMv5, "leaf", "", "dispatch serve main"},
		{testbed.Thumb1, "leaf", "", "dispatch serve main"},
		{testbed.AArch64, "copies", "copies", "dispatch serve main"},
	} {
		t.Run(c.toolchain.Name, func(t *testing.T) {
			t.Parallel()
			program := c.toolchain.Build(t, "testdata/handlers.c", "-g", "-Os", "-fno-stack-protector")
			r, text := read(t, c.toolchain, c.toolchain.Core(t, program, c.handler))
			got := strings.Join(ownFrames(r, []string{"leaf", "copies", "dispatch", "serve", "main"}), " ")
			if o := r.Crash.Overflow; o == nil || o.Function != c.owner || got != c.stack {
				t.Errorf("want an overflow in %q, and the stack %s:\n%s", c.owner, c.stack, text)
			}
		})
	}
}

// Start-up code lies just before a small program's own, and jumps near it.
func TestZerosAreNoCleanEnd(t *testing.T) {
	truth := []string{"clears", "dispatch", "serve", "main"}
	for _, protector := range []string{"-fstack-protector-strong", "-fno-stack-protector"} {
		program := testbed.I386Static.Build(t, "testdata/handlers.c", "-g", "-O2", protector)
		if r, text := read(t, testbed.I386Static, testbed.I386Static.Core(t, program, "zeros")); !slices.Equal(ownFrames(r, truth), truth) {
			t.Errorf("with %s, want %v:\n%s", protector, truth, text)
		}
	}
}

func TestOverflowWithoutDebugInfo(t *testing.T) {
	truth := []string{"parse_header", "parse_request", "serve", "accept_client", "main"}
	program := testbed.GCC.Build(t, testbed.Root("examples", "overflow.c"), "-O2", "-fno-asynchronous-unwind-tables")
	result := testbed.Backtrail(t, "run", "--json", "--", program).Run(t)
	r := reports.Parse(t, result.Stderr)
	if o := r.Crash.Overflow; o == nil || o.Function != "parse_header" || o.Variable != "" || !slices.Equal(ownFrames(r, truth), truth) {
		t.Errorf("want the function, no variable, and every caller:\n%s", result.Stderr)
	}
}

func TestOnlyCallerIsInferred(t *testing.T) {
	program := testbed.GCC.Build(t, testbed.Root("test", "frames", "testdata", "overflow.c"), "-g", "-w")
	r, text := read(t, testbed.GCC, testbed.GCC.Core(t, program))
	if frames := r.Threads[0].Frames; len(frames) < 2 || frames[1].Function != "main" || frames[1].FoundBy != "inferred" || frames[1].Line != 15 {
		t.Errorf("want main, whose own return address is gone too:\n%s", text)
	}
}

func TestOverflowThatSparesTheReturnAddress(t *testing.T) {
	for _, c := range []struct {
		toolchain        testbed.Toolchain
		function, length string
	}{
		{testbed.GCC, "copy", "24"},        // reaches the saved frame pointer, and the caller then uses it
		{testbed.I386Static, "main", "40"}, // reaches the saved stack pointer of a frame that was realigned
	} {
		t.Run(c.toolchain.Name, func(t *testing.T) {
			program := c.toolchain.Build(t, "testdata/short.c", "-g", "-fno-stack-protector")
			r, text := read(t, c.toolchain, c.toolchain.Core(t, program, c.function, c.length))
			if o := r.Crash.Overflow; o == nil || o.Function != c.function || o.Variable != "in_"+c.function || o.Size != 16 {
				t.Errorf("want the overflow in %s:\n%s", c.function, text)
			}
		})
	}
}

// Each way of damage in subtle.c leaves a value that could pass for a right one.
func TestPlausibleDamage(t *testing.T) {
	truth := []string{"victim", "inner", "middle", "outer", "main"}
	for _, level := range []string{"-O0", "-O2"} {
		program := testbed.GCC.Build(t, "testdata/subtle.c", "-g", level, "-fno-omit-frame-pointer", "-pthread")
		for _, how := range []string{"zeros", "other-call", "frame-pointer", "thread"} {
			t.Run(level+" "+how, func(t *testing.T) {
				r, text := read(t, testbed.GCC, testbed.GCC.Core(t, program, how))
				want := truth
				if how == "thread" {
					want = truth[:4]
				}
				if got := ownFrames(r, append(slices.Clone(truth), "bystander")); !slices.Equal(got, want) || !strings.Contains(text, "is damaged") {
					t.Errorf("the stack is %v, want %v and word of the damage:\n%s", got, want, text)
				}
			})
		}
	}
}

func TestRecordingFillsTheGap(t *testing.T) {
	folder := t.TempDir()
	testbed.Backtrail(t, "runtime", folder).Output(t)
	truth := []string{"victim", "third", "second", "first", "main"}
	for _, toolchain := range []testbed.Toolchain{testbed.GCC, testbed.I386, testbed.Thumb2} {
		t.Run(toolchain.Name, func(t *testing.T) {
			t.Parallel()
			program := toolchain.Build(t, "testdata/recorded.c", "-g", "-O1", "-finstrument-functions", filepath.Join(folder, "backtrail.c"))
			if r, text := read(t, toolchain, toolchain.Core(t, program)); slices.Equal(ownFrames(r, truth), truth) {
				t.Fatalf("with no recording, nothing can prove the calls through pointers:\n%s", text)
			}
			args := []string{"env", "BACKTRAIL_TRACE=" + program + ".trace", program}
			if toolchain.Emulator != "" {
				args[0] = "-E"
			}
			if r, text := read(t, toolchain, toolchain.Core(t, args...)); !slices.Equal(ownFrames(r, truth), truth) || strings.Contains(text, "cannot be explained") {
				t.Errorf("want %v with no gap:\n%s", truth, text)
			}
		})
	}
}

func TestRandomDamageInPython(t *testing.T) {
	score := smash.PythonCore(t, testbed.GCC, testbed.Python).Measure(t, 150)
	if score.Survivors < 1000 || score.RecoveredPercent() < 97 || score.FalsePercent() > 1 {
		t.Errorf("%v", score)
	}
}
