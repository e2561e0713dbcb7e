package words

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// Debian's compiler is years older than the one that is usually first on the path, and lays out a panic otherwise.
func TestPanics(t *testing.T) {
	for _, compiler := range []string{"rustc", "/usr/bin/rustc"} {
		t.Run(compiler, func(t *testing.T) {
			testbed.Need(t, compiler)
			t.Parallel()
			build := func(flags ...string) string {
				program := filepath.Join(t.TempDir(), "panics")
				testbed.Output(t, append([]string{compiler, "-O", "-Coverflow-checks", "-o", program, "testdata/panics.rs"}, flags...)...)
				return program
			}
			aborts, unwinds := build("-Cpanic=abort", "-Cstrip=symbols"), build()
			for way, want := range map[string]string{
				"static": "the ledger is closed", "formatted": "account 2 is überdrawn", "hook": "hooked 2", "thread": "worker 2", "any": "",
				"unwrap": "called `Option::unwrap()` on a `None` value", "overflow": "attempt to add with overflow",
				"index": "index out of bounds: the len is 2 but the index is 7",
			} {
				crash := fromCore(t, testbed.GCC, aborts, way)
				checkMessage(t, way, crash, want)
				checkSummary(t, way, crash, "it panicked at panics.rs:", want)
			}
			if text := testbed.Backtrail(t, "run", unwinds, "hook").Run(t).Stderr; !strings.Contains(text, "panics crashed in panics::main: ") {
				t.Errorf("the panic is not blamed, but its hook:\n%s", text)
			}
			checkMessage(t, "drop", fromCore(t, testbed.GCC, unwinds, "drop"), "while dropping 2")
			if crash := fromCore(t, testbed.GCC, unwinds, "caught"); crash.Message != "" || crash.Summary != "it called abort" {
				t.Errorf("a panic that was caught is blamed: %+v", crash)
			}
			r, printed := run(t, nil, unwinds, "allocation")
			if checkSummary(t, "allocation", r.Crash, "it ran out of memory"); !strings.HasPrefix(printed, r.Crash.Message) {
				t.Errorf("the message is %q, but it printed %q", r.Crash.Message, printed)
			}
			// Old releases let a panic out of a C function.
			if result := testbed.GCC.Command(t, unwinds, "extern").Run(t); result.Status != 101 {
				r, _ := run(t, nil, unwinds, "extern")
				checkSummary(t, "extern", r.Crash, `cannot unwind: "callback got 2"`)
			}
		})
	}
}

func TestCLibrary(t *testing.T) {
	program := testbed.GCC.Build(t, "testdata/checks.c", "-O1", "-D_FORTIFY_SOURCE=2", "-s", "-w", "-pthread")
	for _, way := range []string{"fortify", "twice"} {
		r, printed := run(t, nil, program, way)
		checkMessage(t, way, r.Crash, strings.TrimSpace(printed))
		checkSummary(t, way, r.Crash, strings.TrimSpace(printed))
	}
}

func TestSanitizers(t *testing.T) {
	const options = "SAN_OPTIONS=abort_on_error=1:halt_on_error=1:detect_leaks=0:symbolize=0"
	for _, toolchain := range []testbed.Toolchain{testbed.GCC, testbed.Clang} {
		for _, c := range []struct{ sanitizer, way, want string }{
			{"address", "freed", "AddressSanitizer: heap-use-after-free"},
			{"undefined", "overflow", "UndefinedBehaviorSanitizer: signed integer overflow"},
			{"thread", "race", "ThreadSanitizer: data race"},
		} {
			testbed.Long(t)
			program := toolchain.Build(t, "testdata/checks.c", "-w", "-pthread", "-fsanitize="+c.sanitizer)
			r, _ := run(t, []string{"A" + options, "UB" + options, "T" + options}, program, c.way)
			if checkSummary(t, toolchain.Name, r.Crash, c.want); !strings.HasPrefix(r.Crash.Message, c.want) {
				t.Errorf("%s: the message is %q", toolchain.Name, r.Crash.Message)
			}
		}
	}
}
