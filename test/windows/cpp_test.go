package windows

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

const values = "testdata/values.cpp"

func frameOf(t *testing.T, r *report.Report, prefix string) report.Frame {
	t.Helper()
	frames := r.Threads[0].Frames
	i := slices.IndexFunc(frames, func(f report.Frame) bool { return strings.HasPrefix(f.Function, prefix) })
	if i < 0 {
		t.Fatalf("there is no frame of %s:\n%s", prefix, describe(r))
	}
	return frames[i]
}

func TestValues(t *testing.T) {
	want := map[string]string{
		"scale": "0x0", "tare": "-3", "boxes": "12", "total": "5000000000", "price": "2.5", "label": `"a label"`, "argc": "1",
		"item": `{count = 12, fragile = 1, shelf = 19, size = large, code = "abc"}`,
	}
	for _, toolchain := range testbed.WindowsToolchains {
		for _, level := range map[bool][]string{true: {"-O0", "-O2"}, false: {"-O0"}}[toolchain.PDB] {
			t.Run(toolchain.Name+level, func(t *testing.T) {
				t.Parallel()
				program := toolchain.Build(t, values, level)
				r := reports.OfDump(t, toolchain.Dump(t, testbed.SmallDump, program), "-e", program, "--locals", "--anatomy")
				checkLines(t, r, values, "shop::Item::weigh(int*, short) const", "shop::pack(int, long long, int*)", "main")
				shown := map[string]bool{}
				for _, name := range []string{"shop::Item::weigh", "shop::pack", "main"} {
					frame := frameOf(t, r, name)
					for _, v := range slices.Concat(frame.Args, frame.Locals) {
						if v.Value = strings.ReplaceAll(v.Value, "shop::", ""); v.Value == want[v.Name] {
							shown[v.Name] = true
						} else if want[v.Name] != "" && (level == "-O0" || v.Value != "<optimized out>") {
							t.Errorf("%s in %s is %s, want %s", v.Name, name, v.Value, want[v.Name])
						}
					}
				}
				if level == "-O0" && len(shown) < len(want) || !shown["scale"] || !shown["price"] {
					t.Errorf("only these were shown: %v", shown)
				}
				if !slices.ContainsFunc(frameOf(t, r, "shop::pack").Slots, func(s report.Slot) bool { return s.Name == "price" && s.Size == 8 }) {
					t.Error("pack has no slot for price")
				}
			})
		}
	}
}

func TestMinGWException(t *testing.T) {
	const typed, untyped = `nothing caught shop::SoldOut: "no boxes"`, "nothing caught an exception"
	for _, toolchain := range []testbed.WindowsToolchain{testbed.MinGWX64, testbed.MinGWX86} {
		program := toolchain.Build(t, values, "-O1")
		// On x64 the main thread ends in abort, and any other in libgcc's own exception.
		for _, c := range []struct {
			kind        testbed.DumpType
			where, want string
		}{{testbed.SmallDump, "main", untyped}, {testbed.FullDump, "main", typed}, {testbed.FullDump, "thread", typed}} {
			r := reports.OfDump(t, toolchain.Dump(t, c.kind, program, c.where), "-e", program)
			if frameOf(t, r, "shop::pack"); r.Crash.Kind != "uncaught-exception" || r.Crash.Summary != c.want {
				t.Errorf("%s in %s: the cause is not %q:\n%s", toolchain.Name, c.where, c.want, describe(r))
			}
		}
	}
}

func TestMicrosoftABI(t *testing.T) {
	const source = "testdata/throw.cpp"
	testbed.Need(t, "clang-19", "lld-link-19")
	for _, toolchain := range []testbed.WindowsToolchain{testbed.ClangX64, testbed.ClangX86} {
		stem, cpu := filepath.Join(t.TempDir(), "throw"), strings.Split(toolchain.Triple, "-")[0]
		testbed.Output(t, "clang-19", "--target="+cpu+"-pc-windows-msvc", "-std=c++20", "-g", "-gcodeview", "-c", source, "-o", stem+".obj")
		testbed.Output(t, "lld-link-19", "/debug", "/entry:start", "/subsystem:console", "/nodefaultlib", "/safeseh:no", "/out:"+stem+".exe",
			stem+".obj", "/libpath:/usr/"+toolchain.Triple+"/lib", "libkernel32.a", "libmsvcrt.a")
		dump := toolchain.Dump(t, testbed.SmallDump, stem+".exe")
		for _, file := range []string{stem + ".exe", stem + ".pdb"} {
			r := reports.OfDump(t, dump, "-e", file, "--locals")
			for _, want := range []string{`"rent"`, `"the month's rent"`, "length 2 = {4, 7}"} {
				if locals := fmt.Sprint(frameOf(t, r, "start").Locals); file == stem+".exe" && !strings.Contains(locals, want) {
					t.Errorf("%s: the locals lack %s: %s", toolchain.Name, want, locals)
				}
			}
			if r.Crash.Summary != "nothing caught bank::Overdrawn<int>" {
				t.Errorf("%s with %s:\n%s", toolchain.Name, filepath.Base(file), describe(r))
			}
			if got, want := reports.LinesIn(r, source), marked(t, source, "bank::withdraw(int)", "start"); len(got) < 2 || !slices.Equal(got[len(got)-2:], want) {
				t.Errorf("the stack does not end in %v:\n%s", want, describe(r))
			}
		}
	}
}
