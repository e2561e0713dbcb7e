package minidump_test

import (
	"bytes"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/backtrail/backtrail/internal/format/minidump"
	"github.com/backtrail/backtrail/internal/format/minidump/dumptest"
)

const packedMemory = 0x42540002

func TestPackedMemoryContinuesSteadySteps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, step := rapid.Uint32().Draw(t, "first"), rapid.Uint32().Draw(t, "step")
		count := rapid.Uint16Range(0, 500).Draw(t, "count")
		want := dumptest.Bytes(uint32(7), first, uint32(7), first+step)
		b := dumptest.New(minidump.ARM, minidump.Linux)
		b.Stream(packedMemory, uint64(0x1000), uint32(4), uint32(2), uint16(0), uint16(4), want, 2*count, uint16(0))
		for i := range uint32(count) {
			want = append(want, dumptest.Bytes(uint32(7), first+(i+2)*step)...)
		}
		f, err := minidump.Parse(b.Bytes())
		if err != nil || len(f.Memory) != 1 || f.Memory[0].Address != 0x1000 || !bytes.Equal(f.Memory[0].Data, want) {
			t.Fatalf("got %v, %v", f, err)
		}
	})
}

func TestRefusals(t *testing.T) {
	with := func(kind minidump.StreamType, fields ...any) []byte {
		b := dumptest.New(minidump.AMD64, minidump.Linux)
		b.Stream(kind, fields...)
		return b.Bytes()
	}
	bomb := bytes.Repeat([]byte{0xff, 0xff, 0, 0}, 1000)
	for want, data := range map[string][]byte{
		"inside its header": []byte("MDMP"),
		"header is damaged": append([]byte("MDMP"), make([]byte, 28)...),
		"newer backtrail":   with(minidump.RuntimeInfo, uint32(2)),
		"stack is damaged":  with(packedMemory, uint64(0), uint32(3), uint32(1)),
		"limit of 256 MiB":  with(packedMemory, uint64(0), uint32(8), uint32(1), bomb),
		"kind of machine":   with(0)[:40],
	} {
		if _, err := minidump.Parse(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
