//go:build linux

package process

import (
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

func TestARealJVM(t *testing.T) {
	testbed.Need(t, "java", "javac")
	const native = "testdata/jvm/native.c"
	library, classes := testbed.GCC.Build(t, native, "-g", "-shared", "-fPIC"), t.TempDir()
	testbed.Output(t, "javac", "-d", classes, "testdata/jvm/Crash.java")
	java := func(t *testing.T, mode string) *session {
		return watched(t, "java", "-XX:-UsePerfData", "-cp", classes, "Crash", mode, library)
	}
	t.Run("it recovers", func(t *testing.T) {
		s := java(t, "none")
		if s.finish(0); s.stderr() != "" {
			t.Errorf("it printed %s", s.stderr())
		}
	})
	cases := []struct{ mode, kind, says, function string }{
		{"jni", "null-dereference", "wrote", "Java_Crash_store"},
		{"unsafe", "null-dereference", "wrote", ""},
		{"abort", "abort", "abort", "Java_Crash_giveUp"},
	}
	for _, c := range cases {
		t.Run(c.mode, func(t *testing.T) {
			s := java(t, c.mode)
			s.finish(134)
			r := onlyReport(t, s.stderr())
			if r.Crash.Kind != c.kind || !strings.Contains(r.Crash.Summary, c.says) {
				t.Errorf("the crash is %+v", r.Crash)
			}
			if c.function != "" {
				checkStandsAt(t, r.Threads[0], native, c.function)
			}
		})
	}
}
