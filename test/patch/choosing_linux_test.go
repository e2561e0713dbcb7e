package patch_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/testbed"
)

func TestOnlyAndExclude(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"-O1", "-finstrument-functions"} {
		program := testbed.GCC.Build(t, "testdata/shapes.c", flag)
		r := recordAlike(t, testbed.GCC, []string{"--only", "^(attempt|climb|leap)$", "--exclude", "^climb$"}, program)
		if diff := cmp.Diff(map[string]int{"attempt": 100, "leap": 100}, r.counts(t)); diff != "" {
			t.Errorf("%s: %s", flag, diff)
		}
		mustSay(t, outline(r.calls(t)), "attempt(leap!) attempt(leap) attempt(leap) attempt(leap!)")
		if counts := recordAlike(t, testbed.GCC, []string{"--exclude", "^(add|main)$"}, program).counts(t); counts["add"]+counts["main"] != 0 || counts["last"] != 100 {
			t.Errorf("%s: %v", flag, counts)
		}
		mustSay(t, recordAlike(t, testbed.GCC, []string{"--only", "^absent$"}, program).Stderr, "no function matches --only ^absent$")
	}
}

func TestASeparateDebugFileServes(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "objcopy")
	program := testbed.GCC.Build(t, "testdata/shapes.c", "-g", "-O2")
	debug := filepath.Join(t.TempDir(), "shapes.debug")
	testbed.Output(t, "objcopy", "--only-keep-debug", program, debug)
	testbed.Output(t, "objcopy", "--strip-all", "--add-gnu-debuglink", debug, program)
	mustSay(t, recordAlike(t, testbed.GCC, nil, program).Stderr, "is stripped; install its debug file")
	if counts := recordAlike(t, testbed.GCC, []string{"--symbols", filepath.Dir(debug)}, program).counts(t); counts["choose"] != 100 {
		t.Errorf("the calls are %v", counts)
	}
}

func TestWhatCannotBePatchedIsNamed(t *testing.T) {
	t.Parallel()
	plain := testbed.GCC.Build(t, "testdata/odd.c")
	static := testbed.GCC.Build(t, "testdata/odd.c", "-static", "-s", "-finstrument-functions")
	mustSay(t, record(t, testbed.GCC, nil, testbed.Binary(t), "--help").Stderr, "is written in Go", "runtime/trace")
	mustSay(t, recordAlike(t, testbed.GCC, nil, static).Stderr, "is static; link it dynamically")
	r := record(t, testbed.GCC, nil, "sh", "-c", plain+"; "+static)
	mustSay(t, r.report(t).Incomplete, static, "is static and stripped")

	for script, isNamed := range map[string]bool{plain + "; env -i " + plain: true, plain + "; env " + plain: false} {
		unwatched(t, recordCommand(t, testbed.GCC, r.path, nil, []string{"sh", "-c", script})).Output(t)
		if why := r.report(t).Incomplete; isNamed {
			mustSay(t, why, plain, "was started with a cleared environment")
		} else if why != "" {
			t.Errorf("%s: %s", script, why)
		}
	}
}

func TestAMachineWithNoCompiler(t *testing.T) {
	t.Parallel()
	program, path := testbed.GCC.Build(t, "testdata/odd.c"), filepath.Join(t.TempDir(), "calls.trace")
	run := func(flags ...string) testbed.Result {
		command := testbed.Backtrail(t, append(append([]string{"trace", "record", "-o", path}, flags...), program)...)
		command.Env = []string{"PATH=" + t.TempDir(), "CC="}
		return command.Run(t)
	}
	if r := run(); r.Status != 125 || r.Stdout != "" {
		t.Errorf("the program ran unrecorded: %+v", r)
	} else {
		mustSay(t, r.Stderr, "no C compiler was found", "backtrail trace hooks", "--hooks")
	}
	mustSay(t, run("--hooks", program).Stderr, "was not written by `backtrail trace hooks` of this release")
	mustSay(t, run("--hooks", hooks(t, testbed.AArch64)).Stderr, "is for arm64, not amd64")
	r := run("--hooks", hooks(t, testbed.GCC))
	if _, err := os.Stat(path); err != nil || r.Status != 0 {
		t.Errorf("with the hooks given: %v: %+v", err, r)
	}
}
