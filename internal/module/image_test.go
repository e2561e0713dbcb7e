package module

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/system"
	"github.com/backtrail/backtrail/internal/testbed"
)

const sample = "testdata/sample.c"

// given is a Finder that has only the files that a test hands it.
type given struct {
	debug, sym *Image
	refusal    error
}

func (g given) DebugFile(image *Image) (*Image, error) {
	if image.HasDWARF() {
		return image, nil
	}
	return g.debug, g.refusal
}
func (g given) SymFile(*Image) *Image                               { return g.sym }
func (given) Supplement(_, _ *Image) (*Image, error)                { return nil, errors.ErrUnsupported }
func (given) Package(_, _ *Image) *Image                            { return nil }
func (given) Split(*Image, string, string, func(*Image) bool) error { return errors.ErrUnsupported }

func load(t *testing.T, path string, finder given) *Image {
	t.Helper()
	file, err := mapped.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	image, err := Load(file, finder)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { image.Close() })
	return image
}

func named(t *testing.T, image *Image, name string) symbol.Symbol {
	t.Helper()
	found := image.Symbols().Named(name)
	if len(found) == 0 {
		t.Fatalf("%s has no %s", image.Path, name)
	}
	return found[0]
}

// firstCall returns the first call in a function.
func firstCall(t *testing.T, image *Image, function symbol.Symbol) cpu.Call {
	t.Helper()
	for address := function.Address; address < function.Address+function.Size; {
		in, ok := image.Arch.Decode(image.Bytes(address), cpu.Place{Address: address})
		if !ok {
			break
		}
		if address = in.End(); in.Flow == cpu.Calls {
			return image.Arch.CallOf(&in)
		}
	}
	t.Fatalf("%s makes no call", function.Name)
	return cpu.Call{}
}

func TestLayoutNamesAndRules(t *testing.T) {
	image := load(t, testbed.GCC.Build(t, sample, "-g", "-O1", "-pie", "-fPIE", "-Wl,--build-id=0x9f3c0102"), given{})
	if image.Format != ELF || image.System != system.Linux || !image.Movable || !image.NeedsLoader || !image.HasCode() ||
		image.DebugOnly || string(image.ID) != "\x9f\x3c\x01\x02" {
		t.Errorf("the image is %+v", image)
	}
	work, greeting := named(t, image, "work"), named(t, image, "greeting")
	if !image.SectionNamed(".text").Holds(work.Address) || !strings.HasPrefix(string(image.Bytes(greeting.Address)), "hello\x00") {
		t.Errorf("work is %+v, and greeting %+v", work, greeting)
	}
	if start, end, _ := image.Extent(work.Address + 1); start != work.Address || end != start+work.Size {
		t.Errorf("work reaches from %#x to %#x", start, end)
	}
	if r, ok := image.Rule(work.Address); !ok || r.CFA.Register != image.Arch.SP || r.CFA.Offset != image.Arch.PushedByCall() {
		t.Errorf("the rule at work's entry is %+v", r)
	}
	site, isCall := image.CallSite(firstCall(t, image, work).Return)
	chain := image.Symbols().Lookup(site, nil)
	if !isCall || len(chain) != 2 || chain[0].Line != testbed.Line(t, sample, "greet") || chain[1].Line != testbed.Line(t, sample, "work") {
		t.Errorf("the chain at the call is %+v", chain)
	}
	if !image.Code().AddressTaken(named(t, image, "at_end").Address) || image.Code().AddressTaken(work.Address) {
		t.Error("at_end alone may be called through a pointer")
	}
}

func TestStubsAndImports(t *testing.T) {
	for _, flags := range []string{"-Wl,-z,lazy", "-Wl,-z,now", "-no-pie -fno-pie"} {
		image := load(t, testbed.GCC.Build(t, sample, strings.Fields("-O1 "+flags)...), given{})
		target := firstCall(t, image, named(t, image, "work")).Target.Address
		stub := named(t, image, "puts@plt")
		last, _ := image.Symbols().At(stub.Address + stub.Size - 1)
		if imported, _ := image.Import(target); imported != "puts" || stub.Address != target || !image.InPLT(target) || last != stub || stub.Size%8 != 0 {
			t.Errorf("%s: work calls %q at %#x, and the stub is %+v", flags, imported, target, stub)
		}
	}
}

