package analyze_test

import (
	"bytes"
	"context"
	"io"
	"testing"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/analyze"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/core"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

// FuzzCore changes a real core in two places, its headers and notes and its live
// stack, and takes it through every stage.
func FuzzCore(f *testing.F) {
	program := testbed.GCC.Build(f, testbed.Root("test", "crash", "testdata", "crashes.c"), "-g", "-O1", "-pthread", "-static")
	path := testbed.GCC.Core(f, program, "in_handler")
	original := testbed.Read(f, path)
	finder, err := locate.NewFinder(context.Background(), locate.Options{Files: []string{program}, Sysroot: f.TempDir()})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { finder.Close() })
	const patched = 6 << 10
	s, err := core.Read(original, finder, snapshot.Hints{})
	if err != nil {
		f.Fatal(err)
	}
	stack := testbed.OffsetInCore(f, path, s.Threads[0].Registers.Value(s.Arch.SP))
	f.Add(original[:patched], original[stack:min(int(stack)+patched, len(original))])
	f.Fuzz(func(t *testing.T, head, frames []byte) {
		data := bytes.Clone(original)
		copy(data, head)
		copy(data[stack:], frames)
		s, err := core.Read(data, finder, snapshot.Hints{})
		if err != nil {
			return
		}
		built := analyze.Build(s, analyze.Options{Locals: true, Anatomy: true})
		var text bytes.Buffer
		if err := built.WriteText(&text, report.TextOptions{All: true}); err != nil {
			t.Fatal(err)
		}
		if bytes.ContainsAny(text.Bytes(), "\x1b\a\r\x00") || !utf8.Valid(text.Bytes()) {
			t.Fatalf("the report can steer a terminal: %q", &text)
		}
		if err := built.WriteJSON(io.Discard); err != nil || analyze.Signature(s) == "" {
			t.Fatalf("no JSON or no signature: %v", err)
		}
	})
}
