//go:build linux

package process

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

func TestTheFaultThatKilledItIsReported(t *testing.T) {
	cases := []struct {
		mode   string
		status int
		kind   string
	}{
		{"returns", 139, "null-dereference"},
		{"raises_later", 139, "null-dereference"},
		{"raises_at_once", 139, "null-dereference"},
		{"kills", 139, "null-dereference"},
		{"aborts", 134, "null-dereference"},
		{"probes", 134, "null-dereference"},
		{"ignores", 139, "null-dereference"},
		{"blocks", 139, "null-dereference"},
		{"in_thread", 139, "null-dereference"},
		{"in_many_threads", 139, "null-dereference"},
		{"after_main", 139, "null-dereference"},
		{"overflows_with_handler", 139, "stack-overflow"},
		{"survives_then_aborts", 134, "abort"},
	}
	for _, toolchain := range []testbed.Toolchain{testbed.GCC, testbed.I386} {
		t.Run(toolchain.Name, func(t *testing.T) {
			subject := buildSubject(t, toolchain)
			for _, c := range cases {
				t.Run(c.mode, func(t *testing.T) {
					s := watched(t, subject, c.mode)
					s.finish(c.status)
					r := onlyReport(t, s.stderr())
					if r.Arch != toolchain.Arch || r.Crash.Kind != c.kind || r.Crash.Thread != r.Threads[0].ID {
						t.Errorf("the crash is %+v on %s, want %s", r.Crash, r.Arch, c.kind)
					}
					if c.kind == "null-dereference" {
						checkStandsAt(t, r.Threads[0], subjectSource, "fault")
					}
				})
			}
		})
	}
}

func TestThreadsAndChildren(t *testing.T) {
	subject := buildSubject(t, testbed.GCC)
	t.Run("a handled fault is no crash", func(t *testing.T) {
		s := watched(t, subject, "survives")
		s.expect("survived")
		if s.finish(0); s.stderr() != "" {
			t.Errorf("it printed %s", s.stderr())
		}
	})
	t.Run("every thread is listed by name", func(t *testing.T) {
		s := watched(t, subject, "in_thread")
		s.finish(139)
		threads := onlyReport(t, s.stderr()).Threads
		if len(threads) != 2 || threads[0].Name != "worker" || threads[1].Name != "subject" {
			t.Errorf("the threads are %+v", threads)
		}
	})
	t.Run("a thread runs another program", func(t *testing.T) {
		s := watched(t, subject, "execs_from_thread", subject, "fault")
		s.finish(139)
		checkStandsAt(t, onlyReport(t, s.stderr()).Threads[0], subjectSource, "fault")
	})
	t.Run("each child has a report, and its parent sees it die", func(t *testing.T) {
		s := watched(t, subject, "in_children")
		for range 3 {
			s.expect("signal 11")
		}
		s.finish(0)
		all := reports(t, s.stderr())
		if len(all) != 3 {
			t.Fatalf("there are %d reports, want 3", len(all))
		}
		for _, r := range all {
			checkStandsAt(t, r.Threads[0], subjectSource, "fault")
		}
	})
	t.Run("a seccomp filter kills it", func(t *testing.T) {
		s := watched(t, subject, "is_filtered")
		s.finish(128 + 31)
		checkStandsAt(t, onlyReport(t, s.stderr()).Threads[0], subjectSource, "is_filtered")
	})
	t.Run("the core is still written, and agrees", func(t *testing.T) {
		output := filepath.Join(t.TempDir(), "report.json")
		core := testbed.GCC.Core(t, testbed.Binary(t), "run", "--json", "-o", output, subject, "in_thread")
		live := onlyReport(t, string(testbed.Read(t, output)))
		dumped := onlyReport(t, testbed.Backtrail(t, "core", "--json", core).Output(t))
		samePCs := func(a, b report.Thread) bool {
			return slices.EqualFunc(a.Frames, b.Frames, func(a, b report.Frame) bool { return a.SP == b.SP && a.Function == b.Function })
		}
		if live.Crash.Summary != dumped.Crash.Summary || !slices.EqualFunc(live.Threads, dumped.Threads, samePCs) {
			t.Errorf("live: %+v\ncore: %+v", live, dumped)
		}
	})
}

func TestTimeoutShowsEveryProcessAndEndsIt(t *testing.T) {
	subject := buildSubject(t, testbed.GCC)
	for _, timeout := range timeouts {
		s := begin(t, testbed.Binary(t), "run", "--json", "--timeout", timeout, "sh", "-c", subject+" waits; true")
		s.wait(124)
		all := reports(t, s.stderr())
		if len(all) < 2 || !standsAt(t, all[1].Threads[0], subjectSource, "await_input") {
			continue
		}
		if all[0].Crash.Kind != "timeout" || all[1].Crash.Kind != "timeout" || len(all[1].Threads) != 4 {
			t.Errorf("the reports are %+v", all)
		}
		awaitState(t, all[1].Process, "Z")
		return
	}
	t.Error("no report showed the program at its wait")
}

func TestRuntimesThatHandleTheirOwnFaults(t *testing.T) {
	check := func(t *testing.T, s *session, kind, function string) {
		t.Helper()
		s.finish(134)
		r := onlyReport(t, s.stderr())
		named := slices.ContainsFunc(r.Threads[0].Frames, func(f report.Frame) bool { return strings.Contains(f.Function, function) })
		if r.Crash.Kind != kind || !named {
			t.Errorf("the crash is %+v, want %s in %s: %+v", r.Crash, kind, function, r.Threads[0].Frames)
		}
	}
	t.Run("Rust", func(t *testing.T) {
		testbed.Need(t, "rustc")
		program := filepath.Join(t.TempDir(), "deep")
		testbed.Output(t, "rustc", "-g", "-o", program, "testdata/deep.rs")
		check(t, watched(t, program), "stack-overflow", "deep::descend")
	})
	t.Run("Go", func(t *testing.T) {
		program := filepath.Join(t.TempDir(), "nil")
		testbed.Output(t, "go", "build", "-o", program, "testdata/nil.go")
		check(t, watched(t, "env", "GOTRACEBACK=crash", program), "null-dereference", "main.store")
	})
}