func TestStrippedImageTakesWhatItsFinderHas(t *testing.T) {
	full := load(t, testbed.GCC.Build(t, sample, "-g", "-O1"), given{})
	stripped, debug := filepath.Join(t.TempDir(), "app"), filepath.Join(t.TempDir(), "app.debug")
	testbed.Output(t, "objcopy", "--only-keep-debug", full.Path, debug)
	testbed.Output(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+debug, full.Path, stripped)
	sym := testbed.Write(t, filepath.Join(t.TempDir(), "app.sym"), "MODULE Linux x86_64 000000000000000000000000000000000 app\nFUNC 0 100000 0 from_sym\n")
	work := named(t, full, "work").Address
	for want, finder := range map[string]given{
		"work":     {debug: load(t, debug, given{}), sym: load(t, sym, given{})},
		"from_sym": {sym: load(t, sym, given{})},
		"":         {refusal: errors.New("it is another build's")},
	} {
		image := load(t, stripped, finder)
		chain := append(image.Symbols().Lookup(work, nil), symbol.Frame{})
		if chain[0].Function != want || (len(image.Symbols().Problems()) > 0) != (finder.refusal != nil) || image.Links().Debug != "app.debug" {
			t.Errorf("want %q: %+v, %v", want, chain, image.Symbols().Problems())
		}
		if finder.debug != nil && (!finder.debug.DebugOnly || finder.debug.HasCode()) {
			t.Error("the debug file is taken for a program")
		}
	}
}

func TestMapFileNamesOnlyItsOwnBuild(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.map")
	own, other := load(t, testbed.GCC.Build(t, sample, "-O1", "-s", "-Wl,-Map,"+path), given{}), load(t, testbed.GCC.Build(t, sample, "-O0", "-s"), given{})
	linkMap, err := ReadMap(path)
	if err != nil {
		t.Fatal(err)
	}
	own.OfferMap(linkMap)
	other.OfferMap(linkMap)
	work := named(t, linkMap, "work").Address
	if chain := own.Symbols().Lookup(work, nil); len(chain) != 1 || chain[0].Function != "work" || !own.IsBuildOf(linkMap) {
		t.Errorf("its own build has %+v: %v", chain, own.MapMisfit())
	}
	if chain := other.Symbols().Lookup(work, nil); len(chain) != 0 || other.MapMisfit() == nil || other.IsBuildOf(linkMap) {
		t.Errorf("another build has %+v", chain)
	}
}

func TestAddressesOfAnObjectFile(t *testing.T) {
	image := load(t, testbed.GCC.Build(t, sample, "-c"), given{})
	if own, ok := image.OwnAddress(4); !ok || own != image.SectionNamed(".text").Address+4 || image.ShownAddress(own) != 4 {
		t.Errorf("offset 4 is at %#x", own)
	}
	if _, ok := image.OwnAddress(1 << 20); ok {
		t.Error("an offset past every section has an address")
	}
}

func TestBiases(t *testing.T) {
	image := &Image{Segments: []Segment{{Address: 0, Size: 0x1000}, {Address: 0x1000, Size: 0x1800, Executable: true}}}
	if fixed := slices.Collect(image.Biases(0x1234)); !slices.Equal(fixed, []uint64{0}) {
		t.Errorf("a fixed image has the biases %#x", fixed)
	}
	image.Movable = true
	if movable := slices.Collect(image.Biases(0x7000_5234)); !slices.Equal(movable, []uint64{0x7000_4000, 0x7000_3000}) {
		t.Errorf("a movable image has the biases %#x", movable)
	}
}

func TestMissingImageAnswersNothing(t *testing.T) {
	m := &Module{Load: func() (*Image, error) { return nil, errors.ErrUnsupported }}
	image := m.Image()
	_, ruled := image.Rule(1)
	_, imported := image.Import(1)
	if m.Problem() == nil || ruled || imported || image.HasDWARF() || image.ShowsCalls() || image.IsResolver(1) || len(image.Symbols().Lookup(1, nil)) > 0 {
		t.Errorf("the image is %+v", image)
	}
}

func TestMuslIsToldFromOtherLibraries(t *testing.T) {
	loader, plain := load(t, testbed.GCC.Build(t, sample, "-shared", "-fPIC", "-DLOADER"), given{}), load(t, testbed.GCC.Build(t, sample, "-shared", "-fPIC"), given{})
	for _, c := range []struct {
		path  string
		image *Image
		musl  bool
	}{
		{"/lib/ld-musl-aarch64.so.1", nil, true},
		{"/lib/libc.musl-x86_64.so.1", nil, true},
		{"/lib/libc.so", loader, true},
		{"/usr/lib/x86_64-linux-musl/libc.so", nil, true},
		{"/system/lib64/libc.so", plain, false},
		{"/system/lib64/libc.so", nil, false},
		{"/lib/libc.so.6", plain, false},
		{"/lib/ld-linux.so.2", loader, false},
	} {
		if m := (&Module{Path: c.path, Load: func() (*Image, error) { return c.image, nil }}); m.IsMusl() != c.musl {
			t.Errorf("%s is musl: %v", c.path, !c.musl)
		}
	}
}
