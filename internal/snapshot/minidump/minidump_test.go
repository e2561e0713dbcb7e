package minidump

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm"
	"github.com/backtrail/backtrail/internal/cpu/arm64"
	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/format/minidump"
	"github.com/backtrail/backtrail/internal/format/minidump/dumptest"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/snapshot"
)

const threadList, moduleList, memory64List, memoryInfoList, threadNames = 3, 4, 9, 16, 24

// context returns a CONTEXT with values at some offsets.
func context(size int, fields map[int]any) []byte {
	data := make([]byte, size)
	for offset, value := range fields {
		copy(data[offset:], dumptest.Bytes(value))
	}
	return data
}

func x86Context(pc, sp uint32) []byte {
	return context(716, map[int]any{0: uint32(0x10007), 184: pc, 196: sp})
}

func x64Context(cs uint16, pc, sp uint64) []byte {
	return context(1232, map[int]any{48: uint32(0x10000b), 56: cs, 248: pc, 152: sp, 416: uint64(0xf00d)})
}

func read(t testing.TB, data []byte) (*snapshot.Snapshot, error) {
	finder, err := locate.NewFinder(t.Context(), locate.Options{Sysroot: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { finder.Close() })
	return Read(data, finder, snapshot.Hints{})
}

func mustRead(t *testing.T, b *dumptest.Builder) *snapshot.Snapshot {
	t.Helper()
	s, err := read(t, b.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func expect(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func places(s *snapshot.Snapshot) (all [][3]uint64) {
	for _, thread := range s.Threads {
		all = append(all, [3]uint64{uint64(thread.ID), thread.Registers.Value(s.Arch.PC), thread.Registers.Value(s.Arch.SP)})
	}
	return all
}

// wow64Dump has a thread in 32-bit code, one in a system call, and one whose x86 registers were not kept.
func wow64Dump() *dumptest.Builder {
	const teb, area = 0x7000_0000, 0x9_0000
	b := dumptest.New(minidump.AMD64, minidump.WindowsNT)
	inKernel := x64Context(0x33, 0x7ffe_0000_1000, 0x8_0000)
	b.Stream(threadList, uint32(3), b.Thread(1, teb, inKernel), b.Thread(2, 0, inKernel), b.Thread(3, 0, inKernel))
	b.Stream(threadNames, uint32(1), uint32(2), uint64(b.String("wörker 🧵")))
	b.Stream(moduleList, uint32(3), b.Module(`C:\app.exe`, 0x40_0000, nil), b.Module(`C:\Windows\System32\ntdll.dll`, 0x7ffe_0000_0000, nil),
		b.Module(`C:\high.dll`, 0xffff_ffff_9000_0000, nil))
	b.Exception(minidump.Exception{Thread: 2, Code: 0xc0000005, Parameters: []uint64{1, 0xffff_ffff_8000_0004}, Context: x64Context(0x23, 0x40_1000, 0x19_0000)})
	memory := b.Add(uint64(area), uint32(0), x86Context(0x40_2000, 0x29_0000))
	b.Stream(memory64List, uint64(2), uint64(memory.Offset), []uint64{teb + 0x1488, 8, area, 720})
	b.Stream(memoryInfoList, uint32(16), uint32(48), uint64(2),
		[]uint64{0x40_1000, 0, 0, 0x1000}, []uint32{0x1000, 0x20, 0, 0}, []uint64{0x50_0000, 0, 0, 0x1000}, []uint32{0x10000, 1, 0, 0})
	return b
}

func TestA32BitProcessDumpedByA64BitTool(t *testing.T) {
	s := mustRead(t, wow64Dump())
	expect(t, s.Arch.Name, "386")
	expect(t, places(s), [][3]uint64{{2, 0x40_1000, 0x19_0000}, {1, 0x40_2000, 0x29_0000}})
	expect(t, s.Threads[0].Name, "wörker 🧵")
	expect(t, s.Threads[0].Vector[21][:2], []byte{0x0d, 0xf0})
	expect(t, s.Fault, &snapshot.Fault{Thread: 2, Exception: 0xc0000005, MayBePause: true, Parameters: []uint64{1, 0x8000_0004}, Address: 0x8000_0004, HasAddress: true})
	expect(t, []uint64{s.Modules[0].Base, s.Modules[len(s.Modules)-1].Base, uint64(len(s.Modules))}, []uint64{0x40_0000, 0x9000_0000, 2})
	expect(t, s.Regions, []snapshot.Region{{Start: 0x40_1000, End: 0x40_2000, Readable: true, Executable: true}})
	expect(t, len(s.Warnings) == 1 && strings.Contains(s.Warnings[0], "1 thread. A 64-bit tool"), true)
}

func linuxDump(processor uint16, e minidump.Exception) *dumptest.Builder {
	b := dumptest.New(processor, minidump.Linux)
	// The array is padded to 8 bytes, as some versions of Breakpad write it.
	b.Stream(threadList, uint64(1), b.Thread(7, 0, e.Context))
	b.Stream(moduleList, uint32(1), b.Module("app", 0x1_0000, append([]byte("LEpB"), bytes.Repeat([]byte{0xab}, 20)...)))
	b.Stream(minidump.LinuxMaps, []byte("00010000-00020000 r-xp 00000000 08:01 5 /srv/my app\n"))
	e.Thread = 7
	b.Exception(e)
	return b
}

func TestLinuxContexts(t *testing.T) {
	for _, c := range []struct {
		processor uint16
		arch      *cpu.Arch
		context   []byte
	}{
		{minidump.X86, x86.I386, x86Context(0x1234, 0x8000)},
		{minidump.AMD64, x86.AMD64, x64Context(0x33, 0x1234, 0x8000)},
		{minidump.ARM, arm.Arch, context(368, map[int]any{0: uint32(0x40000002), 64: uint32(0x1234), 56: uint32(0x8000)})},
		{minidump.ARM64, arm64.Arch, context(912, map[int]any{0: uint32(0x400007), 264: uint64(0x1234), 256: uint64(0x8000)})},
		{minidump.OldARM64, arm64.Arch, context(796, map[int]any{0: uint32(0x80000006), 264: uint64(0x1234), 256: uint64(0x8000)})},
	} {
		s := mustRead(t, linuxDump(c.processor, minidump.Exception{Code: snapshot.SIGSEGV, Flags: 1, Address: 8, Context: c.context}))
		expect(t, s.Arch.Name, c.arch.Name)
		expect(t, places(s), [][3]uint64{{7, 0x1234, 0x8000}})
		expect(t, s.Fault, &snapshot.Fault{Thread: 7, Signal: snapshot.SIGSEGV, Code: 1, HasCode: true, Address: 8, HasAddress: true})
		expect(t, []any{s.Program, len(s.Modules[0].ID)}, []any{"/srv/my app", 20})
	}
}

func TestWhoSentTheSignal(t *testing.T) {
	const tkill = 0xfffffffa
	dump := func(e minidump.Exception, writer minidump.StreamType) *snapshot.Fault {
		e.Context = x86Context(1, 1)
		b := linuxDump(minidump.X86, e)
		b.Stream(writer, uint32(1))
		return mustRead(t, b).Fault
	}
	expect(t, dump(minidump.Exception{Code: 6, Flags: tkill, Address: 1000<<32 | 55}, 0), &snapshot.Fault{Thread: 7, Signal: 6, Code: -6, HasCode: true, Sender: 55})
	expect(t, dump(minidump.Exception{Code: 11, Parameters: []uint64{55, 1000}}, minidump.CrashpadInfo), &snapshot.Fault{Thread: 7, Signal: 11, HasCode: true, Sender: 55})
	expect(t, dump(minidump.Exception{Code: 11, Address: 55}, minidump.RuntimeInfo), &snapshot.Fault{Thread: 7, Signal: 11, HasCode: true, Sender: 55})
	expect(t, dump(minidump.Exception{Code: 11, Address: 55}, 0), &snapshot.Fault{Thread: 7, Signal: 11, Address: 55, HasAddress: true})
	expect(t, dump(minidump.Exception{Code: 0xffffffff}, 0), (*snapshot.Fault)(nil))
}

func FuzzRead(f *testing.F) {
	f.Add(wow64Dump().Bytes())
	packed := linuxDump(minidump.AMD64, minidump.Exception{Code: 11, Context: x64Context(0x33, 1, 1)})
	packed.Stream(0x42540002, uint64(0x1000), uint32(8), uint32(1), []uint16{3, 1}, uint64(5))
	f.Add(packed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := read(t, data); err == nil && (len(s.Threads) == 0 || s.Fault != nil && s.Fault.Thread != s.Threads[0].ID) {
			t.Errorf("the crashed thread is not first: %+v", s)
		}
	})
}
