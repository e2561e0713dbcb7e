package symbols

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/testbed"
)

const (
	gcc      = "gcc -g -O2 $SOURCES -o app "
	clang    = "clang-19 -g -O2 $SOURCES -o app -fuse-ld=lld "
	bare     = clang + "-nostdlib -static -Wl,-e,main --target="
	discard  = "-ffunction-sections -Wl,--gc-sections "
	withDwz  = gcc + "; cp app plain; cp app twin; dwz "
	thenPack = "; cp app plain; llvm-dwp-19 -e app -o app.dwp; cp app.dwp plain.dwp; rm *.dwo"
)

// builds makes app in every way. Where LLVM cannot read that, plain has the same code and is what it is asked about.
var builds = map[string]string{
	"gcc O0":                  gcc + "-O0",
	"gcc DWARF 2":             gcc + "-gdwarf-2",
	"gcc DWARF 3":             gcc + "-gdwarf-3",
	"gcc DWARF 4":             gcc + "-gdwarf-4",
	"gcc DWARF 5":             gcc,
	"gcc 64-bit DWARF":        gcc + "-gdwarf64",
	"gcc no aranges":          gcc + "; objcopy -R .debug_aranges app",
	"gcc zlib":                gcc + "-gz",
	"gcc zdebug":              gcc + "; cp app plain; objcopy --compress-debug-sections=zlib-gnu app",
	"gcc zstd":                gcc + "; cp app plain; objcopy --compress-debug-sections=zstd app",
	"gcc LTO":                 gcc + "-flto",
	"gcc discarded":           gcc + discard,
	"gcc discarded 4":         gcc + discard + "-gdwarf-4",
	"gcc discarded gold":      gcc + discard + "-fuse-ld=gold",
	"gcc dwo":                 gcc + "-o plain; " + gcc + "-gsplit-dwarf",
	"gcc dwo 4":               gcc + "-gdwarf-4 -o plain; " + gcc + "-gsplit-dwarf -gdwarf-4",
	"gcc dwp 4":               gcc + "-gdwarf-4 -o plain; " + gcc + "-gsplit-dwarf -gdwarf-4; dwp -e app; rm *.dwo",
	"gcc dwz":                 withDwz + "-m common app twin",
	"gcc dwz 5":               withDwz + "-5 -m common app twin",
	"gcc debuglink":           gcc + "-Wl,--build-id=none; cp app plain; objcopy --only-keep-debug app d; objcopy -S --add-gnu-debuglink=d app",
	"gcc and clang":           "gcc -g -O2 -c $DATA/chain.c; clang-19 -g -O2 chain.o $DATA/other.c -o app",
	"clang DWARF 2":           clang + "-gdwarf-2",
	"clang DWARF 4":           clang + "-gdwarf-4",
	"clang DWARF 5":           clang + "-ffunction-sections",
	"clang discarded":         clang + discard,
	"clang line tables":       clang + "-gline-tables-only",
	"clang LTO":               clang + "-flto",
	"clang dwo":               clang + "-gsplit-dwarf -ffunction-sections",
	"clang dwp":               clang + "-gsplit-dwarf" + thenPack,
	"clang address offsets":   clang + "-mllvm -minimize-addr-in-v5=Form",
	"clang address sums":      clang + "-o plain; " + clang + "-mllvm -minimize-addr-in-v5=Expressions",
	"clang address ranges":    clang + "-mllvm -minimize-addr-in-v5=Ranges -gsplit-dwarf",
	"clang offsets discarded": clang + discard + "-mllvm -minimize-addr-in-v5=Form -gsplit-dwarf",
	"clang dwo in objects":    "clang-19 -g -O2 -gsplit-dwarf=single -c $SOURCES; clang-19 chain.o other.o -o app",
	"clang 64-bit, source":    clang + "-gdwarf64 -gembed-source -gz=zstd",
	"thumb":                   "arm-linux-gnueabihf-" + gcc,
	"aarch64":                 "aarch64-linux-gnu-" + gcc,
	"i386":                    "i686-linux-gnu-" + gcc,
	"big-endian MIPS":         bare + "mips-linux-gnu -fno-pic -mno-abicalls -gz",
	"big-endian AArch64":      bare + "aarch64_be-linux-gnu -gdwarf-4",
	"RISC-V":                  bare + "riscv32-none-elf",
	"firmware at 0":           "arm-linux-gnueabihf-" + gcc + "-nostdlib -static -Wl,-e,main,-Ttext=0,--build-id=none " + discard,
	"firmware with marker":    bare + "thumbv7m-none-eabi -Wl,-Ttext=0 " + discard,
}

// described is what both tools can tell of a chain. LLVM names its last function after the symbol table, clones and aliases and all.
func described(chain []symbol.Frame) (frames []testbed.LLVMFrame) {
	for _, f := range chain {
		frames = append(frames, testbed.LLVMFrame{FunctionName: f.Linkage, FileName: f.File, Line: f.Line, Column: f.Column, Discriminator: f.Discriminator})
	}
	return frames
}

