package cxxname

import (
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

var examples = map[string]string{
	"_ZN12_GLOBAL__N_11W2goEPKcm":          "(anonymous namespace)::W::go(char const*, unsigned long)",
	"_ZNKR1AclB5cxx11EPFviERA3_KcM1AKFivE": "A::operator()[abi:cxx11](void (*)(int), char const (&) [3], int (A::*)() const) const &",
	"_Z1fIJRicEEvDpOT_":                    "void f<int&, char>(int&, char&&)",
	"_Z1fIKiEvRKT_":                        "void f<int const>(int const&)",
	"_Z1fISt6vectorIiEJEEvv":               "void f<std::vector<int>>()",
	"_ZlsILb1ELm2ELin3EEvv":                "void operator<< <true, 2ul, -3>()",
	"_ZZ4mainENKUlT_E0_clIiEEDaS_":         "auto main::{lambda(auto:1)#2}::operator()<int>(int) const",
	"_ZN1AIiED2Ev":                         "A<int>::~A()",
}

func TestExamples(t *testing.T) {
	for name, want := range examples {
		if got, _ := Demangle(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestDeclinesWhatItCannotBeSureOf(t *testing.T) {
	for _, name := range []string{
		"main", "_Z", "_ZN1A", "_Z1fS_", "_Z1fT_", "_ZTV1A", "_Z1fv.cold", "_Z1fIiEDTplfp_fp_ET_", "_Z1fIT_EvT_",
		"_Z1f" + strings.Repeat("P", 10_000) + "i",
	} {
		if got, ok := Demangle(name); ok {
			t.Errorf("%.40s is %q, want it declined", name, got)
		}
	}
}

func TestAgreesWithGNUOnTheStandardLibrary(t *testing.T) {
	testbed.Need(t, "g++", "nm", "c++filt")
	library := strings.TrimSpace(testbed.Output(t, "g++", "-print-file-name=libstdc++.a"))
	names := strings.Fields(testbed.Output(t, "nm", "--just-symbols", library))
	wanted := strings.Split(testbed.Command{Args: []string{"c++filt", "--no-verbose"}, Stdin: strings.Join(names, "\n")}.Output(t), "\n")
	taken := 0
	for i, name := range names {
		if got, ok := Demangle(name); ok {
			if taken++; got != wanted[i] {
				t.Errorf("%s is\n%s, want\n%s", name, got, wanted[i])
			}
		}
	}
	if taken < len(names)/2 {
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
