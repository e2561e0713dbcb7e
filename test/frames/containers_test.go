package frames

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
)

func TestCXXContainers(t *testing.T) {
	const source = "testdata/containers.cpp"
	check := func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		core := toolchain.Core(t, toolchain.Build(t, source, append(flags, "-g", "-std=c++20")...))
		checkMarked(t, reports.OfCore(t, toolchain, core, "--locals"), source)
	}
	eachBuild(t, []testbed.Toolchain{testbed.GCC}, []string{"-O0 -D_GLIBCXX_DEBUG"}, check)
	eachBuild(t, []testbed.Toolchain{testbed.I386}, []string{"-O0 -D_GLIBCXX_USE_CXX11_ABI=0"}, check)
	eachBuild(t, []testbed.Toolchain{testbed.Clang}, []string{"-O0", "-O0 -stdlib=libc++"}, check)
}

// ARM marks a pointer to a virtual function in another word than x86 does.
func TestCallbacksAndDurations(t *testing.T) {
	const source = "testdata/callbacks.cpp"
	eachBuild(t, []testbed.Toolchain{testbed.GCC, testbed.Clang, testbed.Thumb2}, []string{"-O0"}, func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		core := toolchain.Core(t, toolchain.Build(t, source, append(flags, "-g", "-std=c++17")...))
		checkMarked(t, reports.OfCore(t, toolchain, core, "--locals"), source)
	})
}

func TestRustContainers(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "rustc")
	const source = "testdata/containers.rs"
	program := filepath.Join(t.TempDir(), "containers")
	testbed.Output(t, "rustc", "-g", "-o", program, source)
	checkMarked(t, reports.OfCore(t, testbed.GCC, testbed.GCC.Core(t, program), "--locals"), source)
}

func TestCoroutineShowsItsParameters(t *testing.T) {
	eachBuild(t, everyCPU[:2], []string{"-O0", "-O2"}, func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		core := toolchain.Core(t, toolchain.Build(t, "testdata/coroutine.cpp", append(flags, "-g", "-std=c++20")...))
		r := reports.OfCore(t, toolchain, core, "--locals")
		frame := &r.Threads[0].Frames[0]
		var names []string
		for _, v := range slices.Concat(frame.Args, frame.Locals) {
			names = append(names, v.Name)
		}
		if want := []string{"this", "fd", "out", "limit", "doubled"}; !slices.Equal(names, want) && !slices.Equal(names, want[:4]) {
			t.Errorf("%s has %q, want %q", frame.Function, names, want)
		}
		for name, want := range map[string]string{"fd": "7", "out": "0x0"} {
			if got := valueOf(frame, name); got != want && (got != optimizedOut || flags[0] == "-O0") {
				t.Errorf("%s is %s, want %s", name, got, want)
			}
		}
		if len(frame.Source) == 0 {
			t.Errorf("the source is not quoted: %q", r.Warnings)
		}
	})
}

func TestBrokenContainersSaySo(t *testing.T) {
	t.Parallel()
	const source = "testdata/corrupt.cpp"
	r := reports.OfCore(t, testbed.GCC, testbed.GCC.Core(t, testbed.GCC.Build(t, source, "-g", "-std=c++20")), "--locals")
	checkMarked(t, r, source)
	for name, start := range map[string]string{"lengthy": "std::forward_list of length over 65536 = {", "billion": "std::span of length 1000000000 = {"} {
		if got := valueOf(frameOf(t, r, "main"), name); !strings.HasPrefix(got, start) || !strings.HasSuffix(got, ", ...}") {
			t.Errorf("%s is %s, want %s, cut short", name, got, start)
		}
	}
}

func TestContainersFromAPDB(t *testing.T) {
	const source = "testdata/containers.cpp"
	toolchain := testbed.ClangX64
	program := toolchain.Build(t, source, "-std=c++20")
	checkMarked(t, reports.OfDump(t, toolchain.Dump(t, testbed.FullDump, program), "-e", program, "--locals"), source)
}
