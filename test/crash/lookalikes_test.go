package crash

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
	cruntime "github.com/backtrail/backtrail/runtime"
)

const lookalikes = "testdata/lookalikes.c"

type lookalike struct{ name, signal, kind, phrase string }

var (
	onEveryCPU = []lookalike{
		{"returns_to_unloaded", "SIGSEGV", "bad-jump", "as when a library is unloaded"},
		{"faults_under_unloaded", "SIGSEGV", "null-dereference", "wrote"},
		{"runs_in_unloaded", "SIGSEGV", "bad-jump", "where nothing is mapped"},
		{"calls_unloaded", "SIGSEGV", "bad-jump", "through `stale`"},
		{"fiber_unmapped", "SIGSEGV", "bad-access", "its stack, which is not mapped"},
		{"stray_write", "SIGSEGV", "stack-smash", "of stray_write that something had overwritten"},
		{"counted_overrun", "SIGSEGV", "stack-smash", "overran"},
		{"nested_fault", "SIGSEGV", "null-dereference", "and its handler then aborted"},
		{"raised_after_return", "SIGSEGV", "null-dereference", "wrote"},
		{"alarm_raises_segv", "SIGSEGV", "other", "raised the signal itself"},
		{"aborts_after_assertion", "SIGABRT", "abort", "called abort"},
		{"assertion_handled", "SIGABRT", "assertion", "flag == 42"},
		{"killed_by_thread", "SIGABRT", "abort", "from within its own process"},
	}
	// QEMU's cores have no siginfo, and it passes on neither seccomp filters nor guard pages.
	onRealKernels = []lookalike{
		{"library_cut_short", "SIGBUS", "bad-access", "cut short"},
		{"killed_by_timer", "SIGABRT", "abort", "by a timer"},
		{"raises_sigsys", "SIGSYS", "other", "raised the signal itself"},
		{"raises_sigxcpu", "SIGXCPU", "other", "raised the signal itself"},
		{"raises_sigxfsz", "SIGXFSZ", "other", "raised the signal itself"},
		{"file_too_large", "SIGXFSZ", "other", "limit on file size"},
		{"seccomp_trap", "SIGSYS", "other", "which its seccomp filter forbids"},
		{"guard_in_mapping", "SIGSEGV", "stack-overflow", "calls deep"},
		{"guard_and_handler", "SIGSEGV", "stack-overflow", "calls deep"},
		{"pointer_into_guard", "SIGSEGV", "bad-access", "guard page"},
	}
	onAMD64 = []lookalike{
		{"privileged", "SIGSEGV", "other", "not allowed"},
		{"misaligned_vector", "SIGSEGV", "bad-access", "not aligned"},
		{"alignment_check", "SIGBUS", "bad-access", "not aligned"},
		{"writes_itself", "SIGSEGV", "bad-access", "read-only"},
		{"sanitizer_trap", "SIGILL", "illegal-instruction", "trap instruction"},
		{"scalar_overrun", "SIGSEGV", "stack-smash", "overran a buffer on the stack in scalar_overrun"},
		{"own_fiber", "SIGSEGV", "null-dereference", "wrote"},
		{"invalid_call", "SIGSEGV", "bad-jump", "jumped to an address that is not valid"},
	}
)

func (c lookalike) check(t *testing.T, r *report.Report) {
	t.Helper()
	checkCause(t, r, c.kind, c.phrase)
	saysDamaged := r.Threads[0].End == "damaged" || strings.Contains(strings.Join(r.Warnings, " "), "is damaged")
	if r.Crash.Signal != c.signal || c.kind != "stack-smash" && (saysDamaged || r.Crash.Overflow != nil) {
		t.Errorf("want %s, and no word of damage:\n%s", c.signal, describe(r))
	}
	if c.name == "stray_write" && r.Crash.Overflow.Variable != "" || c.name == "invalid_call" && r.Crash.Variable == "chosen" {
		t.Errorf("a bystander is blamed:\n%s", describe(r))
	}
}

