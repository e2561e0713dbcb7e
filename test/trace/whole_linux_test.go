package trace_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cache"
	"github.com/backtrail/backtrail/internal/testbed"
)

// hookFormat is what hooks.c prints.
const hookFormat = `-DFORMAT="%s %p %p\n"`

// expectGap checks that a trace has some calls, and names a file whose calls it lacks.
func (r recording) expectGap(t *testing.T, calls int, file, why string) {
	t.Helper()
	table := r.report(t)
	if table.Calls != calls || strings.Count(table.Incomplete, filepath.Base(file)+" (process") != 1 || !strings.Contains(table.Incomplete, why) {
		t.Errorf("%d calls and incomplete %q, want %d and that %s %s", table.Calls, table.Incomplete, calls, file, why)
	}
	if r.Status != 0 || strings.Contains(r.Stderr, "ld.so") {
		t.Errorf("the program was disturbed: status %d\n%s", r.Status, r.Stderr)
	}
}

func library(t *testing.T, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "libplugin.so")
	testbed.Output(t, slices.Concat([]string{"gcc", "-g", "-shared", "-fPIC", "-finstrument-functions", "-DHELPER=helper", "-o", path}, flags)...)
	return path
}

func TestChildrenWithOtherSurroundings(t *testing.T) {
	t.Parallel()
	first := recorded.build(t, "family.c")
	for name, second := range map[string]string{
		"cleared environment": "env -i " + first,
		"own preload":         "LD_PRELOAD=libm.so.6 " + first,
		"no preload":          "env -u LD_PRELOAD sh -c '\"$0\" \"$@\"' " + first,
		"little memory":       "ulimit -v 40000; " + first,
		"linked":              "env -i " + linked.build(t, "family.c"),
		"static":              "env -i " + way{testbed.GCC, true, []string{"-static"}}.build(t, "family.c"),
		"musl":                "env -i " + way{Toolchain: testbed.Musl, linked: true}.build(t, "family.c"),
		"another word size":   way{Toolchain: testbed.I386}.build(t, "family.c"),
	} {
		t.Run(name, func(t *testing.T) {
			r := recorded.record(t, "sh", "-c", first+" work 1; "+second+" work 2")
			if r.expectCounts(t, map[string]int{"main": 2, "work": 2, "leaf": 3}); r.Stderr != "" {
				t.Errorf("it said %s", r.Stderr)
			}
		})
	}
}

func TestAddedVariablesAreHidden(t *testing.T) {
	eachWay(t, []way{recorded, linked, {Toolchain: testbed.I386}, {Toolchain: testbed.Musl, linked: true}}, func(t *testing.T, w way) {
		program := w.build(t, "environment.c")
		for _, variables := range [][]string{nil, {"A=1"}, {"LD_PRELOAD=", "B=2"}} {
			args := slices.Concat([]string{"env", "-i"}, variables, []string{program, "last"})
			r := recorded.record(t, args...)
			if r.expect(t, "main"); r.Stdout != testbed.Output(t, args...) {
				t.Errorf("with %q it printed\n%s", variables, r.Stdout)
			}
		}
	})
}

func TestChildrenThatCannotRecordAreNamed(t *testing.T) {
	t.Parallel()
	first := recorded.build(t, "family.c")
	check := func(name, command, program, why string) {
		t.Run(name, func(t *testing.T) {
			recorded.record(t, "sh", "-c", first+" work 1; "+command+" "+program+" work 2").expectGap(t, 3, program, why)
		})
	}
	check("static", "", recorded.build(t, "family.c", "-static"), "is static")
	check("own hooks", "", recorded.build(t, "family.c", "testdata/hooks.c", hookFormat), "has hooks of its own")
	check("hidden hooks", "", recorded.build(t, "family.c", "testdata/hooks.c", hookFormat, "-fvisibility=hidden"), "has hooks of its own")
	check("too little memory", "ulimit -v 8000;", first, "too little address space")
	check("sanitizer", "env -i", recorded.build(t, "family.c", "-fsanitize=address"), "AddressSanitizer")
	t.Run("namespace", func(t *testing.T) {
		if exec.Command("unshare", "--user", "--ipc", "true").Run() != nil {
			testbed.Skip(t, "this user may not make namespaces")
		}
		recorded.record(t, "sh", "-c", first+" work 1; unshare --user --ipc "+first+" work 2").expectGap(t, 3, first, "another IPC namespace")
	})
	// Only root can become another user. A namespace does not make one.
	if os.Geteuid() == 0 {
		check("another user", "setpriv --reuid 65534 --inh-caps +dac_override --ambient-caps +dac_override", first, "another user")
	} else {
		check("set-uid", "/bin/mount --version #", "/bin/mount", "set-uid")
	}
}

