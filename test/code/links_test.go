package code

import (
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/oracle"
)

func TestCallGraph(t *testing.T) {
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.I386, testbed.ARMv5, testbed.Thumb1, testbed.Thumb2, testbed.AArch64, testbed.RISCV, testbed.MIPSLE, clang(testbed.MIPSLE)} {
		for _, linking := range []string{"-pie", "-no-pie -fno-pie", "-static", "-pie -fno-plt", "-pie -O0"} {
			t.Run(tc.Name+linking, func(t *testing.T) {
				s := oracle.Open(t, tc, tc.Build(t, "testdata/links.c", strings.Fields("-O2 -g1 "+linking)...))
				named := func(name string) symbol.Symbol { return s.Named.Symbols().Named(name)[0] }
				caller := named("caller")
				got := describeBranches(s.Named, caller)
				want := []string{"only_called", "indirect", "strlen", "jump tail_called"}
				// GCC makes no tail calls in Thumb-1, nor in i386 code that has used its pc.
				if last := len(got) - 1; last >= 0 && got[last] == "tail_called" {
					want[3] = got[last]
				}
				if len(got) == len(want) && linking == "-pie -fno-plt" && got[2] == "indirect" && tc.Arch != "amd64" {
					want[2] = got[2] // through a register that was loaded from the GOT
				}
				if !slices.Equal(got, want) {
					t.Errorf("its branches are %q, want %q", got, want)
				}
				for name, taken := range map[string]bool{"only_called": false, "in_table": true, "computed": true} {
					// In a whole C library some constant may well look like any address. MIPS computes that of each function that it calls.
					if got := s.Stripped.Code().AddressTaken(named(name).Address); got != taken && (taken || linking != "-static" && !s.Named.Arch.PagesFromGOT) {
						t.Errorf("AddressTaken(%s) = %v", name, got)
					}
				}
				f, ok := s.Stripped.FunctionAround(caller.Place().At(caller.Address + caller.Size/2&^3))
				if !ok || f.Start != caller.Address || f.End < caller.Address+caller.Size || f.End > caller.Address+caller.Size+64 {
					t.Errorf("stripped, its bounds are %+v, want %+v", f, caller)
				}
			})
		}
	}
}

func describeBranches(image *module.Image, f symbol.Symbol) (names []string) {
	for _, call := range image.Code().Branches(f.Place(), f.Address+f.Size) {
		name, imported := image.Import(call.Target.Address)
		if s, ok := image.Symbols().At(call.Target.Address); ok && !imported {
			name = s.Name
		}
		switch {
		case call.Kind == cpu.Indirect, name == "sink":
			name = "indirect"
		case strings.Contains(name, "get_pc_thunk"):
			continue
		case strings.Contains(name, "strlen"):
			name = "strlen"
		}
		if call.Jump {
			name = "jump " + name
		} else if !slices.Contains(image.Code().CallsBefore(f.Place().At(call.Return)), call) {
			name += ", which CallsBefore misses"
		}
		names = append(names, name)
	}
	return names
}