func TestLookalikes(t *testing.T) {
	for _, build := range []struct {
		toolchain testbed.Toolchain
		level     string
		cases     []lookalike
	}{
		{testbed.GCC, "-O0", slices.Concat(onEveryCPU, onRealKernels, onAMD64)},
		{testbed.I386, "-O2", slices.Concat(onEveryCPU, onRealKernels)},
		{testbed.Thumb2, "-O1", onEveryCPU},
		{testbed.AArch64, "-O1", onEveryCPU},
		{testbed.RISCV, "-O1", onEveryCPU},
		{testbed.MIPS, "-O1", onEveryCPU},
	} {
		t.Run(build.toolchain.Name, func(t *testing.T) {
			t.Parallel()
			toolchain := build.toolchain
			program := toolchain.Build(t, lookalikes, "-g", build.level, "-pthread", "-fno-stack-protector")
			plugin := testbed.Read(t, toolchain.Build(t, lookalikes, "-g", "-DPLUGIN", "-shared", "-fPIC"))
			for _, c := range build.cases {
				t.Run(c.name, func(t *testing.T) {
					// One case destroys its copy.
					fresh := func() string { return testbed.Write(t, filepath.Join(t.TempDir(), "plugin.so"), plugin) }
					if c.check(t, fromCore(t, toolchain, program, c.name, fresh())); toolchain.Emulator == "" {
						c.check(t, fromRun(t, toolchain, program, c.name, fresh()))
					}
				})
			}
		})
	}
}

func TestLookalikesInTheRuntimesDumps(t *testing.T) {
	folder := t.TempDir()
	if err := cruntime.Write(folder); err != nil {
		t.Fatal(err)
	}
	program := testbed.GCC.Build(t, lookalikes, "-g", "-pthread", "-DRUNTIME", "-I", folder, filepath.Join(folder, cruntime.SourceName))
	plugin := testbed.GCC.Build(t, lookalikes, "-g", "-DPLUGIN", "-shared", "-fPIC")
	for _, c := range slices.Concat(onEveryCPU, onRealKernels) {
		if !slices.Contains([]string{"guard_in_mapping", "pointer_into_guard", "returns_to_unloaded", "killed_by_timer"}, c.name) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			command := testbed.Command{Args: []string{program, c.name, plugin}, Dir: t.TempDir()}
			result := command.Run(t)
			dumps, _ := filepath.Glob(filepath.Join(command.Dir, "*.dmp"))
			if len(dumps) != 1 {
				t.Fatalf("want one dump:\n%s", result.Stderr)
			}
			c.check(t, reports.OfDump(t, dumps[0]))
		})
	}
}

func TestTerminateNearAnException(t *testing.T) {
	program := testbed.GCC.Build(t, "testdata/lookalikes.cpp", "-g", "-pthread")
	checkCause(t, fromCore(t, testbed.GCC, program, "joinable"), "abort", "destroyed a std::thread that had not been joined")
	checkCause(t, fromCore(t, testbed.GCC, program, "pure"), "abort", "pure virtual")
	checkCause(t, fromCore(t, testbed.GCC, program, "rethrown"), "uncaught-exception", "std::runtime_error")
}

func TestADebuggersStopIsNoCrash(t *testing.T) {
	testbed.Need(t, "gdb")
	program, folder := testbed.GCC.Build(t, crashes, "-g", "-pthread"), t.TempDir()
	core := func(name string) string { return filepath.Join(folder, name) }
	testbed.Output(t, "gdb", "-batch", "-nx", "-ex", "break choose", "-ex", "run", "-ex", "gcore "+core("break"), "-ex", "stepi",
		"-ex", "gcore "+core("step"), "-ex", "continue", "-ex", "gcore "+core("trap"), "--args", program, "traps")
	for _, name := range []string{"break", "step"} {
		if r := reports.OfDump(t, core(name)); r.Crash != nil {
			t.Errorf("a %s is called a crash:\n%s", name, describe(r))
		}
	}
	checkCause(t, reports.OfDump(t, core("trap")), "breakpoint", "raised")
}
