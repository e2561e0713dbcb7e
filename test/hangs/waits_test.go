//go:build linux

package hangs

import (
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

func crossed(how string) scene {
	return scene{how, []wait{
		{role: "deposit", kind: "mutex", name: "savings", owner: "audit"}, {role: "audit", kind: "mutex", name: "checking", owner: "deposit"},
	}, true}
}

func alone(how string) scene {
	return scene{how, []wait{{role: "twice", kind: "mutex", name: "checking", owner: "twice"}}, true}
}

func abandoned(how string) scene {
	return scene{how, []wait{{role: "queued", kind: "mutex", name: "checking", owner: "leaver", exited: true}}, false}
}

func joined(how string) scene {
	return scene{how, []wait{{role: "joiner", kind: "join", owner: "queued"}, {role: "queued", kind: "mutex", name: "checking", owner: "joiner"}}, true}
}

func behindWriter(how string) scene {
	return scene{how, []wait{
		{role: "writer", kind: "mutex", name: "checking", owner: "reader"}, {role: "reader", kind: "rwlock", name: "table", owner: "writer"},
	}, true}
}

func members(how, first, second string) scene {
	return scene{how, []wait{{role: "up", kind: "mutex", name: second, owner: "down"}, {role: "down", kind: "mutex", name: first, owner: "up"}}, true}
}

var (
	idle = scene{"idle", []wait{
		{role: "condition", kind: "condition", name: "changed"}, {role: "timed-condition", kind: "condition", name: "changed", timed: true},
		{role: "semaphore", kind: "semaphore", name: "tickets"}, {role: "rwlock", kind: "rwlock", name: "shelf"},
		{role: "sleep", kind: "sleep", timed: true}, {role: "futex", kind: "futex", name: "lookalike[0]"},
		{role: "read", kind: "io"}, {role: "write", kind: "io"}, {role: "recv", kind: "io"},
		{role: "poll", kind: "io", timed: true}, {role: "select", kind: "io"}, {role: "epoll", kind: "io"},
	}, false}
	timed = scene{"timed", []wait{
		{role: "deposit", kind: "mutex", name: "savings", owner: "audit", timed: true}, {role: "audit", kind: "mutex", name: "checking", owner: "deposit"},
	}, false}
	held = scene{"held", []wait{{role: "queued", kind: "mutex", name: "checking", owner: "main"}}, false}

	// fewScenes has one for each layout that is read.
	fewScenes = []scene{crossed("plain"), crossed("inherits"), joined("join"), behindWriter("rwlock"), abandoned("exited"), idle}
	allScenes = append([]scene{
		crossed("recursive"), crossed("checked"), crossed("robust"), crossed("shared"), crossed("robust-inherits"),
		alone("self"), alone("self-inherits"), abandoned("exited-inherits"), behindWriter("rwlock-write"), timed, held,
		members("members", "accounts[1].lock", "accounts[2].lock"), members("heap", "to->lock", "to->lock"),
	}, fewScenes...)
)

func play(t *testing.T, tc testbed.Toolchain, by look, scenes []scene, flags ...string) {
	t.Helper()
	program := tc.Build(t, source, append(flags, "-pthread", "-Wall", "-Wextra", "-Werror")...)
	for _, s := range scenes {
		t.Run(s.how, func(t *testing.T) {
			r, ids := by(t, tc, program, s.how)
			s.check(t, r, ids, !slices.Contains(flags, "-s"))
		})
	}
}

func TestEachSource(t *testing.T) {
	t.Run("pid", func(t *testing.T) { play(t, testbed.GCC, byPid, allScenes, "-g", "-O2") })
	t.Run("core", func(t *testing.T) { play(t, testbed.GCC, byCore, allScenes, "-g") })
	t.Run("timeout", func(t *testing.T) { play(t, testbed.GCC, byTimeout, fewScenes, "-g") })
	t.Run("pid under run", func(t *testing.T) { play(t, testbed.GCC, byPidUnderRun, fewScenes, "-g") })
	t.Run("gcore", func(t *testing.T) {
		play(t, testbed.GCC, byGcore, []scene{joined("join"), abandoned("exited"), idle}, "-g")
	})
}

// The cross toolchains' C libraries have no symbols but those that they export.
// Big-endian MIPS is in the next test: QEMU hands a priority-inheriting lock to the host's kernel unswapped, which garbles it.
func TestEachCPU(t *testing.T) {
	for _, tc := range []testbed.Toolchain{testbed.I386, testbed.ARMv5, testbed.Thumb2, testbed.AArch64, testbed.RISCV, testbed.MIPSLE} {
		t.Run(tc.Name, func(t *testing.T) { play(t, tc, byCore, fewScenes, "-g", "-O2") })
	}
	t.Run("i386 live", func(t *testing.T) { play(t, testbed.I386, byPid, []scene{joined("join"), idle}, "-g", "-O2") })
}

func TestStripped(t *testing.T) {
	t.Run("dynamic", func(t *testing.T) { play(t, testbed.I386, byCore, fewScenes, "-O2", "-s") })
	// With no name for any function, a semaphore is a futex like any other.
	bare := scene{"idle", slices.DeleteFunc(slices.Clone(idle.waits), func(w wait) bool { return w.kind == "semaphore" }), false}
	scenes := []scene{crossed("plain"), joined("join"), behindWriter("rwlock"), abandoned("exited"), bare}
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.I386Static, testbed.Thumb2, testbed.AArch64, testbed.MIPS} {
		t.Run("static "+tc.Name, func(t *testing.T) { play(t, tc, byCore, scenes, "-O2", "-s", "-static") })
	}
}

