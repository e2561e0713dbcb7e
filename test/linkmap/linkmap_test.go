// Package linkmap tests --map on what real linkers write.
package linkmap

import (
	"debug/elf"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

const source = "testdata/pump.c"

func TestScripts(t *testing.T) { testbed.Scripts(t) }

// build returns a stripped program, its MAP file, and the functions that it had.
func build(t *testing.T, toolchain testbed.Toolchain, flags string) (program, mapFile string, functions []elf.Symbol) {
	t.Helper()
	mapFile = t.TempDir() + "/pump.map"
	program = toolchain.Build(t, source, append(strings.Fields(flags), "-Wl,-Map="+mapFile)...)
	file, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, _ := file.Symbols()
	for _, s := range symbols {
		if kind := elf.ST_TYPE(s.Info); (kind == elf.STT_FUNC || kind == elf.STT_GNU_IFUNC) && s.Section != elf.SHN_UNDEF {
			if file.Machine == elf.EM_ARM {
				s.Value &^= 1
			}
			functions = append(functions, s)
		}
	}
	if prefix, ok := strings.CutSuffix(toolchain.CC[0], "gcc"); ok {
		testbed.Output(t, prefix+"strip", program)
	}
	return program, mapFile, functions
}

// score asks for the middle of every function, and counts the answers that are one of its names, and another's.
func score(t *testing.T, functions []elf.Symbol, args ...string) (right, wrong, total int) {
	t.Helper()
	var addresses []uint64
	command := testbed.Backtrail(t, append([]string{"addr2line", "-f"}, args...)...)
	for _, s := range functions {
		if address := s.Value + s.Size/2; s.Size > 0 && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
			command.Stdin += fmt.Sprintf("%x\n", address)
		}
	}
	answers := strings.Split(command.Output(t), "\n")
	for i, address := range addresses {
		name := answers[2*i]
		covers := func(s elf.Symbol) bool {
			sameStart := func(o elf.Symbol) bool { return o.Value <= s.Value && s.Value <= address && address-o.Value < o.Size }
			return strings.Split(s.Name, ".")[0] == strings.Split(name, ".")[0] && slices.ContainsFunc(functions, sameStart)
		}
		if slices.ContainsFunc(functions, covers) {
			right++
		} else if name != "??" {
			wrong++
			t.Logf("%#x is not in %s", address, name)
		}
	}
	return right, wrong, len(addresses)
}

// A static C library brings a thousand functions, many of them static.
func TestNamesAgreeWithTheSymbolTable(t *testing.T) {
	for _, c := range []struct {
		toolchain testbed.Toolchain
		flags     string
		// The least share of functions that is named, and the most that is misnamed, in percent.
		named, misnamed int
		alone           bool
	}{
		{testbed.GCC, "-static", 70, 0, false},
		{testbed.GCC, "-static -fuse-ld=gold", 70, 0, false},
		{testbed.I386, "-static", 70, 0, false},
		{testbed.AArch64, "-static", 70, 0, false},
		{testbed.RISCV, "-static", 70, 1, false},
		{testbed.MIPS, "-static", 70, 1, false},
		{testbed.ARMv5, "-static", 70, 1, false},
		{testbed.Thumb2, "-static", 70, 1, false},
		{testbed.GCC, "-O2 -ffunction-sections", 100, 0, true},
		{testbed.Thumb2, "-O2 -ffunction-sections", 100, 0, true},
		{testbed.Clang, "-static -fuse-ld=lld", 100, 0, true},
		{testbed.Clang, "-static -fuse-ld=lld --target=arm-linux-gnueabihf -mthumb", 99, 0, true},
	} {
		t.Run(c.toolchain.Name+" "+c.flags, func(t *testing.T) {
			t.Parallel()
			program, mapFile, functions := build(t, c.toolchain, c.flags)
			args := []string{"--map", mapFile}
			if !c.alone {
				args = append(args, "-e", program)
			}
			right, wrong, total := score(t, functions, args...)
			t.Logf("of %d functions, %d are named and %d misnamed", total, right, wrong)
			if right*100 < c.named*total || wrong*100 > c.misnamed*total {
				t.Fail()
			}
		})
	}
}

func stack(t *testing.T, text string) (names string, parsed report.Report) {
	t.Helper()
	parsed = *reports.Parse(t, text)
	for _, frame := range parsed.Threads[0].Frames {
		if names += "<" + frame.Function + ">"; frame.Function == "main" {
			break
		}
	}
	return names, parsed
}

func TestCore(t *testing.T) {
	for _, toolchain := range []testbed.Toolchain{testbed.GCC, testbed.ARMv5, testbed.Thumb2} {
		for flags, want := range map[string]string{"-O1 -fno-toplevel-reorder": "<><pump><><main>", "-O1 -ffunction-sections": "<open_valve><pump><prime><main>"} {
			t.Run(toolchain.Name+" "+flags, func(t *testing.T) {
				t.Parallel()
				program, mapFile, _ := build(t, toolchain, flags)
				core := toolchain.Core(t, program)
				got, parsed := stack(t, testbed.Backtrail(t, "core", "--json", "-e", program, "--map", mapFile, core).Output(t))
				if got != want || !strings.HasSuffix(parsed.Threads[0].Frames[0].Object, ".o") {
					t.Errorf("the stack is %s, want %s, each with its object file", got, want)
				}
			})
		}
	}
}

func TestCoreWithoutTheProgram(t *testing.T) {
	t.Parallel()
	program, mapFile, _ := build(t, testbed.GCC, "-ffunction-sections")
	_, otherMap, _ := build(t, testbed.GCC, "-O1 -ffunction-sections")
	core := testbed.GCC.Core(t, program)
	if err := os.Remove(program); err != nil {
		t.Fatal(err)
	}
	if got, _ := stack(t, testbed.Backtrail(t, "core", "--json", "--map", mapFile, core).Output(t)); !strings.HasPrefix(got, "<open_valve>") {
		t.Errorf("the stack is %s", got)
	}
	got, parsed := stack(t, testbed.Backtrail(t, "core", "--json", "--map", otherMap, core).Output(t))
	if !strings.HasPrefix(got, "<>") || !strings.Contains(fmt.Sprint(parsed.Warnings), "is not its MAP file") {
		t.Errorf("with another build's MAP file, the stack is %s, and the warnings %q", got, parsed.Warnings)
	}
}
