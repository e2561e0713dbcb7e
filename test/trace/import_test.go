package trace_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/backtrail/backtrail/internal/testbed"
)

func (w way) buildWithHooks(t *testing.T, source, format string, flags ...string) (program, log string) {
	t.Helper()
	program = w.build(t, source, append(flags, "testdata/hooks.c", `-DFORMAT="`+format+`"`)...)
	return program, w.Command(t, program).Output(t)
}

func importLog(t *testing.T, program, log string) recording {
	t.Helper()
	path := filepath.Join(t.TempDir(), "calls.trace")
	return recording{backtrail(t, "trace", "import", "-e", program, "-o", path, testbed.Write(t, path+".log", log)).Run(t), []string{path}}
}

func TestImport(t *testing.T) {
	ways := []way{recorded, {Toolchain: testbed.Clang, flags: []string{"-no-pie"}}, {Toolchain: testbed.I386}, {Toolchain: testbed.Thumb2}, {Toolchain: testbed.AArch64}}
	eachWay(t, ways, func(t *testing.T, w way) {
		for _, format := range []string{`%s %p %p\n`, `%s\n%p\n%p\n`} {
			program, log := w.buildWithHooks(t, addmul, format)
			r := importLog(t, program, log)
			r.expectCounts(t, map[string]int{"main": 1, "addmul": 1001, "mul": 1001})
			calls := r.calls(t, "--depth", "3")
			if want := (place{"addmul", addmul, testbed.Line(t, addmul, "mul")}); calls[2].CallSite != want || calls[2].Depth != 2 {
				t.Errorf("the third call is %+v, want it from %+v", calls[2], want)
			}
		}
	})
}

func TestImportOfLogsAsTheyAreSaved(t *testing.T) {
	t.Parallel()
	program, log := recorded.buildWithHooks(t, addmul, `%s\n%p\n%p\n`)
	want := importLog(t, program, log).calls(t)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(log)
	for name, saved := range map[string]string{
		"CRLF and a BOM": "\ufeff" + strings.ReplaceAll(log, "\n", "\r\n"),
		"UTF-16":         wide,
		"upper case":     strings.ToUpper(log),
		"no 0x":          strings.ReplaceAll(log, "0x", ""),
		"other output":   strings.ReplaceAll(log, "Exit\n", "exit code 0x1234 at 5678\n1234\nExit\n"),
	} {
		if r := importLog(t, program, saved); r.Status != 0 || !slices.Equal(r.calls(t), want) {
			t.Errorf("%s: %s", name, r.Stderr)
		}
	}
	_, middle, _ := strings.Cut(log, "Exit")
	if got := outline(importLog(t, program, "Exit"+strings.Join(strings.SplitAfter(middle, "\n")[:18], "")).calls(t)); got != "addmul(mul)" {
		t.Errorf("a log that starts and ends in the middle gives %s", got)
	}
}

func TestImportInventsNothing(t *testing.T) {
	t.Parallel()
	program, log := recorded.buildWithHooks(t, addmul, `%s %p %p\n`, "-O2")
	if c := importLog(t, program, log).calls(t)[2]; c.Function != "mul" || c.CallSite != (place{Function: "addmul"}) {
		t.Errorf("an inlined call is %+v", c)
	}
	_, swapped := recorded.buildWithHooks(t, addmul, `%1$s %3$p %2$p\n`, "-O2")
	_, other := recorded.buildWithHooks(t, "jumps.c", `%s %p %p\n`)
	for text, want := range map[string]string{swapped: "wrong way round", other: "do not fit", "hello\n": "no calls"} {
		if r := importLog(t, program, text); r.Status != 1 || !strings.Contains(r.Stderr, want) {
			t.Errorf("want %q, got %+v", want, r)
		}
	}
}
