package symbol

import (
	std "debug/dwarf"
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/dwarf/dwarftest"
)

func TestDemangle(t *testing.T) {
	for name, want := range map[string]string{
		"main": "main", "parse.isra.0.cold": "parse", "parse.1": "parse.1", "_start": "_start",
		"_ZN4shop3payEi.constprop.2":         "shop::pay(int)",
		"_ZN4shop3payEi@plt":                 "shop::pay(int)@plt",
		"_ZN4shop3payEi@4":                   "shop::pay(int)",
		"_ZN1u6_flush17h0123456789abcdefE":   "u::_flush",
		"_ZN1u17h0123456789abcdefEi":         "u::h0123456789abcdef(int)",
		"_RNvCs1_4shop3pay.llvm.12345678901": "shop::pay",
	} {
		if got := Demangle(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestAListCoversOnlyASymbolsOwnBytes(t *testing.T) {
	list := NewList([]Symbol{{Name: "b", Address: 0x20, Size: 4}, {Name: "a", Address: 0x10, Size: 4}, {Name: "alias", Address: 0x10, Size: 8}})
	for address, want := range map[uint64]string{0xf: "", 0x10: "a", 0x14: "alias", 0x18: "", 0x23: "b", 0x24: ""} {
		if s, _ := list.At(address); s.Name != want {
			t.Errorf("%#x is in %q, want %q", address, s.Name, want)
		}
	}
}

// shop is a C++ unit whose function has a static one inlined, which has no linkage name. Its other code has only symbols.
func shop() *Table {
	type attrs = dwarftest.Attrs
	const cxx = 4
	entry := dwarftest.New
	number := entry(std.TagBaseType, "long int", nil)
	round := entry(std.TagSubprogram, "round", nil, entry(std.TagFormalParameter, "", attrs{std.AttrType: number}))
	unit := entry(std.TagCompileUnit, "a.c", attrs{std.AttrLanguage: cxx}, number, entry(std.TagNamespace, "shop", nil, round),
		entry(std.TagSubprogram, "pay", attrs{std.AttrLinkageName: "_ZN4shop3payEi"},
			entry(std.TagInlinedSubroutine, "", attrs{std.AttrAbstractOrigin: round, std.AttrCallFile: 1, std.AttrCallLine: 7}).At(0x1010, 8),
		).At(0x1000, 0x20),
	).At(0x1000, 0x30)
	rows := []dwarftest.Row{{Address: 0x1000, Line: 6}, {Address: 0x1010, Line: 2}, {Address: 0x1018, Line: 8}, {Address: 0x1020, Line: 12}, {Address: 0x1030}}
	table := &Table{Kind: DWARF, Names: []Names{NewList([]Symbol{{Name: "stub", Address: 0x1020, Size: 0x10}, {Name: "_Z4barev.cold", Address: 0x1030, Size: 4}})}}
	table.AddDWARF(dwarftest.Build(cursor.Little, unit, rows...).Open(cursor.Little))
	return table
}

func TestLookup(t *testing.T) {
	const file = dwarftest.Source
	table := shop()
	for address, want := range map[uint64][]Frame{
		0x1010: {{Function: "shop::round(long)", Linkage: "round", File: file, Line: 2}, {Function: "shop::pay(int)", Linkage: "_ZN4shop3payEi", File: file, Line: 7}},
		0x1020: {{Function: "stub", Linkage: "stub", File: file, Line: 12}},
		0x1030: {{Function: "bare()", Linkage: "_Z4barev.cold"}},
		0x1034: nil,
	} {
		if got := table.Lookup(address, nil); !slices.Equal(got, want) {
			t.Errorf("%#x is %+v, want %+v", address, got, want)
		}
	}
}

func TestTheIndexGivesTheSameAnswers(t *testing.T) {
	plain, indexed := shop(), shop()
	blocks, records, ok := plain.BuildIndex()
	if !ok {
		t.Fatal(plain.Problems())
	}
	indexed.AddDWARF(dwarftest.File{}.Open(cursor.Little))
	indexed.Lines = indexed.Lines[1:]
	indexed.UseIndex(&Index{Blocks: dwarf.Bytes(blocks), Records: dwarf.Bytes(records), Damaged: func() bool { return false }})
	for address := uint64(0xff0); address < 0x1040; address++ {
		if got, want := indexed.Lookup(address, nil), plain.Lookup(address, nil); !slices.Equal(got, want) {
			t.Errorf("%#x is %+v, want %+v", address, got, want)
		}
	}
}

func TestSearching(t *testing.T) {
	table, inlined := shop(), dwarf.Range{Low: 0x1010, High: 0x1018}
	instances := table.Instances("round", func(function string) bool { return function == "shop::round(long)" })
	if len(instances) != 1 || instances[0].Depth != 1 || instances[0].Ranges[0] != inlined {
		t.Errorf("the copies of round are %+v", instances)
	}
	code := table.CodeOfLines(func(path string) bool { return path == dwarftest.Source }, 7)
	if len(code) != 3 || !slices.Contains(code, LineCode{inlined, dwarftest.Source, 7}) {
		t.Errorf("the code from line 7 on is %+v", code)
	}
}
