//go:build linux

// Package throws checks `run --throws` on real C++ and Rust programs.
package throws

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

const source = "testdata/throws.cpp"

// run returns the report of a program that must end with some status, or nil if there is none.
func run(t *testing.T, status int, args ...string) *report.Report {
	t.Helper()
	result := testbed.Backtrail(t, append([]string{"run", "--throws", "--json", "--"}, args...)...).Run(t)
	if result.Status != status || strings.Contains(result.Stderr, "backtrail:") {
		t.Fatalf("%v ended with status %d, want %d:\n%s", args, result.Status, status, result.Stderr)
	}
	if _, text, found := strings.Cut(result.Stderr, `{"version"`); found {
		line, _, _ := strings.Cut(text, "\n")
		return reports.Parse(t, `{"version"`+line)
	}
	return nil
}

// checkThrownAt checks that a stack's first frames in a source file are at the lines that are marked with some names.
func checkThrownAt(t *testing.T, r *report.Report, source string, marks ...string) {
	t.Helper()
	if r == nil {
		t.Fatal("there is no report")
	}
	var got, want []int
	for _, frame := range r.Crash.ThrownAt {
		if filepath.Base(frame.File) == filepath.Base(source) && len(got) < max(len(marks), 1) {
			got = append(got, frame.Line)
		}
	}
	for _, mark := range marks {
		want = append(want, testbed.Line(t, source, mark))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s: it was thrown at lines %v, want %v: %+v", r.Crash.Summary, got, want, r.Crash.ThrownAt)
	}
}

var rethrown = []string{"direct", "rethrow", "noexcept", "future", "deep", "after_storm", "same_address", "among_many"}

func TestExceptions(t *testing.T) {
	builds := map[string]struct {
		testbed.Toolchain
		flags []string
	}{
		"libstdc++":        {testbed.GCC, nil},
		"libstdc++ static": {testbed.GCC, []string{"-O2", "-static"}},
		"libc++":           {testbed.Clang, []string{"-O2", "-stdlib=libc++"}},
		"libc++ static":    {testbed.Clang, []string{"-stdlib=libc++", "-static"}},
		"i386":             {testbed.I386, nil},
	}
	for name, build := range builds {
		t.Run(name, func(t *testing.T) {
			program := build.Build(t, source, append(build.flags, "-g", "-pthread")...)
			for _, mode := range rethrown {
				t.Run(mode, func(t *testing.T) { checkThrownAt(t, run(t, 134, program, mode), source, "origin", "middle") })
			}
			checkThrownAt(t, run(t, 0, program, "forked"), source, "origin", "middle")
			checkThrownAt(t, run(t, 0, "sh", "-c", `"$0" future; true`, program), source, "origin", "middle")
			checkThrownAt(t, run(t, 134, program, "own_stack"), source, "origin")
			checkThrownAt(t, run(t, 134, program, "unthrown"), source, "unthrown")
			checkThrownAt(t, run(t, 134, program, "handled_then_aborts"), source)
			checkMimickedPanic(t, run(t, 101, program, "mimics_panic"))
			r := run(t, 134, program, "pushed_out")
			if checkThrownAt(t, r, source); !reports.HasWarning(r, "not on record") {
				t.Errorf("the notes are %q", r.Warnings)
			}
			if r := run(t, 0, program, "handled"); r != nil {
				t.Errorf("handled exceptions are reported: %+v", r.Crash)
			}
			if result := testbed.Backtrail(t, "run", "--throws", program, "kills_tracer").Run(t); result.Stdout != "ran on\n" {
				t.Errorf("without backtrail it gave %+v", result)
			}
		})
	}
}

func checkMimickedPanic(t *testing.T, r *report.Report) {
	t.Helper()
	if checkThrownAt(t, r, source, "mimics_panic"); r.Crash.Message != "mimicked" {
		t.Errorf("the message is %q", r.Crash.Message)
	}
}