func TestDescendantsThatStartLate(t *testing.T) {
	t.Parallel()
	program, gate := recorded.build(t, "family.c"), filepath.Join(t.TempDir(), "gate")
	testbed.Output(t, "mkfifo", gate)
	r := recorded.record(t, "sh", "-c", "(read line <"+gate+") >/dev/null 2>&1 & "+program+" work 1")
	if err := os.WriteFile(gate, []byte("\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.expectGap(t, 3, "sh", "ran on after the recording")
}

func TestLibrariesThatBindElsewhere(t *testing.T) {
	eachWay(t, bothWays, func(t *testing.T, w way) {
		opener, plugin := w.build(t, "opener.c"), library(t, "testdata/plugin.c")
		w.record(t, opener, "deep", plugin).expect(t, "main(entry(helper))")
		w.record(t, opener, "plain", library(t, "testdata/plugin.c", "-Wl,-Bsymbolic")).expect(t, "main(entry(helper))")
		w.record(t, opener, "dlmopen", plugin).expectGap(t, 1, plugin, "dlmopen")
		w.record(t, opener, "dlmopen", plugin, "dlclose").expectGap(t, 1, plugin, "dlmopen")
		if w.linked {
			return
		}
		w.record(t, opener, "dlmopen", plugin, "_exit").expectGap(t, 1, plugin, "dlmopen")
		selfish := library(t, "testdata/plugin.c", "testdata/hooks.c", hookFormat, "-Wl,-Bsymbolic")
		for _, end := range []string{"dlclose", "_exit"} {
			w.record(t, opener, "plain", selfish, end).expectGap(t, 1, selfish, "has hooks of its own")
		}
	})
}

func TestALibrarysOwnHooksStillRun(t *testing.T) {
	t.Parallel()
	hooks := library(t, "testdata/hooks.c", hookFormat, "testdata/plugin.c")
	program := recorded.build(t, "family.c", "-no-pie", "-Wl,--no-as-needed", hooks)
	r := recorded.record(t, program, "work", "2")
	r.expect(t, "main(work(leaf leaf))")
	alone := testbed.Output(t, program, "work", "2")
	if got, want := len(strings.Fields(r.Stdout)), len(strings.Fields(alone)); got != want || want == 0 {
		t.Errorf("its hooks printed\n%s\nand alone\n%s", r.Stdout, alone)
	}
}

func TestChildrenThatShareMemory(t *testing.T) {
	eachWay(t, []way{recorded, linked, {Toolchain: testbed.Musl, linked: true}, {Toolchain: testbed.I386}}, func(t *testing.T, w way) {
		program := w.build(t, "crowd.c", "-O1", "-pthread")
		w.record(t, program, "clone", "2", "100000").expectCounts(t, map[string]int{"main": 1, "child": 4, "in_child": 400000, "in_parent": 200000})
		w.record(t, program, "clone", "100", "3").expectCounts(t, map[string]int{"main": 1, "child": 200, "in_child": 600, "in_parent": 300})
	})
}

func TestMoreThreadsThanCanRecord(t *testing.T) {
	t.Parallel()
	program := recorded.build(t, "crowd.c", "-pthread")
	recorded.record(t, program, "threads", "600").expectCounts(t, map[string]int{"main": 1, "thread": 600, "in_child": 600, "in_parent": 1})
	const threads = 8300
	r := recorded.record(t, program, "threads", "8300")
	table := r.report(t)
	if r.Status != 0 || table.Lost == 0 || table.Calls+table.Lost != 2*threads+2 || table.counts()["in_parent"] != 1 || table.Incomplete == "" {
		t.Errorf("status %d, and the report is %+v", r.Status, table)
	}
}

func TestRecordingTakesLittleAddressSpace(t *testing.T) {
	t.Parallel()
	if r := recorded.record(t, recorded.build(t, "crowd.c", "-pthread"), "limit", "64"); r.Status != 0 {
		t.Errorf("the program could not have 32 of its 64 MB: %+v", r)
	}
}

func TestDamagedHooksAreRebuilt(t *testing.T) {
	t.Parallel()
	program, dir := recorded.build(t, "family.c"), t.TempDir()
	for _, damage := range []func([]byte) []byte{
		func([]byte) []byte { return nil },
		func(data []byte) []byte { data[len(data)/3]++; return data },
		nil,
	} {
		r := recording{args: []string{filepath.Join(t.TempDir(), "calls.trace")}}
		command := recorded.command(t, r.path(), program, "work", "1")
		command.Env = []string{"BACKTRAIL_CACHE=" + dir}
		if err := os.WriteFile(filepath.Join(dir, cache.Indexes), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		r.Result = command.Run(t)
		r.expect(t, "main(work(leaf))")
		cached, _ := filepath.Glob(filepath.Join(dir, "preload", "*"))
		if len(cached) != 1 {
			t.Fatalf("the cache holds %q", cached)
		}
		if damage != nil {
			if err := os.WriteFile(cached[0], damage(testbed.Read(t, cached[0])), 0o700); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// The environment is changed through the registers, which differ for each CPU.
func TestAClearedEnvironmentOnABoard(t *testing.T) {
	t.Parallel()
	program := way{testbed.ARMv5, true, []string{"-static"}}.build(t, "environment.c")
	out := testbed.ARMBoard.Run(t, map[string]string{"/bin/program": program}, "backtrail trace record -o calls.trace -- env -i A=1 /bin/program last >printed")
	recording{args: []string{filepath.Join(out, "calls.trace")}}.expect(t, "main")
	if printed := string(testbed.Read(t, filepath.Join(out, "printed"))); printed != "A=1\nA=1\n2 last 1\n" {
		t.Errorf("it printed %q", printed)
	}
}
