package snapshot

import (
	"bytes"
	stdelf "debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/testbed"
)

const base = 0x7000_0000

func library(t *testing.T, code string, flags ...string) []byte {
	t.Helper()
	source := testbed.Write(t, filepath.Join(t.TempDir(), "part.c"), code)
	return testbed.Read(t, testbed.GCC.Build(t, source, append(flags, "-g", "-shared", "-fPIC")...))
}

// loaded returns a process that has mapped a file at base. Like a core, it may hold only the first page.
func loaded(t *testing.T, path string, data []byte, whole bool) *Snapshot {
	t.Helper()
	file, err := elf.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	s := &Snapshot{Arch: cpus.ForELF(file)}
	blocks := []Block{{base, data[:module.PageSize]}}
	for _, p := range file.Segments {
		if p.Type != stdelf.PT_LOAD {
			continue
		}
		lead := p.Address % module.PageSize
		r := Region{Start: base + p.Address - lead, Path: path, Offset: p.Offset - lead, Readable: true, Executable: p.Flags&stdelf.PF_X != 0}
		r.End = (base + p.Address + p.MemorySize + module.PageSize - 1) &^ (module.PageSize - 1)
		if s.Regions = append(s.Regions, r); whole {
			blocks = append(blocks, Block{r.Start, file.Range(r.Offset, lead+p.FileSize)})
		}
	}
	s.Memory = NewBlocks(blocks)
	return s
}

func onlyModule(t *testing.T, s *Snapshot, hints Hints, given ...string) *module.Module {
	t.Helper()
	t.Setenv("DEBUGINFOD_URLS", "")
	finder, err := locate.NewFinder(t.Context(), locate.Options{Files: given})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { finder.Close() })
	if s.FindModules(finder, hints); len(s.Modules) != 1 {
		t.Fatalf("there are %d modules", len(s.Modules))
	}
	return s.Modules[0]
}

// withMovedHeaders puts the program headers in a last segment of their own, as BOLT does.
func withMovedHeaders(data []byte) []byte {
	const offset, address = 0x20000, 0x30000
	var header stdelf.Header64
	_, _ = binary.Decode(data, binary.NativeEndian, &header)
	table := data[header.Phoff:][:header.Phnum*header.Phentsize]
	size := uint64(len(table)) + uint64(header.Phentsize)
	moved := append(append(bytes.Clone(data), make([]byte, offset-len(data))...), table...)
	moved, _ = binary.Append(moved, binary.NativeEndian, stdelf.Prog64{Type: uint32(stdelf.PT_LOAD), Off: offset, Vaddr: address, Filesz: size, Memsz: size})
	header.Phoff, header.Phnum = offset, header.Phnum+1
	_, _ = binary.Encode(moved, binary.NativeEndian, header)
	return moved
}

func TestModuleIsPlacedWhereverItsHeadersAre(t *testing.T) {
	plain := library(t, `const char text[] = "constant"; int work(void) { return 1; }`, "-Wl,--build-id=0x9f3c0102")
	for _, data := range [][]byte{plain, withMovedHeaders(plain)} {
		for _, whole := range []bool{false, true} {
			path := testbed.Write(t, filepath.Join(t.TempDir(), "part.so"), data)
			s := loaded(t, path, data, whole)
			m := onlyModule(t, s, Hints{})
			if m.Problem() != nil || m.Bias != base || string(m.ID) != "\x9f\x3c\x01\x02" || s.ModuleAt(s.Regions[len(s.Regions)-1].Start) != m {
				t.Fatalf("the module is %+v: %v", m, m.Problem())
			}
			if text, _ := s.CString(base+m.Image().Symbols().Named("text")[0].Address, 100); text != "constant" {
				t.Errorf("the constant is %q", text)
			}
		}
	}
}

func TestFileWithoutBuildIDNeedsEvidence(t *testing.T) {
	build := func(name, text string) []byte {
		return library(t, `static const char *`+name+`(void) { return "`+text+`"; }`, "-Wl,--build-id=none")
	}
	ran, renamed, otherText := build("alpha", "one"), build("bravo", "one"), build("alpha", "two")
	longer, larger := build("alpha_with_a_far_longer_name", "one"), build("alpha", strings.Repeat("x", 100))
	before, after := Hints{Written: time.Now().Add(-time.Hour)}, Hints{Written: time.Now().Add(time.Hour)}
	for name, c := range map[string]struct {
		onDisk                 []byte
		hints                  Hints
		whole, given, replaced bool
		used                   bool
	}{
		"older than the dump":      {onDisk: ran, hints: after, used: true},
		"newer than the dump":      {onDisk: renamed, hints: before},
		"moved in after the dump":  {onDisk: renamed, hints: Hints{Written: after.Written, Arrived: before.Written}},
		"undated":                  {onDisk: renamed},
		"undated, but named":       {onDisk: ran, given: true, used: true},
		"replaced while it ran":    {onDisk: renamed, hints: after, replaced: true},
		"other debug info":         {onDisk: longer, hints: after},
		"other layout, if named":   {onDisk: larger, hints: after, given: true},
		"other constant, if named": {onDisk: otherText, hints: after, given: true, whole: true},
		"all of it in memory":      {onDisk: ran, hints: after, whole: true, used: true},
	} {
		t.Run(name, func(t *testing.T) {
			path := testbed.Write(t, filepath.Join(t.TempDir(), "part.so"), c.onDisk)
			link := filepath.Join(t.TempDir(), "link.so")
			if err := os.Symlink(path, link); err != nil {
				t.Fatal(err)
			}
			s := loaded(t, link, ran, c.whole)
			s.Regions[0].Deleted = c.replaced
			var given []string
			if c.given {
				given = []string{link}
			}
			if m := onlyModule(t, s, c.hints, given...); m.Image().HasDWARF() != c.used {
				t.Errorf("it is used: %v; %v", !c.used, m.Problem())
			}
		})
	}
}

func TestPatchesAreNotOtherCode(t *testing.T) {
	own := make([]byte, 256)
	for i := range own {
		own[i] = byte(i)
	}
	hooked := bytes.Clone(own)
	copy(hooked[60:], bytes.Repeat([]byte{0xcc}, 16))
	if isOtherCode(own, hooked) || !isOtherCode(own, append(bytes.Clone(own[:128]), own[127:255]...)) {
		t.Error("a hook is taken for other code, or code that moved for a hook")
	}
}

func TestEarliestDateCounts(t *testing.T) {
	var hints Hints
	early := time.Date(2026, 5, 1, 0, 0, 0, 0, time.UTC)
	for _, date := range []time.Time{early.Add(time.Hour), {}, early, time.Unix(60, 0), early.Add(time.Minute)} {
		hints.WrittenIn(date)
	}
	if !hints.Written.Equal(early.Add(time.Second)) {
		t.Errorf("the date is %v", hints.Written)
	}
}
