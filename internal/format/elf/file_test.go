package elf

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"path/filepath"
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

func compiled(t *testing.T, flags ...string) []byte {
	t.Helper()
	source := testbed.Write(t, filepath.Join(t.TempDir(), "part.c"), "int count; int puts(const char *); int work(void) { return puts(\"x\") + count; }")
	return testbed.Read(t, testbed.GCC.Build(t, source, append(flags, "-g", "-fPIC")...))
}

func parse(t *testing.T, data []byte) *File {
	t.Helper()
	file, err := Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func functions(table SymbolTable) (names []string) {
	for i := range table.Len() {
		if s := table.At(i); s.Type == elf.STT_FUNC && s.Section != elf.SHN_UNDEF {
			names = append(names, string(table.Name(s)))
		}
	}
	return names
}

func TestAgreesWithTheStandardLibrary(t *testing.T) {
	data := compiled(t, "-shared", "-gz")
	file := parse(t, data)
	oracle, err := elf.NewFile(bytes.NewReader(data))
	if err != nil || len(file.Segments) != len(oracle.Progs) || len(file.Sections) != len(oracle.Sections) {
		t.Fatalf("%d segments, %d sections; %v", len(file.Segments), len(file.Sections), err)
	}
	for i, p := range oracle.Progs {
		if want := (Segment{p.Type, p.Flags, p.Off, p.Vaddr, p.Filesz, p.Memsz, p.Align}); file.Segments[i] != want {
			t.Errorf("segment %d is %+v, want %+v", i, file.Segments[i], want)
		}
	}
	for i, want := range oracle.Sections {
		got, _ := file.Sections[i].Data()
		if contents, _ := want.Data(); file.Sections[i].Name != want.Name || file.Sections[i].Address != want.Addr || !bytes.Equal(got, contents) {
			t.Errorf("section %s differs", want.Name)
		}
	}
}

func TestWithoutSectionHeaders(t *testing.T) {
	for _, style := range []string{"gnu", "sysv"} {
		whole := parse(t, compiled(t, "-shared", "-Wl,--hash-style="+style, "-Wl,--build-id=0x9f3c0102"))
		cut := parse(t, whole.Data[:whole.SectionTable.Offset])
		if names := functions(cut.Symbols(elf.SHT_DYNSYM)); len(cut.Sections) > 0 || !slices.Contains(names, "work") || cut.HasTextRelocations() {
			t.Errorf("%s: the functions are %q", style, names)
		}
		for _, id := range [][]byte{whole.BuildID(), cut.BuildID(), cut.FindBuildID(cut.Data[:4096])} {
			if string(id) != "\x9f\x3c\x01\x02" {
				t.Errorf("the build ID is %x", id)
			}
		}
	}
}

func TestObjectFileIsLinked(t *testing.T) {
	file := parse(t, compiled(t, "-c"))
	ranges, err := file.Linked(".debug_aranges", map[uint32]Fixup{uint32(elf.R_X86_64_64): {Size: 8}})
	const firstRange = 16
	if err != nil || !file.NeedsLinking(".debug_aranges") || binary.NativeEndian.Uint64(ranges[firstRange:]) != file.Section(".text").Address {
		t.Errorf("the ranges are % x; %v", ranges, err)
	}
}

func TestBigEndianHeadersAnywhere(t *testing.T) {
	const tableAt = 0x2000
	header := elf.Header32{Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_PPC), Entry: 0x10100, Phoff: tableAt, Phentsize: 32, Phnum: 2}
	copy(header.Ident[:], elf.ELFMAG+"\x01\x02")
	data, _ := binary.Append(nil, binary.BigEndian, header)
	data, _ = binary.Append(append(data, make([]byte, tableAt-len(data))...), binary.BigEndian, []elf.Prog32{
		{Type: uint32(elf.PT_LOAD), Off: 0x100, Vaddr: 0x10100, Filesz: 0x100, Memsz: 0x100},
		{Type: uint32(elf.PT_LOAD), Off: tableAt, Vaddr: 0x20000, Filesz: 4, Memsz: 0x500},
	})
	file := parse(t, data)
	if start, end := file.Span(); start != 0x10000 || end != 0x20500 || file.Entry != 0x10100 || len(file.At(0x20001)) != 3 || file.At(0x20004) != nil {
		t.Errorf("it spans %#x to %#x", start, end)
	}
	if first, err := ParseHeader(data[:4096]); err != nil || first.SegmentTable != (Table{tableAt, 32, 2}) {
		t.Errorf("the first page gives %+v, %v", first, err)
	}
	for _, size := range []int{0, 3, 5, 51, 4096, len(data) - 1} {
		if _, err := Parse(data[:size]); err == nil {
			t.Errorf("%d bytes are taken for the whole", size)
		}
	}
}
