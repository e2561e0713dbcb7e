package windows

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

const crashes = "testdata/crashes.c"

type crash struct {
	name, signal, kind, access, summary string
	// inner are the frames below the function of the crash's name.
	inner []string
}

const accessViolation, fastFail = "EXCEPTION_ACCESS_VIOLATION", "STATUS_STACK_BUFFER_OVERRUN"

var matrix = []crash{
	{"null_write", accessViolation, "null-dereference", "write", "wrote through a null pointer", []string{"put"}},
	{"null_read", accessViolation, "null-dereference", "read", "read through a null pointer", nil},
	{"write_constant", accessViolation, "bad-access", "write", "read-only", nil},
	{"null_call", accessViolation, "bad-jump", "execute", "null function pointer", nil},
	{"divide", "EXCEPTION_INT_DIVIDE_BY_ZERO", "arithmetic", "", "by zero", nil},
	{"illegal", "EXCEPTION_ILLEGAL_INSTRUCTION", "illegal-instruction", "", "instruction", nil},
	{"breakpoint", "EXCEPTION_BREAKPOINT", "breakpoint", "", "breakpoint", nil},
	{"cookie", fastFail, "stack-smash", "", "/GS", nil},
	{"heap", "STATUS_HEAP_CORRUPTION", "heap-corruption", "", "heap", nil},
	{"overflow", "EXCEPTION_STACK_OVERFLOW", "stack-overflow", "", "ran out of stack", nil},
	{"in_library", accessViolation, "null-dereference", "read", "null pointer", nil},
	{"callback", accessViolation, "null-dereference", "read", "null pointer", []string{"compare"}},
	{"variable_frame", accessViolation, "null-dereference", "read", "null pointer", []string{"null_read"}},
	{"aligned_frame", accessViolation, "null-dereference", "read", "null pointer", []string{"null_read"}},
	{"large_frame", accessViolation, "null-dereference", "read", "null pointer", []string{"null_read"}},
	{"aborts", fastFail, "abort", "", "called abort", []string{"fail_fast"}},
	{"asserts", fastFail, "assertion", "", "assertion: zero == 42", []string{"fail_fast"}},
	{"thread", accessViolation, "null-dereference", "read", "null pointer", []string{"null_read", "worker"}},
}

func TestMatrix(t *testing.T) {
	for _, toolchain := range testbed.WindowsToolchains {
		for _, level := range []string{"-O0", "-O2"} {
			t.Run(toolchain.Name+level, func(t *testing.T) {
				t.Parallel()
				program := toolchain.Build(t, crashes, level)
				for _, c := range matrix {
					t.Run(c.name, func(t *testing.T) {
						c.checkDump(t, toolchain, program, toolchain.Dump(t, testbed.SmallDump, program, c.name))
					})
				}
			})
		}
	}
}

func TestStaleFramesInMissingLibrary(t *testing.T) {
	for _, toolchain := range []testbed.WindowsToolchain{testbed.ClangX86, testbed.ClangX64} {
		program := toolchain.Build(t, "testdata/stale.c", "-O0")
		for _, args := range [][]string{nil, {"exit"}} {
			dump := toolchain.Dump(t, testbed.SmallDump, program, args...)
			r := reports.OfDump(t, dump, "-e", program)
			checkComplete(t, r)
			checkNothingFalse(t, r, reports.OfDump(t, dump, append([]string{"-e", program}, withSystem...)...))
		}
	}
}

func (c crash) checkDump(t *testing.T, toolchain testbed.WindowsToolchain, program, dump string) {
	whole := reports.OfDump(t, dump, append([]string{"-e", program}, withSystem...)...)
	t.Run("with-system", func(t *testing.T) {
		c.checkCause(t, whole)
		c.checkStack(t, whole)
		checkComplete(t, whole)
	})
	t.Run("program-alone", func(t *testing.T) {
		r := reports.OfDump(t, dump, "-e", program)
		c.checkCause(t, r)
		c.checkStack(t, r)
		checkComplete(t, r)
		checkNothingFalse(t, r, whole)
	})
	if toolchain.PDB {
		t.Run("pdb-alone", func(t *testing.T) {
			r := reports.OfDump(t, dump, "-e", pdbOf(program))
			c.checkStack(t, r)
			checkNothingFalse(t, r, whole)
		})
	}
}

func (c crash) checkCause(t *testing.T, r *report.Report) {
	t.Helper()
	if got := r.Crash; got.Signal != c.signal || got.Kind != c.kind || got.Access != c.access || !strings.Contains(got.Summary, c.summary) {
		t.Errorf("the cause is not %v:\n%s", c, describe(r))
	}
}

func (c crash) checkStack(t *testing.T, r *report.Report) {
	t.Helper()
	switch outer := []string{c.name, "dispatch", "choose", "main"}; c.name {
	case "thread":
		checkLines(t, r, crashes, c.inner...)
	case "overflow":
		// The innermost call stops wherever it first touches the stack.
		got, want := slices.Compact(reports.LinesIn(r, crashes)[1:]), marked(t, crashes, append([]string{"recurse"}, outer...)...)
		if !slices.Equal(got, want) || !slices.ContainsFunc(r.Threads[0].Frames, func(f report.Frame) bool { return f.Cycle != nil }) {
			t.Errorf("the stack is %v, want %v with a cycle\n%s", got, want, describe(r))
		}
	default:
		checkLines(t, r, crashes, slices.Concat(c.inner, outer)...)
	}
}

func checkComplete(t *testing.T, r *report.Report) {
	t.Helper()
	if r.Threads[0].End != "complete" {
		t.Errorf("the walk did not reach the root:\n%s", describe(r))
	}
}

// checkNothingFalse fails if a report made with fewer files has a frame that the whole one lacks.
func checkNothingFalse(t *testing.T, r, whole *report.Report) {
	t.Helper()
	rest := whole.Threads[0].Frames
	for _, frame := range r.Threads[0].Frames {
		i := slices.IndexFunc(rest, func(f report.Frame) bool { return reflect.DeepEqual(f.PC, frame.PC) })
		if rest = rest[i+1:]; i < 0 {
			t.Errorf("the frame at %v is false:\n%s\nthe truth is\n%s", frame.Offset, describe(r), describe(whole))
			return
		}
	}
}
