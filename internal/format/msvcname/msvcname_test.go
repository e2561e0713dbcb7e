package msvcname

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

var examples = []struct{ name, plain, tagged, full string }{
	{"?f@ns@@YAHAEBUPoint@@@Z", "ns::f(Point const &)", "ns::f(struct Point const &)", "int __cdecl ns::f(struct Point const &)"},
	{"??1?$Box@H@@UAE@XZ", "Box<int>::~Box<int>()", "Box<int>::~Box<int>(void)", "public: virtual __thiscall Box<int>::~Box<int>(void)"},
	{"?count@Shape@@2HA", "Shape::count", "Shape::count", "public: static int Shape::count"},
	{"??_C@_05CJBACGMB@hello?$AA@", "`string'", "`string'", "`string'"},
	{"?cut@@YAH", "?cut@@YAH", "?cut@@YAH", "?cut@@YAH"},
	{"main", "main", "main", "main"},
}

func TestStyles(t *testing.T) {
	for _, e := range examples {
		for style, want := range []string{Plain: e.plain, Tagged: e.tagged, Full: e.full} {
			if got := Undecorate(e.name, Style(style)); got != want {
				t.Errorf("%s in style %d is %q, want %q", e.name, style, got, want)
			}
		}
	}
}

func TestTypeName(t *testing.T) {
	for name, want := range map[string]string{".?AVruntime_error@std@@": "std::runtime_error", ".H": "int", ".PEAD": "char *"} {
		if got, ok := TypeName(name); got != want || !ok {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestAgreesWithLLVM(t *testing.T) {
	testbed.Need(t, "clang++-19", "llvm-nm-19", "llvm-undname-19")
	for _, target := range []string{"x86_64-pc-windows-msvc", "i686-pc-windows-msvc"} {
		object := filepath.Join(t.TempDir(), "names.obj")
		testbed.Output(t, "clang++-19", "--target="+target, "-std=c++20", "-w", "-c", "testdata/names.cpp", "-o", object)
		names := testbed.Output(t, "llvm-nm-19", "--just-symbol-name", object)
		if compared := compareWithLLVM(t, strings.Fields(names)); compared < 1500 {
			t.Errorf("%s: only %d names were compared", target, compared)
		}
	}
}

func compareWithLLVM(t *testing.T, names []string) (compared int) {
	output := testbed.Command{Args: []string{"llvm-undname-19"}, Stdin: strings.Join(names, "\n")}.Run(t).Stdout
	for entry := range strings.SplitSeq(output, "\n\n") {
		name, want, understood := strings.Cut(strings.TrimSpace(entry), "\n")
		// We do not spell out string literals.
		if !understood || !strings.HasPrefix(name, "?") || strings.HasPrefix(name, "??_C@") {
			continue
		}
		// LLVM forgets the space after a name that ends in an underscore, and that a digit may stand for an anonymous namespace.
		got := strings.ReplaceAll(Undecorate(name, Full), "_ ", "_")
		if want = strings.ReplaceAll(want, "_ ", "_"); strings.Contains(name, "?A0x") && strings.Contains(want, "0x") {
			continue
		}
		if compared++; got != want {
			t.Errorf("%s\n got %s\nwant %s", name, got, want)
		}
	}
	return compared
}

func TestRefusesNamesThatExplode(t *testing.T) {
	doubling := "?f@@YAXPAH"
	for _, digit := range "012345678" {
		doubling += "P6AX" + strings.Repeat(string(digit), 50) + "@Z"
	}
	for _, name := range []string{doubling + "@Z", "?f@@YAX" + strings.Repeat("PA", 100_000) + "H@Z"} {
		if got := Undecorate(name, Full); got != name {
			t.Errorf("a name of %d bytes became %d", len(name), len(got))
		}
	}
}

func FuzzUndecorate(f *testing.F) {
	for _, e := range examples {
		f.Add(e.name)
	}
	f.Add("??$?0U?$Pack@$$V@@@?$Box@P8Point@geo@@EBAHXZ@@QEAA@PEAU?$Pack@$0A@@@H@Z")
	f.Add("?once@?1??local@?$Box@AEAY124H@@SAHXZ@4U2@A")
	f.Fuzz(func(t *testing.T, name string) {
		TypeName(name)
		if full, plain := Undecorate(name, Full), Undecorate(name, Plain); full != name && plain == "" {
			t.Errorf("%q is %q in full, but plainly nothing", name, full)
		}
	})
}
