package debuginfo

import (
	std "debug/dwarf"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/dwarf/dwarftest"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/testbed"
)

// compiledScope returns the scope at the marked line of the C fixture.
func compiledScope(t *testing.T, flag string, detail Detail) *Scope {
	const source = "testdata/scopes.c"
	file, err := elf.Parse(testbed.Read(t, testbed.GCC.Build(t, source, flag)))
	if err != nil {
		t.Fatal(err)
	}
	data := dwarf.New(dwarf.Config{Order: file.Order, Sections: func(name string) dwarf.Section { return file.Section(name).Contents() }})
	for row := range data.Code()[0].Unit.Lines().Rows() {
		if int(row.Line) == testbed.Line(t, source, "inner") {
			return FromDWARF(data, nil).Scope(row.Address, detail)
		}
	}
	t.Fatal("the marked line has no code")
	return nil
}

func declarations(variables []Variable) string {
	var list []string
	for _, v := range variables {
		list = append(list, v.Name+": "+v.Type.Name)
	}
	return strings.Join(list, "; ")
}

func TestScopesAndLayoutsFromGCC(t *testing.T) {
	const arguments = "first: const packet_t *; count: size_t"
	if got := declarations(compiledScope(t, "-g", Arguments).Frames[0]); got != arguments {
		t.Errorf("the arguments are %s", got)
	}
	for _, version := range []string{"-gdwarf-2", "-gdwarf-5"} {
		scope := compiledScope(t, version, WholeFrame)
		variables := scope.Frames[0]
		if got := declarations(variables); got != arguments+"; varying: char []; grid: char [2][3]; handlers: int (* const [2])(char, ...)" {
			t.Fatalf("%s: the variables are %s", version, got)
		}
		if got := declarations(scope.Others); got != "earlier: long" || scope.Result.Name != "int" {
			t.Errorf("%s: out of scope are %s, and the result is %s", version, got, scope.Result.Name)
		}
		if varying, grid := variables[2].Type, variables[3].Type; varying.Bound == nil || grid.Size != 6 || grid.Element().Count != 3 {
			t.Errorf("%s: the arrays are %+v and %+v", version, varying, grid)
		}
		packet, fields := variables[0].Type.Element(), ""
		for _, m := range packet.Layout().Members {
			fields += fmt.Sprintf("%s@%d:%d ", m.Name, 8*m.Offset+m.BitOffset, m.Bits)
		}
		if fields != "kind@0:0 urgent@8:1 hops@9:5 next@64:0 level@128:0 " || packet.Tag != "struct packet" {
			t.Errorf("%s: %s has %s", version, packet.Tag, fields)
		}
		if level := packet.Layout().Members[4].Type; !level.Signed || level.Layout().Enumerators[0] != (Enumerator{"LOW", 1<<64 - 1}) {
			t.Errorf("%s: the enum is %+v", version, level.Layout())
		}
	}
}

type attrs = dwarftest.Attrs

var entry = dwarftest.New

// builtVariable returns a C++ function's only variable, in a unit that has some other entries.
func builtVariable(order cursor.Order, variable attrs, others ...*dwarftest.Entry) Variable {
	const cxx = 4
	function := entry(std.TagSubprogram, "f", nil, entry(std.TagVariable, "v", variable)).At(0x1000, 8)
	unit := entry(std.TagCompileUnit, "", attrs{std.AttrLanguage: cxx}, append(others, function)...).At(0x1000, 8)
	return FromDWARF(dwarftest.Build(order, unit).Open(order), nil).Scope(0x1000, Locals).Frames[0][0]
}

func signedType(name string, size int) *dwarftest.Entry {
	return entry(std.TagBaseType, name, attrs{std.AttrByteSize: size, std.AttrEncoding: 5})
}

func TestConstantsAndOldBitFieldsFollowTheByteOrder(t *testing.T) {
	for order, want := range map[cursor.Order]struct {
		constant []byte
		bit      uint64
	}{cursor.Little: {[]byte{0xfe, 0xff}, 26}, cursor.Big: {[]byte{0xff, 0xfe}, 19}} {
		short := signedType("short", 2)
		if v := builtVariable(order, attrs{std.AttrType: short, std.AttrConstValue: -2}, short); !slices.Equal(v.Location, dwarfexpr.Expr{}.Literal(want.constant)) {
			t.Errorf("-2 is at % x, want % x", v.Location, want.constant)
		}
		field := entry(std.TagMember, "m", attrs{std.AttrType: short, std.AttrDataMemberLoc: 2, std.AttrBitOffset: 3, std.AttrBitSize: 3})
		class := entry(std.TagStructType, "S", nil, field)
		if m := builtVariable(order, attrs{std.AttrType: class}, short, class).Type.Layout().Members[0]; 8*m.Offset+m.BitOffset != want.bit {
			t.Errorf("the field is %+v, want it at bit %d", m, want.bit)
		}
	}
}

func TestADeclaredTemplateFindsItsOwnDefinition(t *testing.T) {
	short, long := signedType("short", 2), signedType("long", 8)
	box := func(of *dwarftest.Entry, more attrs) *dwarftest.Entry {
		return entry(std.TagStructType, "Box", more, entry(std.TagTemplateTypeParameter, "T", attrs{std.AttrType: of}),
			entry(std.TagTemplateValueParameter, "N", attrs{std.AttrType: long, std.AttrConstValue: -3}))
	}
	declared := box(short, attrs{std.AttrDeclaration: true})
	v := builtVariable(cursor.Little, attrs{std.AttrType: declared}, short, long,
		entry(std.TagNamespace, "shop", nil, declared, box(short, attrs{std.AttrByteSize: 2}), box(long, attrs{std.AttrByteSize: 8})),
		box(short, attrs{std.AttrByteSize: 4}))
	if full := v.Type.Complete(); v.Type.Name != "shop::Box<short, -3L>" || full.Size != 2 {
		t.Errorf("%s is defined as %s, of %d bytes", v.Type.Name, full.Name, full.Size)
	}
}

func TestTypesThatHoldThemselvesEnd(t *testing.T) {
	alias, pointer := entry(std.TagTypedef, "again", nil), entry(std.TagPointerType, "", nil)
	parameter := entry(std.TagTemplateTypeParameter, "T", nil)
	template := entry(std.TagStructType, "Box", nil, parameter, parameter)
	alias.Attrs[std.AttrType], pointer.Attrs[std.AttrType], parameter.Attrs[std.AttrType] = alias, pointer, template
	for _, endless := range []*dwarftest.Entry{alias, pointer, template} {
		if name := builtVariable(cursor.Little, attrs{std.AttrType: endless}, endless).Type.Name; name == "" || len(name) > 100_000 {
			t.Errorf("a %v has a name of %d bytes", endless.Tag, len(name))
		}
	}
}
