package runtime_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

const (
	crashes    = "testdata/crashes.c"
	fromMain   = "inner middle outer main"
	fromThread = "inner middle outer worker"
)

// scenario is an argument of crashes.c, how that ends, and the stack that it ends in.
type scenario struct {
	name   string
	status int
	stack  string
	// kind is the cause that the dump must give, if the scenario is to write one.
	kind string
}

var scenarios = []scenario{
	{"null", killedBySEGV, "store " + fromMain, "null-dereference"},
	{"print", 0, fromMain, ""},
	{"assert", killedByABRT, fromMain, "assertion"},
	{"call-null", killedBySEGV, fromMain, ""},
	{"trap", killedByILL, fromMain, ""},
	{"raise", killedByBUS, fromMain, ""},
	{"in-libc", killedBySEGV, fromMain, ""},
	{"callback", killedBySEGV, "store compare " + fromMain, ""},
	{"handler", killedBySEGV, "store on_signal " + fromMain, ""},
	{"alternate", killedBySEGV, "store on_signal " + fromMain, "null-dereference"},
	{"print-in-handler", 0, "on_signal " + fromMain, ""},
	{"overflow", killedBySEGV, "recurse " + fromMain, "stack-overflow"},
	{"large-frame", killedBySEGV, "store large_frame " + fromMain, ""},
	{"alloca", killedByABRT, "with_alloca " + fromMain, ""},
	{"varargs", killedByABRT, "with_varargs " + fromMain, ""},
	{"switch", killedByABRT, "in_switch " + fromMain, ""},
	{"loader", killedBySEGV, "store in_loader " + fromMain, ""},
	{"thread", killedBySEGV, "store " + fromThread, ""},
	{"thread-overflow", killedBySEGV, "recurse " + fromThread, "stack-overflow"},
	{"two-threads", killedBySEGV, "store " + fromThread, "null-dereference"},
}

var noTables = []string{"-fno-asynchronous-unwind-tables", "-fno-unwind-tables"}

func TestCrashesAreReported(t *testing.T) {
	uclibc := testbed.UClibc
	fixed := func(tc testbed.Toolchain) func(testing.TB) testbed.Toolchain {
		return func(testing.TB) testbed.Toolchain { return tc }
	}
	builds := []struct {
		name      string
		toolchain func(testing.TB) testbed.Toolchain
		flags     []string
	}{
		{"gcc", fixed(testbed.GCC), []string{"-O2"}},
		{"gcc-static", fixed(testbed.GCC), []string{"-O0", "-static"}},
		{"gcc-no-tables", fixed(testbed.GCC), append([]string{"-O0"}, noTables...)},
		{"clang", fixed(testbed.Clang), []string{"-O2"}},
		{"musl", fixed(testbed.Musl), []string{"-O2"}},
		{"musl-static", fixed(testbed.Musl), []string{"-O2", "-static"}},
		{"i386", fixed(testbed.I386), []string{"-O2"}},
		{"armv5", fixed(testbed.ARMv5), []string{"-O2"}},
		{"thumb1", fixed(testbed.Thumb1), []string{"-Os", "-static"}},
		{"thumb2", fixed(testbed.Thumb2), []string{"-O0"}},
		{"thumb2-tables", fixed(testbed.Thumb2), []string{"-O2", "-funwind-tables"}},
		{"aarch64-signed", fixed(testbed.AArch64), []string{"-O2", "-mbranch-protection=standard"}},
		{"aarch64-no-tables", fixed(testbed.AArch64), append([]string{"-O2", "-static"}, noTables...)},
		{"riscv64-millicode", fixed(testbed.RISCV), append([]string{"-Os", "-msave-restore"}, noTables...)},
		{"mips", fixed(testbed.MIPS), []string{"-O2"}},
		{"mipsle-tables", fixed(testbed.MIPSLE), []string{"-O0", "-static", "-fasynchronous-unwind-tables"}},
		{"uclibc", uclibc, []string{"-O0"}},
		{"uclibc-static", uclibc, []string{"-O2", "-static"}},
	}
	for _, b := range builds {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			tc := b.toolchain(t)
			program := build(t, tc, "crashes.c", b.flags...)
			for _, s := range scenarios {
				if tc.Name != "uclibc" || !strings.Contains(s.name, "thread") {
					t.Run(s.name, func(t *testing.T) { s.check(t, tc, program) })
				}
			}
		})
	}
}