// differences counts the addresses where LLVM knows a line and we say something else.
func differences(t *testing.T, table *symbol.Table, oracle string, addresses []uint64) (count int) {
	for i, want := range testbed.AskLLVM(t, oracle, addresses) {
		got := described(table.Lookup(addresses[i], nil))
		if len(want) == 1 && want[0].Line == 0 && len(got) == 1 && got[0].Line == 0 {
			continue
		}
		for j := 1; j < len(want); j++ {
			want[j].Discriminator = 0
		}
		if len(got) == len(want) {
			got[len(got)-1].FunctionName = want[len(want)-1].FunctionName
		}
		if !slices.Equal(got, want) {
			if count++; count <= 3 {
				t.Logf("%#x (-LLVM +ours):\n%s", addresses[i], cmp.Diff(want, got))
			}
		}
	}
	return count
}

func TestEveryAddressInEveryKindOfBuild(t *testing.T) {
	for name, script := range builds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tools := slices.DeleteFunc([]string{"dwz", "llvm-dwp-19", "clang-19"}, func(tool string) bool { return !strings.Contains(script, tool) })
			dir := shell(t, script+"; [ -e plain ] || cp app plain", tools...)
			table := open(t, dir, "app").Symbols()
			addresses := codeAddresses(table)
			// LLVM takes a discarded function for code at address 0, so only the marks can judge those builds.
			misled := strings.Contains(script, discard)
			if !misled && differences(t, table, filepath.Join(dir, "plain"), addresses) > 0 {
				t.Error("some answers differ from LLVM's")
			}
			checkMarks(t, table, addresses)
			if problems := table.Problems(); len(problems) > 0 || table.Kind != symbol.DWARF {
				t.Errorf("the symbols are %s, with the problems %v", table.Kind, problems)
			}
		})
	}
}

// checkMarks looks for the chain that the fixture marks, and for any trace of the function that nothing calls.
func checkMarks(t *testing.T, table *symbol.Table, addresses []uint64) {
	want := []symbol.Frame{
		{Function: "inner", File: fixture("chain.h"), Line: testbed.Line(t, fixture("chain.h"), "inner")},
		{Function: "middle", File: fixture("chain.h"), Line: testbed.Line(t, fixture("chain.h"), "middle")},
		{Function: "scaled", File: fixture("chain.c"), Line: testbed.Line(t, fixture("chain.c"), "scaled")},
	}
	found, unused := false, testbed.Line(t, fixture("chain.c"), "unused")
	for _, address := range addresses {
		chain := table.Lookup(address, nil)
		found = found || slices.EqualFunc(chain, want, func(a, b symbol.Frame) bool {
			return a.Function == b.Function && a.File == b.File && a.Line == b.Line
		})
		s, _ := table.At(address)
		if outer := chain[len(chain)-1]; outer.Function != symbol.Demangle(s.Name) || outer.File == fixture("chain.c") && outer.Line == unused {
			t.Fatalf("%#x is in %s, but its chain is %+v", address, s.Name, chain)
		}
	}
	if !found {
		t.Errorf("no address has the chain %+v", want)
	}
}

func TestUnitThatCannotStateItsRanges(t *testing.T) {
	table := open(t, shell(t, gcc+"-gdwarf-2 -gstrict-dwarf; objcopy -R .debug_aranges app"), "app").Symbols()
	// It is in .text.unlikely, and the unit gives only the bounds of .text.
	if chain := table.Lookup(entryOf(t, table, "fail"), nil); len(chain) != 1 || chain[0].File != fixture("other.c") {
		t.Errorf("the chain is %+v", chain)
	}
}

func TestRealLibraries(t *testing.T) {
	for name, path := range testbed.RealDebugFiles(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			addresses := testbed.RandomAddresses(t, path, 3000)
			if count := differences(t, open(t, path).Symbols(), path, addresses); count > len(addresses)/1000 {
				t.Errorf("%d of %d answers differ from LLVM's", count, len(addresses))
			}
		})
	}
}

func TestCallSites(t *testing.T) {
	for _, name := range []string{"gcc DWARF 4", "gcc DWARF 5", "gcc dwo", "clang DWARF 4", "clang DWARF 5", "clang address offsets", "clang address sums"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			table := open(t, shell(t, builds[name]), "app").Symbols()
			calls, complete := table.TailCalls(entryOf(t, table, "relay"))
			if len(calls) != 1 || !complete || calls[0].Callee != "other" || calls[0].Target != entryOf(t, table, "other") {
				t.Fatalf("relay's tail calls are %+v (complete: %v), want the one to other", calls, complete)
			}
			var callees []string
			for _, address := range codeAddresses(table) {
				entry, _ := table.Entry(address)
				s, _ := table.At(address)
				if strings.HasSuffix(s.Name, ".cold") && entry != entryOf(t, table, strings.TrimSuffix(s.Name, ".cold")) {
					t.Fatalf("%s is entered at %#x", s.Name, entry)
				}
				if site, ok := table.CallSite(address + 1); ok && s.Name == "main" && site.HasTarget {
					target, _ := table.At(site.Target)
					callees = append(callees, symbol.Demangle(target.Name))
				}
			}
			if !slices.Contains(callees, "scaled") || !slices.Contains(callees, "relay") {
				t.Errorf("main calls %v, want scaled and relay among them", callees)
			}
		})
	}
}
