package breakpad

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/format/rule"
)

const sample = `MODULE Linux x86_64 0102030405060708090A0B0C0D0E0F100 app
INFO CODE_ID 0403020106050807090A0B0C0D0E0F1011121314
FILE 0 /src/my app.c
FILE 7 /src/list.h
INLINE_ORIGIN 0 first(List const&)
INLINE_ORIGIN 1 check
FUNC m 1000 30 0 total(int, char)
INLINE 0 12 0 0 1008 10 1020 4
INLINE 1 40 7 1 100c 4
1000 8 10 0
1008 4 39 7
100c 0 2 7
100c 4 3 7
1010 8 41 7
1018 18 13 0
PUBLIC 1000 0 total
PUBLIC 1040 0 short_one
PUBLIC 1080 0 last
STACK CFI INIT 1000 30 .cfa: $rsp 8 + .ra: .cfa -8 + ^
STACK CFI 1001 .cfa: $rsp 16 + $rbp: .cfa -16 + ^
STACK CFI 1004 .cfa: $rbp 16 +
STACK CFI INIT 1040 8 .cfa: $rsp 8 + .ra: .undef
STACK WIN 4 2000 20 0 0 8 0 10 0 1 $T0 .raSearch = $eip $T0 ^ = $esp $T0 4 + =
STACK WIN 0 2000 20 0 0 8 0 0 0 0 0
`

func parse(t *testing.T, text string) *File {
	t.Helper()
	file, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func unwindOf(file *File) *Unwind {
	return file.Unwind(func(name string) (rule.Register, bool) {
		i := slices.Index([]string{6: "rbp", 7: "rsp"}, name)
		return rule.Register(i), i > 0
	}, 16)
}

func TestFrames(t *testing.T) {
	older := strings.NewReplacer("ORIGIN 0", "ORIGIN 0 7", "ORIGIN 1", "ORIGIN 1 7", "0 12 0 0", "0 12 0", "1 40 7 1", "1 40 1")
	forms := map[string]string{
		"plain": sample, "older": older.Replace(sample), "saved on Windows": byteOrderMark + strings.ReplaceAll(sample, "\n", "\r\n"),
	}
	want := []Frame{{"check", "/src/list.h", 3}, {"first(List const&)", "/src/list.h", 40}, {"total(int, char)", "/src/my app.c", 12}}
	for name, text := range forms {
		if diff := cmp.Diff(want, parse(t, text).Frames(0x100c)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestNamesStopWhereTheirCodeDoes(t *testing.T) {
	file := parse(t, sample)
	for address, want := range map[uint64]string{0xfff: "", 0x102f: "total(int, char)", 0x1030: "", 0x1047: "short_one", 0x1048: "", 0x1090: "last"} {
		if got, _ := file.At(address); got.Name != want {
			t.Errorf("%#x is in %q, want %q", address, got.Name, want)
		}
	}
}

func TestRules(t *testing.T) {
	returns := func(register rule.Register, offset int64) rule.Saved {
		return rule.Saved{Register: register, How: rule.AtOffset, Offset: offset}
	}
	for address, want := range map[uint64]rule.Rule{
		0x1000: {CFA: rule.CFA{Register: 7, Offset: 8}, ReturnAddress: 16, Saved: []rule.Saved{returns(16, -8)}},
		0x1003: {CFA: rule.CFA{Register: 7, Offset: 16}, ReturnAddress: 16, Saved: []rule.Saved{returns(6, -16), returns(16, -8)}},
		0x102f: {CFA: rule.CFA{Register: 6, Offset: 16}, ReturnAddress: 16, Saved: []rule.Saved{returns(6, -16), returns(16, -8)}},
		0x1030: {},
		0x1040: {CFA: rule.CFA{Register: 7, Offset: 8}, ReturnAddress: 16, Saved: []rule.Saved{{Register: 16}}},
		0x2010: {CFA: rule.CFA{Register: 4, Offset: 20}, ReturnAddress: 8, Saved: []rule.Saved{returns(8, -4)}, Search: true, Arguments: 8},
	} {
		got, _ := unwindOf(parse(t, sample)).Rule(address)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%#x (-want +got):\n%s", address, diff)
		}
	}
}

func TestALineThatIsCutShortIsNotBelieved(t *testing.T) {
	cut := "MODULE Linux x86 0 a\nFILE 1 a.c\nFILE 12 b.c\nFUNC 10 8 0 f\n10 8 5 1"
	if got := parse(t, cut).Frames(0x10); !cmp.Equal(got, []Frame{{Function: "f"}}) {
		t.Errorf("the frames are %v", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(_ *testing.T, data []byte) {
		file, err := Parse(data)
		if err != nil {
			return
		}
		for s := range file.Symbols() {
			for _, address := range []uint64{s.Address, s.Address + 12, 0x2010} {
				file.Frames(address)
				file.At(address)
				unwindOf(file).Rule(address)
				unwindOf(file).Extent(address)
			}
		}
	})
}