func (s scenario) check(t *testing.T, tc testbed.Toolchain, program string) {
	args, dumps := []string{program, s.name}, filepath.Join(t.TempDir(), "dumps")
	if s.kind != "" {
		args = append(args, dumps)
	}
	if s.name == "trap" && slices.Contains([]string{"arm64", "riscv64", "mips", "mipsle"}, tc.Arch) {
		s.status = killedByTRAP
	}
	command := tc.Command(t, args...)
	command.Env = []string{"QEMU_STACK_SIZE=1048576"}
	result := run(t, command)
	got := ownFunctions(t, crashes, decode(t, result.Stderr, "--sysroot", tc.Sysroot))
	if result.Status != s.status || got != s.stack {
		t.Fatalf("status %d and stack %q, want %d and %q\n%.1500s", result.Status, got, s.status, s.stack, result.Stderr)
	}
	if s.kind == "" {
		return
	}
	dump := onlyDump(t, dumps)
	if info, err := os.Stat(dump); err != nil || info.Mode() != 0o600 || info.Size() > 600<<10 {
		t.Errorf("the dump is not small and private: %v, %v", info, err)
	}
	s.checkDump(t, crashes, readDump(t, dump, "--sysroot", tc.Sysroot))
}

func (s scenario) checkDump(t *testing.T, source string, r report.Report) {
	t.Helper()
	if got := ownFunctions(t, source, r.Threads[0].Frames); got != s.stack || r.Crash.Kind != s.kind {
		t.Errorf("%s: the dump gives %s in %q, want %s in %q", s.name, r.Crash.Kind, got, s.kind, s.stack)
	}
}

func TestADamagedStackEndsTheWalk(t *testing.T) {
	t.Parallel()
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.I386, testbed.ARMv5} {
		t.Run(tc.Name, func(t *testing.T) {
			program := build(t, tc, "crashes.c", "-O2", "-fno-stack-protector")
			printed := run(t, tc.Command(t, program, "smash-print"))
			if frames := decode(t, printed.Stderr); printed.Status != 0 || len(frames) != 1 || frames[0].Function != "smash" {
				t.Errorf("status %d\n%s", printed.Status, printed.Stderr)
			}
			crashed := run(t, tc.Command(t, program, "smash"))
			if frames := decode(t, crashed.Stderr); crashed.Status != killedBySEGV || len(frames) != 2 || frames[1].Function != "smash" {
				t.Errorf("status %d\n%s", crashed.Status, crashed.Stderr)
			}
		})
	}
}

func TestHardPlacesToCrash(t *testing.T) {
	t.Parallel()
	program := build(t, testbed.GCC, "crashes.c", "-O2")
	for _, s := range []scenario{
		{"malloc", killedBySEGV, "ruin_heap " + fromMain, "bad-access"},
		{"ruined-loader", killedBySEGV, "store " + fromMain, "null-dereference"},
		{"no-descriptors", killedBySEGV, "store " + fromMain, "null-dereference"},
	} {
		t.Run(s.name, func(t *testing.T) { s.check(t, testbed.GCC, program) })
	}
	t.Run("closed-log", func(t *testing.T) {
		dumps := t.TempDir()
		if result := run(t, testbed.Command{Args: []string{program, "closed-log", dumps}}); result.Status != killedBySEGV {
			t.Errorf("status %d", result.Status)
		}
		onlyDump(t, dumps)
	})
	t.Run("no-environment-in-dump", func(t *testing.T) {
		const secret = "hunter2-hunter2"
		dumps := t.TempDir()
		run(t, testbed.Command{Args: []string{program, "null", dumps}, Env: []string{"PASSWORD=" + secret}})
		if strings.Contains(string(testbed.Read(t, onlyDump(t, dumps))), secret) {
			t.Error("the dump holds the environment")
		}
	})
}

func TestTheCoreShowsTheCrashAndNotTheHandler(t *testing.T) {
	t.Parallel()
	program := build(t, testbed.GCC, "crashes.c", "-O2")
	for _, s := range scenarios[:3] {
		if s.kind == "" {
			continue
		}
		r := readDump(t, testbed.GCC.Core(t, program, s.name))
		for _, frame := range r.Threads[0].Frames {
			if strings.HasPrefix(frame.Function, "bt_") || frame.FoundBy == "signal" {
				t.Errorf("%s: the core is inside the handler", s.name)
			}
		}
		s.checkDump(t, crashes, r)
	}
}

func TestLLDBOpensTheDump(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "lldb-19")
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.I386, testbed.ARMv5, testbed.AArch64} {
		t.Run(tc.Name, func(t *testing.T) {
			program, dumps := build(t, tc, "crashes.c", "-O1", "-g"), t.TempDir()
			run(t, tc.Command(t, program, "null", dumps))
			stack := testbed.Output(t, "lldb-19", "--batch", "-o", "bt", "-c", onlyDump(t, dumps), program)
			rest := stack
			for _, want := range slices.Concat([]string{"SIGSEGV", "store"}, strings.Fields(fromMain)) {
				var found bool
				if _, rest, found = strings.Cut(rest, want); !found {
					t.Fatalf("lldb does not show %s:\n%s", want, stack)
				}
			}
		})
	}
}
