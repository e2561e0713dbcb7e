package symbols

import (
	"debug/elf"
	"encoding/binary"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	ownelf "github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/testbed"
)

func expectFunctions(t *testing.T, table *symbol.Table, wanted ...string) {
	t.Helper()
	functions := functionsOf(table)
	for _, want := range wanted {
		if !functions[want] {
			t.Errorf("there is no %s among\n%s", want, strings.Join(slices.Sorted(maps.Keys(functions)), "\n"))
		}
	}
}

// clang gives every function a linkage name, so it also checks the names that are spelled from GCC's entries.
func TestCxxNames(t *testing.T) {
	const build = " -g -O2 $DATA/names.cpp -o app "
	for _, script := range []string{
		"clang++-19" + build, "g++" + build, "g++" + build + "-flto", "g++" + build + "-gdwarf-4 -fdebug-types-section",
		"g++" + build + "-gsplit-dwarf -fdebug-types-section", "g++" + build + "; cp app twin; dwz -m common app twin",
	} {
		t.Run(strings.ReplaceAll(script, build, " "), func(t *testing.T) {
			t.Parallel()
			expectFunctions(t, open(t, shell(t, script, "dwz"), "app").Symbols(),
				"main", "c_linkage", "shop::Cart::add(unsigned long) const", "void shop::weigh<shop::Cart>(shop::Cart&)",
				"shop::nothing()", "shop::apart(long, int)",
				"shop::(anonymous namespace)::Till::ring(char const* const*, unsigned long, int (*)(int), shop::Cart const&) const",
				"shop::(anonymous namespace)::shapes(int (&) [2][3], int shop::Cart::*, plain*, shop::Cart&&)")
		})
	}
}

