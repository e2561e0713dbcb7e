package minidump

import (
	"bytes"
	"testing"

	"github.com/backtrail/backtrail/internal/format/minidump/dumptest"
	"github.com/backtrail/backtrail/internal/snapshot"
)

const releasedPC, releasedSP = 0x1_0100, 0x7000_0000

// version1 is a dump as the first release's runtime wrote it, with each of its streams. Every later release must read
// it: never change it. Its stack is 8 plain bytes and then the words 7, 10, 7, 20, 7, 30, 7, 40, 5, which are packed.
func version1(processor uint16, windows bool, word int, context []byte) *dumptest.Builder {
	const thread = 43
	platform, exception := uint32(0x8201), dumptest.Bytes(uint32(11), uint32(1), uint64(0), uint64(0x18), [128]byte{})
	path, id := "/bin/p", append([]byte("LEpB"), bytes.Repeat([]byte{0xab}, 20)...)
	if windows {
		platform, exception = 2, dumptest.Bytes(uint32(0xc0000005), [12]byte{}, uint64(releasedPC), uint64(2), [15]uint64{1, 0x18})
		path, id = `C:\p.exe`, dumptest.Bytes([]byte("RSDS"), bytes.Repeat([]byte{0xab}, 20), []byte("p.pdb\x00"))
	}
	b := dumptest.New(processor, platform)
	stack, registers := b.Add([]byte("the top.")), b.Add(context)
	b.Stream(0x42540002, uint64(releasedSP+8), uint32(word), uint32(2),
		[]uint16{0, 4}, words(word, 7, 10, 7, 20), []uint16{4, 1}, words(word, 5))
	b.Stream(3, uint32(1), uint32(thread), [20]byte{}, uint64(releasedSP), stack, registers)
	b.Stream(6, uint64(thread), exception, registers)
	b.Stream(15, []uint32{24, 1, 42, 0, 0, 0})
	b.Stream(0x42540001, uint32(1))
	if !windows {
		b.Stream(0x47670009, []byte("00010000-00020000 r-xp 00000000 08:01 7 /bin/p\n"))
		b.Stream(24, uint32(1), uint32(thread), uint64(b.String("worker")))
	}
	b.Stream(4, uint32(1), b.Module(path, 0x1_0000, id))
	b.Stream(5, uint32(2), uint64(releasedSP), stack, uint64(releasedPC), b.Add([]byte("code")))
	return b
}

func words(size int, values ...uint64) (data []byte) {
	for _, value := range values {
		data = append(data, dumptest.Bytes(value)[:size]...)
	}
	return data
}

func TestTheReleasedRuntimesDumpsOpenWhole(t *testing.T) {
	pc32, sp32, pc64, sp64 := uint32(releasedPC), uint32(releasedSP), uint64(releasedPC), uint64(releasedSP)
	for name, c := range map[string]struct {
		processor uint16
		windows   bool
		word      int
		context   []byte
	}{
		"x86":         {0, false, 4, x86Context(pc32, sp32)},
		"x86-64":      {9, false, 8, x64Context(0x33, pc64, sp64)},
		"ARM":         {5, false, 4, context(368, map[int]any{0: uint32(0x40000002), 56: sp32, 64: pc32})},
		"AArch64":     {0x8003, false, 8, context(796, map[int]any{0: uint64(0x80000006), 256: sp64, 264: pc64})},
		"Windows x86": {0, true, 4, x86Context(pc32, sp32)},
		"Windows x64": {9, true, 8, x64Context(0x33, pc64, sp64)},
	} {
		t.Run(name, func(t *testing.T) {
			s := mustRead(t, version1(c.processor, c.windows, c.word, c.context))
			expect(t, places(s), [][3]uint64{{43, releasedPC, releasedSP}})
			expect(t, []any{s.Process, s.Fault.Thread, s.Fault.Address, s.Fault.HasAddress}, []any{42, 43, uint64(0x18), true})
			stack := append([]byte("the top."), words(c.word, 7, 10, 7, 20, 7, 30, 7, 40, 5)...)
			expect(t, snapshot.Read(s, releasedSP, len(stack)), stack)
			expect(t, string(snapshot.Read(s, releasedPC, 4)), "code")
			m := s.ModuleAt(releasedPC)
			expect(t, []any{m.Main, m.ID}, []any{true, bytes.Repeat([]byte{0xab}, 20)})
			if c.windows {
				expect(t, []any{m.Path, s.Fault.Exception}, []any{`C:\p.exe`, uint32(0xc0000005)})
			} else {
				expect(t, []any{m.Path, s.Fault.Signal, s.Threads[0].Name, s.RegionAt(releasedPC).Executable}, []any{"/bin/p", 11, "worker", true})
			}
		})
	}
}
