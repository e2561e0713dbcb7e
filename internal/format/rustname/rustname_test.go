package rustname

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

var examples = map[string]string{
	"_RINvCs1_4shop4withNCNCNvB2_4main00uE": "shop::with::<shop::main::{closure#0}::{closure#0}, ()>",
	"_RNvNCNvCs1_4shop4main03pay.llvm.12":   "shop::main::{closure#0}::pay",
	"_RINvCs1_4shop3sumAhj3_TeEFG_RL0_lEbE": "shop::sum::<[u8; 3], (str,), for<'a> fn(&'a i32) -> bool>",
}

func TestExamples(t *testing.T) {
	for name, want := range examples {
		if got, ok := Demangle(name); !ok || got != want {
			t.Errorf("%s is %q (%v), want %q", name, got, ok, want)
		}
	}
}

func TestAgreesWithGNUOnARealProgram(t *testing.T) {
	testbed.Need(t, "rustc", "nm", "c++filt")
	source := testbed.Write(t, filepath.Join(t.TempDir(), "words.rs"),
		`fn main() { std::thread::spawn(|| println!("{:?}", std::env::args().map(|a| a.len()).collect::<Vec<_>>())); }`)
	testbed.Output(t, "rustc", "-C", "symbol-mangling-version=v0", source, "-o", source+".out")
	names := strings.Fields(testbed.Output(t, "nm", "--just-symbols", source+".out"))
	wanted := strings.Split(testbed.Command{Args: []string{"c++filt", "--no-verbose"}, Stdin: strings.Join(names, "\n")}.Output(t), "\n")
	taken := 0
	for i, name := range names {
		if got, ok := Demangle(name); ok && wanted[i] != name {
			if taken++; got != wanted[i] {
				t.Errorf("%s is\n%s, want\n%s", name, got, wanted[i])
			}
		}
	}
	if taken < 100 {
		t.Errorf("only %d of %d names were demangled", taken, len(names))
	}
}

func FuzzDemangle(f *testing.F) {
	for name := range examples {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if got, _ := Demangle(name); len(got) > 2*(maxOutput+len(name)) {
			t.Errorf("the result has %d bytes", len(got))
		}
	})
}
