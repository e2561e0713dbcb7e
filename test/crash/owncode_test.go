package crash

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/backtrail/backtrail"
	"github.com/backtrail/backtrail/internal/testbed"
)

// Two bugs that die in the same depths of the standard library are two groups, named for the program's functions alone.
func TestSignaturesNameTheProgramsOwnCode(t *testing.T) {
	const cxx, rust = "two_bugs.cpp", "two_bugs.rs"
	for name, build := range map[string][]string{
		"libstdc++":        {"g++", "-g", cxx},
		"inlined":          {"g++", "-g", "-O2", cxx},
		"static, no -g":    {"g++", "-static", cxx},
		"libc++":           {"clang++-19", "-g", "-stdlib=libc++", cxx},
		"libc++, no -g":    {"clang++-19", "-stdlib=libc++", cxx},
		"Rust":             {"rustc", "-g", "-Cpanic=abort", rust},
		"Rust, no -g":      {"rustc", "-Cpanic=abort", "-Cstrip=debuginfo", rust},
		"Rust, v0, no -g":  {"rustc", "-Cpanic=abort", "-Cstrip=debuginfo", "-Csymbol-mangling-version=v0", rust},
		"Rust, with lines": {"rustc", "-O", "-Cdebuginfo=1", "-Cpanic=abort", rust},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testbed.Need(t, build[0])
			program := filepath.Join(t.TempDir(), "app")
			testbed.Command{Args: append(build, "-o", program), Dir: "testdata"}.Output(t)
			var summary backtrail.Summary
			out := testbed.Backtrail(t, "core", "--json", testbed.GCC.Core(t, program), testbed.GCC.Core(t, program, "x")).Output(t)
			if err := json.Unmarshal([]byte(out), &summary); err != nil || len(summary.Groups) != 2 {
				t.Fatalf("%d groups: %v", len(summary.Groups), err)
			}
			foreign := regexp.MustCompile(` (in|<) <?(void )?(std|alloc|__\w+|core::(ops|panic|iter|option)\w*)::|abort <|raise`)
			for _, bug := range []string{"parse_header", "build_cache"} {
				own := regexp.MustCompile(` in \S*` + bug + `.*main$`)
				if !slices.ContainsFunc(summary.Groups, func(g backtrail.Group) bool {
					t.Log(g.Signature)
					return own.MatchString(g.Signature) && !foreign.MatchString(g.Signature)
				}) {
					t.Errorf("no group is named for %s alone", bug)
				}
			}
		})
	}
}
