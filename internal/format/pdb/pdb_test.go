package pdb

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/testbed"
)

var targets = []string{"x86_64-pc-windows-msvc", "i686-pc-windows-msvc"}

// build returns the path of a DLL for Microsoft's ABI, and the contents of its PDB.
func build(t testing.TB, target string) (dll string, pdb []byte) {
	t.Helper()
	testbed.Need(t, "clang-19", "lld-link-19")
	stem := filepath.Join(t.TempDir(), "shapes")
	testbed.Output(t, "clang-19", "--target="+target, "-O1", "-g", "-gcodeview", "-gcolumn-info", "-w", "-c", "testdata/shapes.cpp", "-o", stem+".obj")
	testbed.Output(t, "lld-link-19", "/dll", "/noentry", "/nodefaultlib", "/debug", "/out:"+stem+".dll", stem+".obj")
	return stem + ".dll", testbed.Read(t, stem+".pdb")
}

func parse(t *testing.T, data []byte) *File {
	t.Helper()
	file, err := Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// startOf returns the procedure named start.
func startOf(t *testing.T, file *File) Symbol {
	t.Helper()
	for s := range file.Procedures() {
		if s.Name == "start" {
			return s
		}
	}
	t.Fatal("there is no start")
	return Symbol{}
}

func TestLinesAgreeWithLLVM(t *testing.T) {
	testbed.Need(t, "llvm-symbolizer-19")
	for _, target := range targets {
		dll, data := build(t, target)
		file, inlined := parse(t, data), 0
		var addresses, got strings.Builder
		for s := range file.Procedures() {
			// Without a prologue, the first address also has an empty record, which LLVM takes.
			for address := s.Address + 1; address < s.Address+s.Size; address++ {
				fmt.Fprintf(&addresses, "%#x\n", address)
				chain := slices.Collect(file.Frames(address))
				for _, frame := range chain {
					fmt.Fprintf(&got, "%s:%d\n", frame.File, frame.Line)
				}
				inlined += len(chain) - 1
			}
		}
		llvm := []string{"llvm-symbolizer-19", "--output-style=GNU", "--functions=none", "--relative-address", "-e", dll}
		if diff := cmp.Diff(testbed.Command{Args: llvm, Stdin: addresses.String()}.Output(t), got.String()); diff != "" || inlined < 100 {
			t.Errorf("%s has %d inlined frames (-llvm +ours):\n%s", target, inlined, diff)
		}
	}
}

func TestNamesAndIdentity(t *testing.T) {
	for _, target := range targets {
		dll, data := build(t, target)
		file := parse(t, data)
		if image, err := pe.Parse(testbed.Read(t, dll)); err != nil || image.CodeView().ID != file.ID {
			t.Errorf("%s: the DLL does not have the ID %v: %v", target, file.ID, err)
		}
		names := map[string]bool{}
		for s := range file.Procedures() {
			for address := s.Address; address < s.Address+s.Size; address++ {
				for frame := range file.Frames(address) {
					names[frame.Function] = true
				}
			}
		}
		want := map[string]bool{"start": true, "geo::Shape::scaled(int) const": true, "geo::sum(int)": true, "geo::twice(int)": true}
		if diff := cmp.Diff(want, names); diff != "" {
			t.Errorf("%s (-want +got):\n%s", target, diff)
		}
		start := startOf(t, file)
		if public, _ := file.PublicAt(start.Address + 1); public.Name != "start" || public.Address != start.Address {
			t.Errorf("%s: the public in start is %+v", target, public)
		}
	}
}

func TestTypes(t *testing.T) {
	_, data := build(t, targets[0])
	file := parse(t, data)
	frames := file.Scope(startOf(t, file).Address, false).Frames
	pointer := frames[len(frames)-1][0]
	shape := file.Type(file.Type(pointer.Type).Element)
	got := []string{fmt.Sprintf("%s %s, %d bytes", file.TypeName(pointer.Type), pointer.Name, shape.Size)}
	for _, f := range slices.Concat(file.Fields(shape.Fields), file.Fields(file.Type(file.Fields(shape.Fields)[3].Type).Fields)) {
		got = append(got, fmt.Sprintf("%d.%d:%d %s %s", int16(f.Offset), f.BitOffset, f.Bits, file.TypeName(f.Type), f.Name))
	}
	want := []string{
		"geo::Shape * shape, 104 bytes", "0.0:0 geo::Base ", "8.0:3 unsigned int sides", "8.3:1 unsigned int filled",
		"12.0:0 geo::Colour colour", "16.0:0 const char *const * names", "24.0:0 int (*)(const geo::Shape &, ...) area",
		"32.0:0 double [4][2] corners", "96.0:0 int geo::Base::* member", "-1.0:0 ... red", "300.0:0 ... green",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRearrangedCode(t *testing.T) {
	_, data := build(t, targets[0])
	plain, moved := parse(t, data), parse(t, data)
	start := uint32(startOf(t, plain).Address)
	table := func(words ...uint32) omap {
		data, _ := binary.Append(nil, binary.LittleEndian, words)
		return data
	}
	// The function's first 8 bytes go to 0x9000, and the next 8 to 0x8000.
	moved.fromSource = table(start, 0x9000, start+8, 0x8000, start+16, 0)
	moved.toSource = table(0x8000, start+8, 0x8008, 0, 0x9000, start, 0x9008, 0)
	for address, original := range map[uint64]uint32{0x9000: start, 0x8003: start + 11, 0x8008: 0, uint64(start): 0} {
		if diff := cmp.Diff(slices.Collect(plain.Frames(uint64(original))), slices.Collect(moved.Frames(address))); diff != "" {
			t.Errorf("%#x (-want +got):\n%s", address, diff)
		}
	}
	if low, high, _ := moved.Extent(0x8003); low != 0x8000 || high != 0x8008 || startOf(t, moved).Address != 0x9000 {
		t.Errorf("the second part is %#x to %#x", low, high)
	}
}

// clang writes neither of these, which MSVC's optimized code is full of.
func TestMSVCEncodings(t *testing.T) {
	words := func(words ...uint32) []byte {
		data, _ := binary.Append(nil, binary.LittleEndian, words)
		return data
	}
	block := lineBlock{start: 0x100, size: 16, data: words(0, 4, 44, 0, 10, 4, 11, 4, 12, 8, hiddenLine)}
	for address, want := range map[uint32]uint32{0x103: 10, 0x104: 12, 0x10f: 12, 0x110: 0} {
		if got, _ := block.decode().at(address); got.line != want {
			t.Errorf("%#x is on line %d, want %d", address, got.line, want)
		}
	}
	annotations := stream{file: []byte{setLengthAddOffset, 0x49, 0x80, 0xda, addLine, 5, setLengthAddOffset, 7, 0x4c, 0}, shift: 9, size: 10, blocks: words(0)}
	got := (&procedure{start: 0x1000}).appendAnnotations(nil, annotations.cursor(0, 10), row{line: 9})
	if want := (rows{{start: 0x10da, end: 0x1123, line: 9}, {start: 0x1126, end: 0x112d, line: 7}}); !slices.Equal(got, want) {
		t.Errorf("the rows are %x, want %x", got, want)
	}
}

func TestScatteredBlocks(t *testing.T) {
	s := stream{file: []byte("cdghab"), shift: 1, size: 5, blocks: []byte{2, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0}}
	if all, part := string(s.all()), string(s.slice(3, 9)); all != "abcdg" || part != "dg" {
		t.Errorf("it reads as %q and %q", all, part)
	}
}

func TestRefusals(t *testing.T) {
	_, data := build(t, targets[0])
	for contents, want := range map[string]string{string(data[:len(data)/2]): "cut short", portableMagic: ".NET", oldMagic: "Visual C++ 6"} {
		if _, err := Parse([]byte(contents)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want one about %s", err, want)
		}
	}
}

// FuzzParse changes a real PDB, which is mostly padding, in the places where it holds something.
func FuzzParse(f *testing.F) {
	var seeds [2][]byte
	var used [2][]int
	for i, target := range targets {
		_, seeds[i] = build(f, target)
		for at := range len(seeds[i]) - 4 {
			if word := binary.LittleEndian.Uint32(seeds[i][at:]); word != 0 && word != 1<<32-1 {
				used[i] = append(used[i], at)
			}
		}
		f.Add(uint8(i), []byte{0, 9, 0xff})
	}
	f.Fuzz(func(_ *testing.T, which uint8, edits []byte) {
		data, places := slices.Clone(seeds[which%2]), used[which%2]
		for ; len(edits) >= 3; edits = edits[3:] {
			data[places[int(binary.LittleEndian.Uint16(edits))%len(places)]] = edits[2]
		}
		if file, err := Parse(data); err == nil {
			readEverything(file)
		}
	})
}

func readEverything(file *File) {
	for _, s := range slices.Concat(slices.Collect(file.Procedures()), slices.Collect(file.Publics())) {
		for address := s.Address; address < s.Address+min(s.Size, 200); address += 13 {
			_ = slices.Collect(file.Frames(address))
			file.PublicAt(address)
			file.Rule(address)
			file.ExactRule(address)
			file.Scope(address, true)
		}
	}
	for index := firstRecord; index < firstRecord+64; index++ {
		file.TypeName(index)
		file.scalarSize(index, 8)
	}
}