func TestDemangle(t *testing.T) {
	for name, want := range map[string]string{
		"parse.constprop.0.isra.0.cold":                   "parse",
		"parse.part.3.lto_priv.0":                         "parse",
		"_Z5parsei.cold":                                  "parse(int)",
		"_ZL5parsei.llvm.1234567890":                      "parse(int)",
		"_Z5parsei@plt":                                   "parse(int)@plt",
		"main._omp_fn.0":                                  "main._omp_fn.0",
		"main.main.func1.2":                               "main.main.func1.2",
		"_ZN4core3fmt5write17h0123456789abcdefE":          "core::fmt::write",
		"_ZN4core3fmt5write17h0123456789abcdefE.llvm.987": "core::fmt::write",
		"_RNvNtCs1234_4shop4cart3add":                     "shop::cart::add",
	} {
		if got := symbol.Demangle(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestRustNames(t *testing.T) {
	for _, flags := range []string{"", "-C symbol-mangling-version=v0"} {
		table := open(t, shell(t, "rustc -g -O --crate-type cdylib -C panic=abort $DATA/shop.rs -o app "+flags), "app").Symbols()
		chain := table.Lookup(entryOf(t, table, "checkout"), nil)
		for address := entryOf(t, table, "checkout"); len(chain) == 1; address++ {
			chain = table.Lookup(address, nil)
		}
		if n := len(chain); n < 2 || chain[n-2].Function != "shop::cart::total" || chain[n-1].Function != "checkout" ||
			chain[n-1].Line != testbed.Line(t, fixture("shop.rs"), "checkout") {
			t.Errorf("with %q the chain is %+v", flags, chain)
		}
	}
}

func TestGoPrograms(t *testing.T) {
	const source = "package main\n\n%s\n\n//go:noinline\nfunc leaf() { println() }\n\nfunc main() { leaf() }\n"
	for name, build := range map[string]struct {
		cgo, flags string
		kind       symbol.Kind
	}{
		"plain": {"//", "", symbol.DWARF}, "stripped": {"//", "-ldflags=-s", symbol.Go},
		"cgo": {`import "C"`, "", symbol.DWARF}, "cgo, stripped PIE": {`import "C"`, "-ldflags=-s -buildmode=pie", symbol.Go},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := testbed.Write(t, filepath.Join(dir, "main.go"), strings.Replace(source, "%s", build.cgo, 1))
			args := slices.Concat([]string{"go", "build", "-trimpath=false", "-o", "app"}, strings.Fields(build.flags), []string{"main.go"})
			testbed.Command{Args: args, Dir: dir, Env: []string{"CGO_ENABLED=1"}}.Output(t)
			image := open(t, dir, "app")
			table := image.Symbols()
			chain := table.Lookup(entryOf(t, table, "main.leaf"), nil)
			if table.Kind != build.kind || len(chain) != 1 || chain[0].Function != "main.leaf" || chain[0].File != path || chain[0].Line != 6 {
				t.Errorf("the symbols are %s, and the chain is %+v", table.Kind, chain)
			}
			// Every function that can grow the stack starts with cmp rsp, [r14+16].
			if code := image.Bytes(entryOf(t, table, "main.leaf")); !strings.HasPrefix(string(code), "\x49\x3b\x66\x10") {
				t.Errorf("main.leaf starts with % x", code[:4])
			}
		})
	}
}

func nameAt(table *symbol.Table, address uint64) string {
	s, _ := table.At(address)
	return s.Name
}

func TestSymbolsWithoutDebugInfo(t *testing.T) {
	dir := shell(t, `gcc -shared -fPIC -O1 $DATA/bare.c -o full.so; strip full.so -o stripped.so
		llvm-objcopy-19 --strip-sections full.so headless.so
		objcopy --only-keep-debug full.so mini; objcopy -S --keep-symbol=hidden mini; xz mini
		objcopy --add-section .gnu_debugdata=mini.xz stripped.so mini.so`, "llvm-objcopy-19", "xz")
	full := open(t, dir, "full.so").Symbols()
	sizeless, hidden, public := entryOf(t, full, "sizeless"), entryOf(t, full, "hidden"), entryOf(t, full, "public")
	for file, want := range map[string][4]string{
		"full.so":     {"sizeless", "sizeless", "hidden", "public"},
		"stripped.so": {"sizeless", "", "", "public"},
		"headless.so": {"sizeless", "", "", "public"},
		"mini.so":     {"sizeless", "", "hidden", "public"},
	} {
		table := open(t, dir, file).Symbols()
		if got := [4]string{nameAt(table, sizeless), nameAt(table, sizeless+1), nameAt(table, hidden+1), nameAt(table, public+1)}; got != want {
			t.Errorf("%s names %q, want %q", file, got, want)
		}
	}
}

func TestSymbolsOfAnImageCopiedFromMemory(t *testing.T) {
	image := open(t, shell(t, "gcc -shared -fPIC $DATA/bare.c -o full.so"), "full.so")
	data := slices.Clone(image.Contents)
	headers, _ := ownelf.Parse(data)
	dynamic := headers.Segment(elf.PT_DYNAMIC)
	// The loader has added its bias to the addresses in PT_DYNAMIC, and the section headers were never loaded.
	for entry := range slices.Chunk(data[dynamic.Offset:][:dynamic.FileSize], 16) {
		if tag := elf.DynTag(binary.LittleEndian.Uint64(entry)); tag == elf.DT_SYMTAB || tag == elf.DT_STRTAB || tag == elf.DT_GNU_HASH {
			binary.LittleEndian.PutUint64(entry[8:], binary.LittleEndian.Uint64(entry[8:])+0x7f12_3456_7000)
		}
	}
	finder, _ := locate.NewFinder(t.Context(), locate.Options{})
	defer finder.Close()
	copied, err := finder.FromBytes("copy", data[:dynamic.Offset+dynamic.FileSize])
	if err != nil {
		t.Fatal(err)
	}
	if got := nameAt(copied.Symbols(), entryOf(t, image.Symbols(), "public")); got != "public" {
		t.Errorf("the name is %q, want public", got)
	}
}

func TestStubsAreNamedAsObjdumpNamesThem(t *testing.T) {
	for _, build := range []string{
		"gcc", "gcc -fcf-protection -Wl,-z,ibtplt", "gcc -Wl,-z,now", "i686-linux-gnu-gcc", "i686-linux-gnu-gcc -no-pie -fno-pie",
		"arm-linux-gnueabihf-gcc", "aarch64-linux-gnu-gcc", "aarch64-linux-gnu-gcc -no-pie -Wl,-z,force-bti,-z,pac-plt",
	} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			compiler := strings.Fields(build)[0]
			dir := shell(t, build+" $DATA/bare.c -o app; "+strings.TrimSuffix(compiler, "gcc")+"objdump -d app | grep '@plt>:$' >stubs")
			table := open(t, dir, "app").Symbols()
			for line := range strings.Lines(string(testbed.Read(t, filepath.Join(dir, "stubs")))) {
				text, name, _ := strings.Cut(strings.TrimSuffix(line, ">:\n"), " <")
				if address, _ := strconv.ParseUint(text, 16, 64); nameAt(table, address) != name || nameAt(table, address+4) != name {
					t.Errorf("%#x starts as %q and goes on as %q, want %s", address, nameAt(table, address), nameAt(table, address+4), name)
				}
			}
			for s := range table.All() {
				if strings.HasPrefix(s.Name, "$") {
					t.Errorf("%s is taken for a name", s.Name)
				}
			}
		})
	}
}
