package patch_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/testbed"
)

func TestCountsAreThoseOfABuildWithHooks(t *testing.T) {
	t.Parallel()
	want := recordAlike(t, testbed.GCC, nil, testbed.GCC.Build(t, "testdata/shapes.c", "-finstrument-functions")).counts(t)
	for _, build := range []struct {
		testbed.Toolchain
		flags string
	}{
		{testbed.GCC, "-O0"},
		{testbed.GCC, "-O2 -fcf-protection"},
		{testbed.GCC, "-Os -fno-pie -no-pie"},
		{testbed.GCC, "-O2 -fno-asynchronous-unwind-tables -fno-plt"},
		{testbed.Clang, "-O2"},
		{testbed.Clang, "-Os"},
		{testbed.AArch64, "-O2"},
		{testbed.AArch64, "-Os -mbranch-protection=standard -mcmodel=tiny"},
	} {
		t.Run(build.Name+" "+build.flags, func(t *testing.T) {
			t.Parallel()
			r := recordAlike(t, build.Toolchain, nil, build.Build(t, "testdata/shapes.c", strings.Fields(build.flags)...))
			got := r.counts(t)
			maps.DeleteFunc(got, func(name string, _ int) bool { return strings.HasPrefix(name, "__") }) // libgcc's arithmetic
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s\n%s", diff, r.Stderr)
			}
			// twice jumps to add, and attempt calls compare back from a library after a longjmp.
			mustSay(t, strings.ReplaceAll(outline(r.calls(t)), "~", ""), " maybe(twice(add)) ", " attempt(climb!(leap!) compare) ")
		})
	}
}

func TestEveryRegisterIsKept(t *testing.T) {
	onEachCPU(t, func(t *testing.T, tc testbed.Toolchain) {
		r := recordAlike(t, tc, []string{"--only", "^idle$"}, tc.Build(t, "testdata/registers.c", "-O1"))
		if r.Stdout != "done\n" || r.counts(t)["idle"] != 8 {
			t.Errorf("%s%v", r.Stdout, r.counts(t))
		}
	})
}

func TestWhatCannotBeProvedSafeIsLeftAloneAndCounted(t *testing.T) {
	t.Parallel()
	r := recordAlike(t, testbed.GCC, nil, testbed.GCC.Build(t, "testdata/odd.c"))
	r.expect(t, "main(tiny entered enters counts_down cramped~(counts_down) after_cramped)")
	mustSay(t, r.Stderr, "patched 7 functions of odd, 1 of them with an exit that is not seen; left 4 alone",
		"code used as data: holds_data", "jumps that cannot be followed: 2", "no unwind table: no_table")
}

func TestUnwindersSeeTheStackAsItIsAlone(t *testing.T) {
	onEachCPU(t, func(t *testing.T, tc testbed.Toolchain) {
		flags := []string{"-O2", "-fnon-call-exceptions", "-pthread"}
		if tc.Emulator != "" {
			flags = append(flags, "-mbranch-protection=standard")
		}
		program := tc.Build(t, "testdata/unwinding.cpp", flags...)
		r := recordAlike(t, tc, nil, program, "throw")
		r.expect(t, "main(catcher(cleaner!(thrower!) after) catcher(cleaner(thrower)) faults(load!(on_fault!) load_here(on_fault!)))", "--function", "^main$")

		r = recordAlike(t, tc, nil, program, "tick")
		counts := r.counts(t)
		if r.Stdout != "interrupted, 0 lost\n" || counts["calls"] != counts["leaf"] || counts["jumps"] != counts["leaf"] {
			t.Errorf("%s%v", r.Stdout, counts)
		}
		if tc.Emulator == "" {
			// A handler with probes would have the hook that it interrupts start again, for ever.
			command := recordCommand(t, tc, r.path, []string{"--exclude", "on_tick"}, []string{program, "step"})
			mustSay(t, unwatched(t, command).Output(t), "interrupted, 0 lost")
		}
	})
}

func TestThreadsChildrenPluginsAndCoroutines(t *testing.T) {
	t.Parallel()
	// Lazy binding would itself overflow the coroutine's stack.
	program := testbed.GCC.Build(t, "testdata/lifetime.c", "-O2", "-pthread", "-Wl,-z,now")
	plugin := testbed.GCC.Build(t, "testdata/plugin.c", "-O2", "-shared", "-fPIC")
	want := map[string]int{"in_thread": 80000, "in_fork": 7, "in_exec": 1, "in_guest": 500, "in_coroutine": 10, "at_home": 510}
	for _, c := range []struct {
		flags []string
		more  map[string]int
	}{
		{nil, map[string]int{"main": 2, "thread": 4, "guest": 1, "repeat": 7, "resumable": 1, "use_plugin": 2}},
		{[]string{"--only", "^(in_(thread|fork|exec|guest|coroutine)|at_home|guest)$", "--only", "^plugin_", "--only", "^swapcontext$"},
			map[string]int{"guest": 1, "plugin_start": 2, "plugin_work": 2, "plugin_helper": 2, "swapcontext": 20}},
	} {
		r := recordAlike(t, testbed.GCC, c.flags, program, plugin)
		maps.Copy(c.more, want)
		if diff := cmp.Diff(c.more, r.counts(t)); diff != "" || r.report(t).Incomplete != "" {
			t.Errorf("with %q: %s\n%s", c.flags, diff, r.Stderr)
		}
	}
}

func TestRustPanics(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "rustc")
	program := filepath.Join(t.TempDir(), "panics")
	testbed.Output(t, "rustc", "-O", "-o", program, "testdata/panics.rs")
	calls := slices.DeleteFunc(recordAlike(t, testbed.GCC, nil, program).calls(t, "--function", "^panics::sum$"), func(c call) bool {
		return c.Function != "panics::sum" && c.Function != "panics::parse"
	})
	if got, want := outline(calls), "panics::sum(panics::parse panics::parse! panics::parse)"; got != want {
		t.Errorf("the calls are %s, want %s", got, want)
	}
}
