package bench

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/testbed"
)

// BenchmarkDeadlock compares a core with one like it that has no waits to diagnose.
func BenchmarkDeadlock(b *testing.B) {
	program := testbed.GCC.Build(b, testbed.Root("test", "hangs", "testdata", "hangs.c"), "-g", "-O2", "-pthread")
	core := func() string { return testbed.GCC.Core(b, program, "crowd", filepath.Join(b.TempDir(), "log")) }
	stuck, plain := core(), core()
	forgetCalls(b, plain)
	for path, want := range map[string]bool{stuck: true, plain: false} {
		if text := testbed.Backtrail(b, "core", "--all", path).Output(b); strings.Contains(text, "is deadlocked") != want {
			b.Fatalf("the report is\n%s", text)
		}
	}
	for _, form := range []string{"--all", "--json"} {
		costs := measure(b, 21, ours(b, "core", form, stuck), ours(b, "core", form, plain))
		timeRatio("core "+form+", 2,000 threads with a deadlock", costs[0].wall, costs[1].wall, "no diagnosis", 1.1)
	}
}

// forgetCalls makes each thread of an x86-64 core seem to have been interrupted where it stands, and so to be running.
func forgetCalls(b *testing.B, core string) {
	const statusHeader, toRegisters = "\x05\x00\x00\x00\x50\x01\x00\x00\x01\x00\x00\x00CORE\x00\x00\x00\x00", 112
	file, err := os.OpenFile(core, os.O_RDWR, 0)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	parsed, err := elf.NewFile(file)
	if err != nil {
		b.Fatal(err)
	}
	segment := parsed.Progs[0]
	notes := make([]byte, segment.Filesz)
	if _, err := segment.ReadAt(notes, 0); err != nil {
		b.Fatal(err)
	}
	for _, status := range bytes.Split(notes, []byte(statusHeader))[1:] {
		binary.LittleEndian.PutUint64(status[toRegisters+8*x86.AMD64.Tracing.NumberWord:], ^uint64(0))
	}
	if _, err := file.WriteAt(notes, int64(segment.Off)); err != nil {
		b.Fatal(err)
	}
}
