package dwarf_test

import (
	std "debug/dwarf"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/dwarf/dwarftest"
)

type attrs = dwarftest.Attrs

var (
	entry      = dwarftest.New
	bothOrders = []cursor.Order{cursor.Little, cursor.Big}
)

// inlining is a function with a call inlined into one of its blocks, and one that the linker discarded.
func inlining(order cursor.Order) dwarftest.File {
	inner := entry(std.TagSubprogram, "inner", nil)
	call := entry(std.TagInlinedSubroutine, "", attrs{std.AttrAbstractOrigin: inner, std.AttrCallLine: 7}).At(0x1010, 8)
	return dwarftest.Build(order, entry(std.TagCompileUnit, "a.c", nil,
		entry(std.TagNamespace, "shop", nil, inner),
		entry(std.TagSubprogram, "discarded", nil).At(0, 0x2000),
		entry(std.TagSubprogram, "outer", nil, entry(std.TagLexDwarfBlock, "", nil, call).At(0x1008, 0x18)).At(0x1000, 0x40),
	).At(0x1000, 0x50), []dwarftest.Row{{Address: 0x1000, Line: 5}, {Address: 0x1010, Line: 2}, {Address: 0x1018, Line: 8}, {Address: 0x1040}}...)
}

func chainAt(data *dwarf.Data, address uint64) (names []string, line uint32) {
	unit := data.UnitAt(address)
	if unit == nil {
		return nil, 0
	}
	for call := unit.CallAt(address); call != nil; call = call.Caller {
		names = append(names, call.Entry.Name())
	}
	row, _ := unit.Lines().Find(address)
	return names, row.Line
}

func TestCallsLinesAndScopes(t *testing.T) {
	for _, order := range bothOrders {
		data := inlining(order).Open(order)
		for _, c := range []struct {
			address      uint64
			chain        string
			line, scopes int
		}{
			{0xfff, "", 0, 0}, {0x1000, "outer", 5, 1}, {0x100f, "outer", 5, 2}, {0x1010, "inner outer", 2, 3},
			{0x1017, "inner outer", 2, 3}, {0x1018, "outer", 8, 2}, {0x103f, "outer", 8, 1}, {0x1040, "", 0, 0},
		} {
			names, line := chainAt(data, c.address)
			if scopes := data.Scopes(c.address); strings.Join(names, " ") != c.chain || int(line) != c.line || len(scopes) != c.scopes {
				t.Errorf("%#x is in %v at line %d, in %d scopes; want %+v", c.address, names, line, len(scopes), c)
			}
		}
		call := data.UnitAt(0x1010).CallAt(0x1010)
		if scope := call.Entry.Declaration().Parent().Name(); scope != "shop" || call.Line != 7 || len(data.Problems()) > 0 {
			t.Errorf("inner is declared in %q and called at line %d, with the problems %v", scope, call.Line, data.Problems())
		}
	}
}

func TestEveryWayToWriteAnAddress(t *testing.T) {
	for _, order := range bothOrders {
		offset := order.AppendUint(nil, 0x20, 4)
		for name, c := range map[string]struct {
			value any
			want  uint64
		}{
			"addrx":                    {dwarftest.Raw{Form: 0x1b, Data: []byte{1}}, 0x1000},
			"addrx3":                   {dwarftest.Raw{Form: 0x2b, Data: order.AppendUint(nil, 1, 3)}, 0x1000},
			"indirect":                 {dwarftest.Raw{Form: 0x16, Data: []byte{0x1b, 1}}, 0x1000},
			"LLVM_addrx_offset":        {dwarftest.Raw{Form: 0x2001, Data: append([]byte{1}, offset...)}, 0x1020},
			"a sum":                    {slices.Concat([]byte{0xa1, 1, 0x0c}, offset, []byte{0x22}), 0x1020},
			"another expression":       {slices.Concat([]byte{0xa1, 1, 0x0c}, offset, []byte{0x1c}), 0},
			"from a discarded section": {dwarftest.Raw{Form: 0x2001, Data: append([]byte{0}, offset...)}, 0},
			"past the table":           {dwarftest.Raw{Form: 0x2001, Data: append([]byte{2}, offset...)}, 0},
		} {
			file := dwarftest.Build(order, entry(std.TagCompileUnit, "", nil,
				entry(std.TagSubprogram, "", attrs{std.AttrLowpc: c.value, std.AttrHighpc: 4}), entry(std.TagVariable, "next", nil)))
			file[".debug_addr"] = order.AppendUint(make([]byte, 8), 0x1000, 8)
			children := slices.Collect(slices.Collect(file.Open(order).Units())[0].Root().Children())
			if got, _ := children[0].EntryAddress(); got != c.want || len(children) != 2 || children[1].Name() != "next" {
				t.Errorf("%s gives %#x among %d entries, want %#x", name, got, len(children), c.want)
			}
		}
	}
}

