package crash

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

func checkCause(t *testing.T, r *report.Report, kind, phrase string) {
	t.Helper()
	if r.Crash == nil || r.Crash.Kind != kind || !strings.Contains(r.Crash.Summary, phrase) {
		t.Errorf("want kind %s and %q:\n%s", kind, phrase, describe(r))
	}
}

func TestUncaughtExceptions(t *testing.T) {
	const (
		source = "testdata/exceptions.cpp"
		add    = "shop::Cart::add(std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> > const&, int)"
		thrown = "shop::OutOf<int>"
	)
	for _, toolchain := range []testbed.Toolchain{testbed.GCC, testbed.Clang, testbed.I386, testbed.Thumb2, testbed.AArch64, testbed.RISCV, testbed.MIPS} {
		t.Run(toolchain.Name, func(t *testing.T) {
			t.Parallel()
			program := toolchain.Build(t, source, "-g", "-O1", "-pthread")
			eachSource(t, toolchain, []string{program, "throw"}, func(t *testing.T, r *report.Report) {
				checkCause(t, r, "uncaught-exception", thrown)
				checkWhole(t, r)
				checkLines(t, r, source, add+"@add", "buy(shop::Cart*, int)@buy", "main")
			})
			checkCause(t, fromCore(t, toolchain, program, "rethrow"), "uncaught-exception", thrown)
			checkCause(t, fromCore(t, toolchain, program, "abort"), "abort", "abort")
		})
	}
	t.Run("stripped", func(t *testing.T) {
		program := testbed.GCC.Build(t, source, "-O1", "-pthread", "-static", "-s")
		checkCause(t, fromCore(t, testbed.GCC, program, "throw"), "uncaught-exception", thrown)
	})
}

func TestStrippedProgramStillHasItsCause(t *testing.T) {
	program := testbed.GCC.Build(t, crashes, "-O2", "-pthread", "-static", "-s")
	checkCause(t, fromCore(t, testbed.GCC, program, "asserts"), "assertion", "zero > large")
	checkCause(t, fromCore(t, testbed.GCC, program, "frees_twice"), "heap-corruption", "double free")
}

func TestSharedCallGivesNoWrongAssertion(t *testing.T) {
	program := testbed.Musl.Build(t, "testdata/asserts.c", "-Os")
	for argument, other := range map[string]string{"a": "'b'", "b": "'a'"} {
		if r := fromCore(t, testbed.Musl, program, argument); r.Crash.Kind != "assertion" || strings.Contains(r.Crash.Summary, other) {
			t.Errorf("want the assertion about %s, or no text:\n%s", argument, describe(r))
		}
	}
}

func TestRust(t *testing.T) {
	const source = "testdata/panics.rs"
	testbed.Need(t, "rustc")
	program := filepath.Join(t.TempDir(), "panics")
	testbed.Output(t, "rustc", "-g", "-Copt-level=1", "-Cpanic=abort", "-o", program, source)
	eachSource(t, testbed.GCC, []string{program, "write"}, func(t *testing.T, r *report.Report) {
		checkCause(t, r, "null-dereference", "wrote")
		checkWhole(t, r)
		checkLines(t, r, source, "panics::ledger::Book::post@post", "panics::main@write")
	})
	eachSource(t, testbed.GCC, []string{program, "panic"}, func(t *testing.T, r *report.Report) {
		checkCause(t, r, "abort", "panicked")
		checkLines(t, r, source, "panics::main@panic")
	})
	// Rust's own handler takes this fault, and aborts.
	eachSource(t, testbed.GCC, []string{program, "overflow"}, func(t *testing.T, r *report.Report) {
		checkCause(t, r, "stack-overflow", "ran out of stack")
		checkWhole(t, r)
	})
}

func TestGo(t *testing.T) {
	testbed.Need(t, "gcc")
	for _, build := range []struct {
		folder, cgo, ldflags string
		frames               []string
	}{
		{"gopher", "0", "", []string{"main.store@store", "main.main@main"}},
		{"gopher", "0", "-s -w", []string{"main.store@store", "main.main@main"}},
		{"cgopher", "1", "", []string{"main.call@call", "main.main@main"}},
	} {
		t.Run(build.folder+" "+build.ldflags, func(t *testing.T) {
			source, program := filepath.Join("testdata", build.folder, "main.go"), filepath.Join(t.TempDir(), build.folder)
			testbed.Command{Args: []string{"go", "build", "-ldflags", build.ldflags, "-o", program, source}, Env: []string{"CGO_ENABLED=" + build.cgo}}.Output(t)
			r := fromRun(t, testbed.GCC, "env", "GOTRACEBACK=crash", program)
			// Go passes the crash from thread to thread, so any of them may be the one that dies.
			want := marked(t, source, build.frames...)
			for i := range r.Threads {
				got := reports.LinesIn(&report.Report{Threads: r.Threads[i:]}, source)
				if len(got) >= len(want) && slices.Equal(got[len(got)-len(want):], want) {
					checkWhole(t, r)
					return
				}
			}
			t.Errorf("no thread has %v:\n%s", want, describe(r))
		})
	}
}
