package crash

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

var nullWrite = []string{"null_write", "dispatch", "choose", "main"}

func TestScripts(t *testing.T) {
	testbed.GCC.Core(t, "sh", "-c", "kill -SEGV $$")
	testbed.Scripts(t)
}

func TestCompressedCores(t *testing.T) {
	core := testbed.GCC.Core(t, testbed.GCC.Build(t, crashes, "-g", "-pthread"), "null_write")
	for _, tool := range []string{"zstd", "zstd --long=31", "lz4", "xz", "gzip"} {
		t.Run(tool, func(t *testing.T) {
			testbed.Need(t, strings.Fields(tool)[0])
			// From a pipe, as from the kernel, zstd cannot shrink its window to the file's size.
			packed := testbed.Command{Args: strings.Fields(tool), Stdin: string(testbed.Read(t, core))}.Output(t)
			checkLines(t, reports.OfCore(t, testbed.GCC, testbed.Write(t, filepath.Join(t.TempDir(), "core"), packed)), crashes, nullWrite...)
			piped := testbed.Backtrail(t, "core", "--json", "-")
			piped.Stdin = packed
			checkLines(t, reports.Parse(t, piped.Output(t)), crashes, nullWrite...)
		})
	}
}

func TestGcore(t *testing.T) {
	testbed.Need(t, "gdb")
	program, core := testbed.GCC.Build(t, crashes, "-g", "-O2", "-pthread"), filepath.Join(t.TempDir(), "core")
	testbed.Output(t, "gdb", "-nx", "-batch", "-ex", "run in_thread", "-ex", "gcore "+core, program)
	r := reports.OfCore(t, testbed.GCC, core)
	checkCause(t, r, "null-dereference", "wrote")
	checkWhole(t, r)
	checkLines(t, r, crashes, "null_write", "worker")
}

func TestMoreSegmentsThanTheHeaderCounts(t *testing.T) {
	program := testbed.GCC.Build(t, crashes, "-g", "-pthread")
	core := testbed.Read(t, testbed.GCC.Core(t, program, "null_write"))
	checkLines(t, reports.OfCore(t, testbed.GCC, testbed.Write(t, filepath.Join(t.TempDir(), "core"), withExtraSegments(t, core, 70_000))), crashes, nullWrite...)
}

// Whatever the cut, the frames are the first of the true ones.
func TestCutShortCore(t *testing.T) {
	program := testbed.GCC.Build(t, crashes, "-g", "-O2", "-pthread")
	path := testbed.GCC.Core(t, program, "in_callback")
	whole, core := reports.OfCore(t, testbed.GCC, path), testbed.Read(t, path)
	stack := int(testbed.OffsetInCore(t, path, uint64(whole.Threads[0].Frames[0].SP)))
	for _, size := range []int{len(core) / 4, stack, stack + 200, stack + 700, stack + 1400} {
		r := reports.OfCore(t, testbed.GCC, testbed.Write(t, path, core[:size]))
		frames := r.Threads[0].Frames
		isPrefix := slices.EqualFunc(frames, whole.Threads[0].Frames[:len(frames)], func(a, b report.Frame) bool { return a.Function == b.Function })
		if len(frames) == 0 || !isPrefix || !reports.HasWarning(r, "cut short") || r.Crash.Kind != "null-dereference" ||
			len(frames) < len(whole.Threads[0].Frames) && r.Threads[0].End != "unreadable" {
			t.Errorf("cut at %d of %d:\n%s", size, len(core), describe(r))
		}
	}
}

func TestDepthOfAnOverflowIsToldOnlyFromAWholeStack(t *testing.T) {
	path := testbed.GCC.Core(t, "sh", "-c", `ulimit -s 1024; exec "$0" ping`, testbed.GCC.Build(t, crashes, "-g", "-O2", "-pthread"))
	whole := reports.OfCore(t, testbed.GCC, path)
	checkCause(t, whole, "stack-overflow", "calls deep")
	halfway := testbed.OffsetInCore(t, path, uint64(whole.Threads[0].Frames[0].SP)+512<<10)
	if cut := reports.OfCore(t, testbed.GCC, testbed.Write(t, path, testbed.Read(t, path)[:halfway])); cut.Crash.Summary != "it ran out of stack" {
		t.Errorf("with half the stack:\n%s", describe(cut))
	}
}

func TestRebuiltProgramIsNotUsed(t *testing.T) {
	for _, c := range []struct {
		toolchain testbed.Toolchain
		id        string
	}{{testbed.GCC, "sha1"}, {testbed.GCC, "none"}, {testbed.ARMv5, "sha1"}, {testbed.AArch64, "sha1"}} {
		t.Run(c.toolchain.Name+" "+c.id, func(t *testing.T) {
			program := c.toolchain.Build(t, crashes, "-g", "-O2", "-pthread", "-Wl,--build-id="+c.id)
			core, original := c.toolchain.Core(t, program, "aborts"), filepath.Join(t.TempDir(), "original")
			if err := os.Rename(program, original); err != nil {
				t.Fatal(err)
			}
			testbed.Write(t, program, testbed.Read(t, c.toolchain.Build(t, crashes, "-g", "-O1", "-pthread", "-Wl,--build-id="+c.id)))
			for _, flags := range [][]string{nil, {"-e", program}} {
				if r := reports.OfCore(t, c.toolchain, core, flags...); len(reports.LinesIn(r, crashes)) > 0 || frameOf(r, "main").Function != "" || !reports.HasWarning(r, "not the build that ran") {
					t.Errorf("with %v, the wrong build was used:\n%s", flags, describe(r))
				}
			}
			checkLines(t, reports.OfCore(t, c.toolchain, core, "-e", original), crashes, "aborts", "dispatch", "choose", "main")
		})
	}
}

func TestMissingLibrary(t *testing.T) {
	for _, level := range []string{"-O0", "-O2"} {
		t.Run(level, func(t *testing.T) {
			libc := testbed.Write(t, filepath.Join(t.TempDir(), "libc.so.6"), testbed.Read(t, "/lib/x86_64-linux-gnu/libc.so.6"))
			program := testbed.GCC.Build(t, crashes, "-g", level, "-pthread", "-Wl,-rpath,"+filepath.Dir(libc))
			aborted, called := testbed.GCC.Core(t, program, "aborts"), testbed.GCC.Core(t, program, "in_callback")
			if err := os.Remove(libc); err != nil {
				t.Fatal(err)
			}
			r := reports.OfCore(t, testbed.GCC, aborted)
			if checkLines(t, r, crashes, "aborts", "dispatch", "choose", "main"); !reports.HasWarning(r, "libc.so.6 was not found") {
				t.Errorf("nothing says that the library is missing: %q", r.Warnings)
			}
			checkLines(t, reports.OfCore(t, testbed.GCC, called), crashes, "null_write", "compare", "in_callback", "dispatch", "choose", "main")
		})
	}
}