func TestALibraryThatIsLoadedLater(t *testing.T) {
	library := testbed.GCC.Build(t, source, "-g", "-shared", "-fPIC")
	r := run(t, 134, testbed.GCC.Build(t, "testdata/loads.c", "-pthread"), library, "deep")
	if checkThrownAt(t, r, source, "origin", "middle"); len(r.Crash.ThrownAt) < 3 {
		t.Errorf("the stack of a thread that was older than the library is %+v", r.Crash.ThrownAt)
	}
}

func TestWhatIsShown(t *testing.T) {
	const heading, hint = "The first throw", "--throws"
	program := testbed.GCC.Build(t, source, "-g", "-pthread")
	cases := []struct {
		args        []string
		has, hasNot string
	}{
		{[]string{program, "future"}, hint, heading},
		{[]string{program, "rethrow"}, hint, heading},
		{[]string{program, "direct"}, "origin", hint},
		{[]string{"--throws", program, "future"}, "origin (id=42)", hint},
		{[]string{"--throws", program, "rethrow"}, heading, hint},
		{[]string{"--throws", program, "direct"}, "origin", heading},
	}
	for _, c := range cases {
		text := testbed.Backtrail(t, append([]string{"run"}, c.args...)...).Run(t).Stderr
		if !strings.Contains(text, c.has) || strings.Contains(text, c.hasNot) {
			t.Errorf("%v: want %q, and not %q:\n%s", c.args, c.has, c.hasNot, text)
		}
	}
	page := filepath.Join(t.TempDir(), "page.html")
	testbed.Backtrail(t, "run", "--throws", "--html", page, program, "future").Run(t)
	if text := string(testbed.Read(t, page)); !strings.Contains(text, heading) || !strings.Contains(text, `"origin"`) {
		t.Error("the page lacks the first throw")
	}
}

func TestPlainRunHooksNothing(t *testing.T) {
	hasStubs := func(flags ...string) bool {
		maps := testbed.Backtrail(t, slices.Concat([]string{"run"}, flags, []string{"cat", "/proc/self/maps"})...).Output(t)
		return strings.Contains(maps, "r-xp 00000000 00:00 0 \n")
	}
	if hasStubs() || !hasStubs("--throws") {
		t.Error("a process must have code that is in no file with --throws, and only then")
	}
}

func TestOnBoards(t *testing.T) {
	boards := map[string]struct {
		testbed.Board
		toolchains []testbed.Toolchain
	}{
		"arm":   {testbed.ARMBoard, []testbed.Toolchain{testbed.ARMv5, testbed.Thumb2}},
		"arm64": {testbed.ARM64Board, []testbed.Toolchain{testbed.AArch64}},
	}
	for name, board := range boards {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{}
			for _, toolchain := range board.toolchains {
				// The board's own C library and loader serve the one program that is built for them.
				linking := []string{"-static"}
				if toolchain.Arch == board.Arch && toolchain.Name != testbed.ARMv5.Name {
					linking = []string{"-Wl,-rpath,/runtime"}
					files["/runtime/libstdc++.so.6"] = resolved(t, toolchain.Sysroot+"/lib/libstdc++.so.6")
					files["/runtime/libm.so.6"] = resolved(t, toolchain.Sysroot+"/lib/libm.so.6")
					files["/runtime/libgcc_s.so.1"] = resolved(t, toolchain.Sysroot+"/lib/libgcc_s.so.1")
				}
				files["/programs/"+toolchain.Name] = toolchain.Build(t, source, append(linking, "-g", "-pthread")...)
			}
			out := board.Run(t, files, `
export LD_LIBRARY_PATH=/runtime
for name in $(ls /programs); do
	for mode in future mimics_panic; do
		backtrail run --throws --json -o $name.$mode /programs/$name $mode || true
	done
done`)
			for _, toolchain := range board.toolchains {
				t.Run(toolchain.Name, func(t *testing.T) {
					of := func(mode string) *report.Report {
						return reports.Parse(t, string(testbed.Read(t, filepath.Join(out, toolchain.Name+"."+mode))))
					}
					checkThrownAt(t, of("future"), source, "origin", "middle")
					checkMimickedPanic(t, of("mimics_panic"))
				})
			}
		})
	}
}

func resolved(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}
