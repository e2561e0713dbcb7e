// Package print checks --print, --frame and --thread.
package print

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

func TestScripts(t *testing.T) { testbed.Scripts(t) }

// question is an expression and its answer, in which * stands for any text. One that starts with ! is an error.
type question struct{ expression, answer string }

// questionsIn returns those that a source file asks, on lines that start with //?.
func questionsIn(t *testing.T, source string) (all []question) {
	t.Helper()
	for line := range strings.Lines(string(testbed.Read(t, source))) {
		if asked, ok := strings.CutPrefix(strings.TrimSpace(line), "//? "); ok {
			expression, answer, _ := strings.Cut(asked, " ==> ")
			all = append(all, question{expression, answer})
		}
	}
	return all
}

func printFlags(all []question) (flags []string) {
	for _, q := range all {
		flags = append(flags, "--print", q.expression)
	}
	return flags
}

func answerOf(p report.Printed) string {
	if p.Error != "" {
		return "!" + p.Error
	}
	return p.Value
}

func check(t *testing.T, r *report.Report, all []question) {
	t.Helper()
	if len(all) == 0 || len(r.Values) != len(all) {
		t.Fatalf("got %d values for %d expressions", len(r.Values), len(all))
	}
	for i, q := range all {
		pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(q.answer), `\*`, ".*") + "$"
		if got := answerOf(r.Values[i]); !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("%s: got %s, want %s", q.expression, got, q.answer)
		}
	}
}

func ask(t *testing.T, toolchain testbed.Toolchain, core string, all []question, flags ...string) {
	t.Helper()
	check(t, reports.OfCore(t, toolchain, core, slices.Concat(printFlags(all), flags)...), all)
}

// build is a toolchain with some flags.
type build struct {
	testbed.Toolchain
	flags string
}

func eachBuild(t *testing.T, builds []build, run func(t *testing.T, toolchain testbed.Toolchain, flags []string)) {
	t.Helper()
	t.Parallel()
	for _, b := range builds {
		t.Run(b.Name+" "+b.flags, func(t *testing.T) {
			t.Parallel()
			run(t, b.Toolchain, strings.Fields("-g "+b.flags))
		})
	}
}

func TestCXX(t *testing.T) {
	builds := []build{
		{testbed.GCC, ""}, {testbed.GCC, "-gdwarf-4 -fdebug-types-section"}, {testbed.Thumb2, ""}, {testbed.MIPS, ""},
		{testbed.Clang, "-stdlib=libc++ -gsimple-template-names -gsplit-dwarf"},
	}
	eachBuild(t, builds, func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		all := append(questionsIn(t, "testdata/shop.cpp"), question{"ratio", "1.5"}, question{"*item", "*pages = 412}"},
			question{"dynamic_cast<shop::Tagged *>(item)->tag", "11"}, question{"dynamic_cast<Server *>(item)", "0x0"})
		ask(t, toolchain, toolchain.Core(t, toolchain.Build(t, "testdata/shop.cpp", flags...)), all)
	})
}

func TestIterators(t *testing.T) {
	const source = "testdata/iterators.cpp"
	eachBuild(t, []build{{testbed.GCC, "-std=c++17"}, {testbed.Clang, "-stdlib=libc++"}}, func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		ask(t, toolchain, toolchain.Core(t, toolchain.Build(t, source, flags...)), questionsIn(t, source))
	})
}

func TestC(t *testing.T) {
	builds := []build{{testbed.GCC, ""}, {testbed.GCC, "-flto"}, {testbed.Clang, ""}, {testbed.Musl, ""}, {testbed.I386, ""}, {testbed.AArch64, ""}}
	eachBuild(t, builds, func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		program := toolchain.Build(t, "testdata/files.c", append(flags, "testdata/other.c")...)
		ask(t, toolchain, toolchain.Core(t, program), questionsIn(t, "testdata/files.c"))
	})
}

func TestRust(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "rustc")
	program := filepath.Join(t.TempDir(), "store")
	testbed.Output(t, "rustc", "--edition=2021", "-g", "-o", program, "testdata/store.rs")
	ask(t, testbed.GCC, testbed.GCC.Core(t, program), questionsIn(t, "testdata/store.rs"))
}

func TestWindows(t *testing.T) {
	t.Parallel()
	for _, toolchain := range []testbed.WindowsToolchain{testbed.ClangX64, testbed.ClangX86, testbed.MinGWX64} {
		t.Run(toolchain.Name, func(t *testing.T) {
			all, program := questionsIn(t, "testdata/windows.cpp"), toolchain.Build(t, "testdata/windows.cpp")
			if toolchain.PDB {
				all = append(all, question{"turn", "12"})
			}
			check(t, reports.OfDump(t, toolchain.Dump(t, testbed.FullDump, program), append(printFlags(all), "-e", program)...), all)
		})
	}
}
