package pe

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/testbed"
)

func build(t testing.TB, flags ...string) []byte {
	t.Helper()
	return testbed.Read(t, testbed.ClangX64.Build(t, "testdata/frames.s", append(flags, "-nostdlib", "-shared", "-Wl,--entry=main")...))
}

func parse(t *testing.T, data []byte) *File {
	t.Helper()
	file, err := Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func addressOf(t *testing.T, symbols []Symbol, name string) uint64 {
	t.Helper()
	i := slices.IndexFunc(symbols, func(s Symbol) bool { return string(s.Name) == name })
	if i < 0 {
		t.Fatalf("there is no %s", name)
	}
	return uint64(symbols[i].Address)
}

func TestRulesAtEveryStep(t *testing.T) {
	file, checked := parse(t, build(t)), 0
	for _, s := range file.Exports() {
		name, want, ok := strings.Cut(string(s.Name), ".")
		if !ok {
			continue
		}
		r, _ := file.Unwind().ExactRule(uint64(s.Address))
		rbx, saved := r.Find(3)
		got := fmt.Sprintf("%s.%d.%d", map[rule.Register]string{6: "rbp", 7: "rsp"}[r.CFA.Register], r.CFA.Offset, -rbx.Offset)
		if saved && rbx.Offset == 0 {
			got = strings.TrimSuffix(got, "0") + "at_cfa"
		}
		if checked++; got != want {
			t.Errorf("%s at %#x is %s, want %s", name, s.Address, got, want)
		}
	}
	if checked != 18 {
		t.Errorf("%d places were checked, want 18", checked)
	}
}

func TestMachineFrame(t *testing.T) {
	file := parse(t, build(t))
	r, _ := file.Unwind().Rule(addressOf(t, file.Exports(), "interrupted") + 1)
	pc, _ := r.Find(rip)
	sp, _ := r.Find(rsp)
	if !r.Signal || r.CFA.Offset+pc.Offset != 8 || r.CFA.Offset+sp.Offset != 32 {
		t.Errorf("the rule is %+v, want rip at rsp+8 and rsp at rsp+32", r)
	}
}

func TestChainedPartsAreOneFunction(t *testing.T) {
	file := parse(t, build(t))
	start, end := addressOf(t, file.Exports(), "chained"), addressOf(t, file.Exports(), "huge")
	if low, high, _ := file.Unwind().Extent(end - 1); low != start || high != end {
		t.Errorf("it is %#x to %#x, want %#x to %#x", low, high, start, end)
	}
}

func TestRefusesAFileThatIsCutShort(t *testing.T) {
	data := build(t)
	for _, size := range []int{2, 100, 300, 1100} {
		if _, err := Parse(data[:size]); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("%d bytes give %v", size, err)
		}
	}
}

func TestPlainName(t *testing.T) {
	for name, want := range map[string]string{
		"_main": "main", "_Sleep@4": "Sleep", "@fast@8": "fast", "vector@@16": "vector", "__Z1fv": "_Z1fv",
		"?f@@YAXXZ": "?f@@YAXXZ", "_sha256": "sha256", "_": "_",
	} {
		if got := PlainName(name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestFunctionSize(t *testing.T) {
	for code, want := range map[string]uint64{
		"\x55\x5d\xc3\x55\x5d\xc3":         3, // push, pop, ret; then another
		"\x74\x01\xc3\x40\xc2\x04\x00\x55": 7, // a branch past the first ret
		"\xe9\x01\x00\x00\x00\x90\xc3":     5, // a tail call
		"\xe8\x00\x00\x00\x00\xcc\x55":     5, // a call that never returns
	} {
		if got := FunctionSize([]byte(code), 4); got != want {
			t.Errorf("% x has size %d, want %d", code, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(build(f, "-g0"))
	f.Fuzz(func(_ *testing.T, data []byte) {
		_, _, _ = Loaded(func(address, size uint32) []byte { return clip(data, uint64(address), uint64(size)) }).Headers()
		file, err := Parse(data)
		if err != nil {
			return
		}
		file.CodeView()
		file.DebugLink()
		table := file.Unwind()
		for _, s := range slices.Concat(file.Symbols(), file.Exports()) {
			_ = PlainName(string(s.Name))
			if FunctionSize(file.Bytes(s.Address), file.PointerSize); table != nil {
				table.ExactRule(uint64(s.Address))
				table.Extent(uint64(s.Address))
			}
		}
	})
}
