package runtime_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// checkMaps decodes a log with no binary at hand. link builds the program with a macro, and writes its MAP file.
func checkMaps(t *testing.T, link func(macro, linkMap string) string, run func(program string) string, changes ...string) {
	t.Helper()
	own := filepath.Join(t.TempDir(), "rebuilt.map")
	program := link("-DFIRST", own)
	log := run(program)
	if err := os.Remove(program); err != nil {
		t.Fatal(err)
	}
	older := regexp.MustCompile(`backtrail: layout of .*\n`).ReplaceAllString(log, "")
	for _, log := range []string{log, older} {
		if got := ownFunctions(t, "testdata/rebuilt.c", decode(t, log, "--map", own)); got != "inner outer main" {
			t.Errorf("its own MAP file gives %q for\n%s", got, log)
		}
	}
	for _, change := range changes {
		other := filepath.Join(t.TempDir(), "rebuilt.map")
		link("-D"+change, other)
		command := testbed.Backtrail(t, "decode", "--map", other)
		command.Stdin = log
		if result := command.Run(t); strings.Contains(result.Stdout, "outer") || !strings.Contains(result.Stderr, "rebuilt.map does not fit the log") {
			t.Errorf("the MAP file of a build with %s gives\n%s%s", change, result.Stdout, result.Stderr)
		}
	}
}

func TestAnotherBuildsMapFileIsRefused(t *testing.T) {
	t.Parallel()
	for name, b := range map[string]struct {
		testbed.Toolchain
		flags []string
	}{
		"ld":         {testbed.GCC, nil},
		"ld-static":  {testbed.GCC, []string{"-static"}},
		"gold":       {testbed.GCC, []string{"-fuse-ld=gold"}},
		"lld":        {testbed.Clang, []string{"-fuse-ld=lld"}},
		"lld-padded": {testbed.Clang, []string{"-fuse-ld=lld", "-static", "-Wl,-z,separate-code"}},
		"armv5":      {testbed.ARMv5, []string{"-static", "-ffunction-sections"}},
		"thumb2":     {testbed.Thumb2, []string{"-ffunction-sections"}},
		"aarch64":    {testbed.AArch64, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkMaps(t, func(macro, linkMap string) string {
				return build(t, b.Toolchain, "rebuilt.c", slices.Concat(b.flags, []string{macro, "-s", "-Wl,-Map=" + linkMap})...)
			}, func(program string) string { return b.Command(t, program).Output(t) }, "LONGER", "REORDERED", "MORE_DATA")
		})
	}
}

func TestAnotherBuildsMapFileIsRefusedOnWindows(t *testing.T) {
	t.Parallel()
	// GNU ld sorts the sections by name, so their order in the source changes nothing.
	for tc, change := range map[testbed.WindowsToolchain]string{testbed.ClangX64: "REORDERED", testbed.MinGWX86: "LONGER"} {
		t.Run(tc.Name, func(t *testing.T) {
			checkMaps(t, func(macro, linkMap string) string {
				return buildForWindows(t, tc, "testdata/rebuilt.c", macro, "-ffunction-sections", "-Wl,-Map="+linkMap)
			}, func(program string) string { return testbed.Wine(t, program).Output(t) }, change)
		})
	}
}
