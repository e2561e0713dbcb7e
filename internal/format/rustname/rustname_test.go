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

	"_ZN1u6_flush17h0123456789abcdefE":                                  "u::_flush",
	"_ZN1u12__impl_flush17h0000000000000000E.llvm.7":                    "u::__impl_flush",
	"_ZN1u1_4drop17h0123456789abcdefE":                                  "u::_::drop",
	"_ZN1u12_$u65e5$$C$x17h0123456789abcdefE":                           "u::日,x",
	"_ZN26_$LT$u..T$u20$as$u20$V$GT$2_f17h0123456789abcdefE":            "<u::T as V>::_f",
	"_RNvCs1_1u6__flush":                                                "u::_flush",
	"_RNCNCNvCs1_1uu8gdel_5qa00":                                        "u::gödel::{closure#0}::{closure#0}",
	"_RNvCs1_1uu10wgv71a119e":                                           "u::日本語",
	"_RINvCs1_1u1fKc61_KpKoffffffffffffffffffffffffffffffff_Kanb_Kb1_E": "u::f::<'a', _, 340282366920938463463374607431768211455, -11, true>",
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
	source := testbed.Write(t, filepath.Join(t.TempDir(), "words.rs"), `
		fn _count<const C: char>(text: String) -> usize { text.matches(C).count() }
		fn __größe() -> Vec<usize> { std::env::args().map(|a| (|| _count::<'x'>(a))()).collect() }
		fn main() { std::thread::spawn(|| println!("{:?}", __größe())); }`)
	// The legacy mangling can be asked for only as an unstable option.
	for _, version := range []string{"v0", "legacy"} {
		args := []string{"rustc", "-Zunstable-options", "-Csymbol-mangling-version=" + version, source, "-o", source + ".out"}
		testbed.Command{Args: args, Env: []string{"RUSTC_BOOTSTRAP=1"}}.Output(t)
		names := strings.Fields(testbed.Output(t, "nm", "--just-symbols", source+".out"))
		wanted := strings.Split(testbed.Command{Args: []string{"c++filt", "--no-verbose"}, Stdin: strings.Join(names, "\n")}.Output(t), "\n")
		taken := 0
		for i, name := range names {
			// GNU gives up at a legacy escape of what is not ASCII.
			if wanted[i] == name || strings.Contains(name, "$uf6$") {
				continue
			}
			taken++
			if got, ok := Demangle(name); !ok || got != wanted[i] {
				t.Errorf("%s is\n%s, want\n%s", name, got, wanted[i])
			}
		}
		if taken < 100 {
			t.Errorf("only %d of %d names are mangled", taken, len(names))
		}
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