func TestLists(t *testing.T) {
	const end, offsetPair, rangeBase, rangeStartLength, locationDefault, formSecOffset = 0, 4, 5, 7, 5, 0x17
	for _, order := range bothOrders {
		word := func(n uint64) []byte { return order.AppendUint(nil, n, 8) }
		list := dwarftest.Raw{Form: formSecOffset, Data: make([]byte, 4)}
		file := dwarftest.Build(order, entry(std.TagCompileUnit, "", nil,
			entry(std.TagSubprogram, "", attrs{std.AttrRanges: list, std.AttrFrameBase: list})).At(0x1000, 0x3000))
		file[".debug_rnglists"] = slices.Concat([]byte{offsetPair, 1, 2, rangeStartLength}, word(0x3000),
			[]byte{4, rangeBase}, word(^uint64(0)), []byte{offsetPair, 0x10, 0x20, end})
		file[".debug_loclists"] = []byte{locationDefault, 1, 'd', offsetPair, 1, 2, 1, 'a', end}
		function := file.Open(order).FunctionAt(0x3000)
		if got, want := function.Ranges(nil), []dwarf.Range{{Low: 0x1001, High: 0x1002}, {Low: 0x3000, High: 0x3004}}; !slices.Equal(got, want) {
			t.Errorf("the ranges are %x, want %x", got, want)
		}
		for address, want := range map[uint64]string{0x1001: "a", 0x1002: "d"} {
			if got := function.Attr(std.AttrFrameBase).Location(address); string(got) != want {
				t.Errorf("the location at %#x is %q, want %q", address, got, want)
			}
		}
	}
}

// failing is a section whose checksum is wrong.
type failing struct{ dwarf.Bytes }

func (failing) Verify() bool { return false }

func TestASectionThatFailsItsChecksumGivesNoAnswer(t *testing.T) {
	file := inlining(cursor.Little)
	for damaged, answers := range map[string]bool{".debug_line": false, ".debug_rnglists": false, ".debug_aranges": true, ".debug_loclists": true} {
		data := dwarf.New(dwarf.Config{Sections: func(name string) dwarf.Section {
			if name == damaged {
				return failing{file[name]}
			}
			return file[name]
		}})
		data.Prepare([]uint64{0x1010})
		if names, _ := chainAt(data, 0x1010); (len(names) > 0) != answers || (len(data.Code()) > 0) != answers {
			t.Errorf("with %s damaged, the chain is %v", damaged, names)
		}
	}
}

func TestDamageIsReportedAndEnds(t *testing.T) {
	random, reported := rand.New(rand.NewPCG(1, 2)), 0
	for range 3000 {
		file := inlining(cursor.Little)
		section := file[[]string{".debug_info", ".debug_abbrev", ".debug_line"}[random.IntN(3)]]
		section[random.IntN(len(section))] = byte(random.Uint32())
		data := file.Open(cursor.Little)
		chainAt(data, 0x1010)
		data.Scopes(0x1010)
		reported += min(len(data.Problems()), 1)
	}
	if reported < 300 {
		t.Errorf("only %d damaged files had a problem", reported)
	}
}
