package frames

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

// checkMarked compares variables with the "name = value" comments in their source.
// Those in mayBeGone may also be shown as optimized out.
func checkMarked(t *testing.T, r *report.Report, source string, mayBeGone ...string) {
	t.Helper()
	marks := regexp.MustCompile(`(?m)// (\w+) = (.*)$`).FindAllStringSubmatch(string(testbed.Read(t, source)), -1)
	if len(marks) < 10 {
		t.Fatalf("%s has only %d marks", source, len(marks))
	}
	for _, mark := range marks {
		name, got := mark[1], ""
		for _, frame := range r.Threads[0].Frames {
			if got == "" && filepath.Base(frame.File) == filepath.Base(source) {
				got = valueOf(&frame, name)
			}
		}
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(mark[2]), "ADDRESS", "0x[0-9a-f]+") + "$")
		if !want.MatchString(got) && (got != optimizedOut || !slices.Contains(mayBeGone, name)) {
			t.Errorf("%s is %s, want %s", name, got, mark[2])
		}
	}
}

func TestC(t *testing.T) {
	const source = "testdata/values.c"
	check := func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		// Some compilers give these no location. And QEMU leaves the floating-point registers out of its cores.
		mayBeGone := strings.Fields(map[string]string{
			"clang": "varying longest big doubled", "i386": "varying by_value",
			"armv5": "big real small", "thumb2": "big real small", "aarch64": "big real small",
			"riscv64": "big real small", "mips": "big real small",
		}[toolchain.Name])
		if !slices.Contains(flags, "-O2") {
			mayBeGone = nil
		}
		core := toolchain.Core(t, toolchain.Build(t, source, flags...))
		checkMarked(t, reports.OfCore(t, toolchain, core, "--locals"), source, mayBeGone...)
	}
	eachBuild(t, everyCPU, []string{"-g -O0", "-g -O2"}, check)
	eachBuild(t, everyCPU[:2], []string{"-gdwarf-2 -O0", "-gdwarf-4 -O2", "-g -O2 -gsplit-dwarf"}, check)
	eachBuild(t, everyCPU[:1], []string{"-g -O2 -flto"}, check)
}

func TestCXX(t *testing.T) {
	const source = "testdata/objects.cpp"
	check := func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		if slices.Contains(flags, "-stdlib=libc++") {
			testbed.Need(t, "/usr/lib/llvm-19/include/c++/v1/string")
		}
		core := toolchain.Core(t, toolchain.Build(t, source, append(flags, "-g", "-std=c++17", "testdata/elsewhere.cpp")...))
		checkMarked(t, reports.OfCore(t, toolchain, core, "--locals"), source)
	}
	eachBuild(t, everyCPU[:1], []string{"-O2", "-O0 -D_GLIBCXX_USE_CXX11_ABI=0 -fdebug-types-section"}, check)
	eachBuild(t, everyCPU[1:2], []string{"-O0", "-O0 -stdlib=libc++"}, check)
	eachBuild(t, everyCPU[1:2], []string{"-O0 -gsimple-template-names -gtemplate-alias", "-O0 -gsimple-template-names -stdlib=libc++ -fdebug-types-section"}, check)
	eachBuild(t, []testbed.Toolchain{testbed.Thumb2, testbed.MIPS}, []string{"-O0"}, check)
}

func TestRust(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "rustc")
	const source = "testdata/values.rs"
	program := filepath.Join(t.TempDir(), "values")
	testbed.Output(t, "rustc", "-g", "-o", program, source)
	checkMarked(t, reports.OfCore(t, testbed.GCC, testbed.GCC.Core(t, program), "--locals"), source)
}

func TestCauseNamesThePointer(t *testing.T) {
	const source = "testdata/pointers.c"
	cases := regexp.MustCompile(`(?m)^CASE (\w+)\(.*\) // ?(.*)$`).FindAllStringSubmatch(string(testbed.Read(t, source)), -1)
	eachBuild(t, everyCPU, []string{"-g -O0", "-g -O2"}, func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		program := toolchain.Build(t, source, flags...)
		for _, c := range cases {
			crash := reports.OfCore(t, toolchain, toolchain.Core(t, program, c[1])).Crash
			if crash.Variable != c[2] || c[2] != "" && !strings.HasSuffix(crash.Summary, " `"+c[2]+"`") {
				t.Errorf("%s: %q names %q, want %q", c[1], crash.Summary, crash.Variable, c[2])
			}
		}
	})
}

// At -O0 a variable has one location for the whole function, which is false at both of its ends.
func TestNoWrongValueAtAnyInstruction(t *testing.T) {
	want := map[string]string{"first": "1111", "second": "2222", "outer": "1111"}
	eachBuild(t, everyCPU[:3], []string{"-g -O0"}, func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		program := toolchain.Build(t, "testdata/edges.c", append(flags, "-static")...)
		shown, gone := 0, 0
		for step, inside := 1, false; step < 100; step++ {
			frames := reports.OfCore(t, toolchain, toolchain.Core(t, program, strconv.Itoa(step))).Threads[0].Frames
			wasInside := inside
			inside = slices.ContainsFunc(frames, func(f report.Frame) bool { return f.Function == "middle" })
			if wasInside && !inside {
				break
			}
			for _, frame := range frames {
				for _, arg := range frame.Args {
					switch {
					case want[arg.Name] == "":
					case arg.Value == want[arg.Name]:
						shown++
					case arg.Value == optimizedOut:
						gone++
					default:
						t.Errorf("step %d: %s is %s at %s+%s", step, arg.Name, arg.Value, frame.Function, frame.Offset)
					}
				}
			}
		}
		if shown <= gone {
			t.Errorf("%d values were shown, and %d were not", shown, gone)
		}
	})
}