func TestMusl(t *testing.T) {
	ownerless := scene{"plain", []wait{{role: "deposit", kind: "mutex", name: "savings"}, {role: "audit", kind: "mutex", name: "checking"}}, false}
	// Its conditions are not found, since each waiter has a futex of its own.
	quiet := scene{"idle", append([]wait{{role: "condition", kind: "condition"}}, idle.waits[2:]...), false}
	play(t, testbed.Musl, byPid, []scene{ownerless, crossed("recursive"), joined("checked-join"), quiet}, "-g", "-O2")
}

func TestDescriptors(t *testing.T) {
	r, ids := byPid(t, testbed.GCC, testbed.GCC.Build(t, source, "-pthread"), "idle")
	for _, role := range []string{"read", "poll", "select"} {
		if w := threadOf(t, r, ids[role]).WaitsFor; len(w.Descriptors) != 1 || w.Descriptors[0].Number != ids["pipe"] || !strings.HasPrefix(w.Name, "pipe:") {
			t.Errorf("%s waits for %+v, want descriptor %d", role, w, ids["pipe"])
		}
	}
	checkHas(t, threadOf(t, r, ids["recv"]).WaitsFor.Name, " to 127.0.0.1:%d", ids["port"])
}

// A lock holds its owner's ID inside the namespace, and these reports have those outside.
func TestAnotherPIDNamespace(t *testing.T) {
	testbed.Need(t, "unshare")
	program := testbed.GCC.Build(t, source, "-g", "-pthread")
	for _, s := range []scene{joined("join"), abandoned("exited")} {
		parent, output := launch(t, testbed.Command{Args: []string{"unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", program, s.how}})
		ids := readRoles(output)
		if ids["ready"] != 1 {
			testbed.Skip(t, "no PID namespace can be made here")
		}
		pid := outerIDs(t, parent, ids)
		for _, r := range []*report.Report{sample(t, pid), reports.OfDump(t, gcore(t, pid), "-e", program)} {
			s.check(t, r, ids, true)
		}
	}
}

func TestCxx(t *testing.T) {
	const source = "testdata/locks.cpp"
	program := testbed.GCC.Build(t, source, "-g", "-std=c++17", "-pthread")
	for how, kind := range map[string]string{"mutex": "mutex", "recursive": "mutex", "timed": "mutex", "shared": "rwlock"} {
		pid, _ := launch(t, testbed.Command{Args: []string{program, how}})
		r := sampleUntil(t, pid, func(r *report.Report) bool { return len(r.Deadlocks) == 1 && len(r.Deadlocks[0]) == 2 })
		w := threadOf(t, r, r.Deadlocks[0][0]).WaitsFor
		checkHas(t, textOf(t, r), "at locks.cpp:%d waits for %s `this->to->mutex` at %s, which %d holds",
			testbed.Line(t, source, "second"), kind, w.Address, r.Deadlocks[0][1])
	}
}

func TestRust(t *testing.T) {
	testbed.Need(t, "rustc")
	program := t.TempDir() + "/locks"
	testbed.Output(t, "rustc", "-g", "--edition=2021", "testdata/locks.rs", "-o", program)
	pid, _ := launch(t, testbed.Command{Args: []string{program}})
	want := map[string]string{"locks": "join ", "restock": "mutex locks::LEDGER", "audit": "rwlock shop.stock", "serve": "condition shop.ordered"}
	r := sampleUntil(t, pid, func(r *report.Report) bool {
		return len(r.Threads) == len(want) && !slices.ContainsFunc(r.Threads, func(thread report.Thread) bool {
			return thread.WaitsFor == nil || thread.WaitsFor.Kind+" "+thread.WaitsFor.Name != want[thread.Name]
		})
	})
	checkHas(t, textOf(t, sampleUntil(t, pid, func(r *report.Report) bool { return r.Stalled })), "locks is stuck: every thread waits for another to wake it")
	if len(r.Deadlocks) > 0 {
		t.Errorf("Rust's locks keep no owner, but the deadlocks are %v", r.Deadlocks)
	}
}

func TestStall(t *testing.T) {
	program := testbed.Clang.Build(t, "testdata/stalls.cpp", "-g", "-std=c++17", "-pthread")
	for how, want := range map[string]string{
		"join": "waits for condition `queue.filled`", "future": "waits in std::__basic_future::wait, on `answer`", "upgrade": "waits for rwlock `table`",
		"timed": "", "signal": "", "shared": "", "sleep": "",
	} {
		pid := hung(t, program, how)["ready"]
		r := sampleUntil(t, pid, func(r *report.Report) bool {
			return r.Stalled || want == "" && !slices.ContainsFunc(r.Threads, func(thread report.Thread) bool { return thread.WaitsFor == nil })
		})
		if checkHas(t, textOf(t, r), "%s", want); r.Stalled != (want != "") {
			t.Errorf("%s: the report is\n%s", how, textOf(t, r))
		}
		if how == "future" && !reports.OfDump(t, gcore(t, pid)).Stalled {
			t.Error("the core shows no stall")
		}
	}
}
