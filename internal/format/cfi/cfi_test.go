package cfi

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/testbed"
)

func parse(t testing.TB, path string) *elf.File {
	t.Helper()
	file, err := elf.Parse(testbed.Read(t, path))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// describe writes one column of a rule as readelf does.
func describe(arch *cpu.Arch, r *rule.Rule, column string) string {
	if column == "CFA" {
		if r.CFA.Expression != nil {
			return "exp"
		}
		return fmt.Sprintf("%s%+d", arch.RegisterNames[r.CFA.Register], r.CFA.Offset)
	}
	register := r.ReturnAddress
	if column != "ra" {
		register = rule.Register(slices.Index(arch.RegisterNames, column))
	}
	saved, _ := r.Find(register)
	return map[rule.How]string{
		rule.Undefined: "u", rule.Unchanged: "s", rule.AtExpression: "exp", rule.IsExpression: "vexp",
		rule.AtOffset: fmt.Sprintf("c%+d", saved.Offset), rule.IsOffset: fmt.Sprintf("v%+d", saved.Offset),
		rule.InRegister: fmt.Sprintf("r%d", saved.From),
	}[saved.How]
}

// compareWithReadelf checks every row that readelf prints for a file's one table.
func compareWithReadelf(t *testing.T, path string, open func(*elf.File) rule.Table, section string, leastRows int) {
	t.Helper()
	file := parse(t, path)
	arch, table := cpus.ForELF(file), open(file)
	_, dump, _ := strings.Cut(testbed.Output(t, "readelf", "-wFN", path), "Contents of the "+section)
	dump, _, _ = strings.Cut(dump, "Contents of the")
	dump = strings.ReplaceAll(dump, " r13+", map[bool]string{true: " sp+", false: " r13+"}[arch == arm.Arch])
	var columns []string
	var end uint64
	rows := 0
	for line := range strings.Lines(dump) {
		fields := slices.DeleteFunc(strings.Fields(line), func(f string) bool { return f[0] == '(' })
		if len(fields) < 2 {
			continue
		}
		address, err := strconv.ParseUint(fields[0], 16, 64)
		switch {
		case strings.Contains(line, " CIE"), fields[1] == "ZERO":
			end = 0
		case strings.Contains(line, " FDE "):
			end, _ = strconv.ParseUint(strings.TrimSpace(line[strings.Index(line, "..")+2:]), 16, 64)
		case fields[0] == "LOC":
			columns = fields
		case err == nil && address < end && len(fields) == len(columns):
			r, ok := table.Rule(address)
			if rows++; !ok {
				t.Fatalf("no rule at %#x", address)
			}
			for i, column := range columns[1:] {
				known := column == "CFA" || column == "ra" || slices.Contains(arch.RegisterNames, column)
				if got := describe(arch, &r, column); known && got != fields[i+1] {
					t.Fatalf("%s at %#x is %s, and readelf says %s", column, address, got, fields[i+1])
				}
			}
		}
	}
	if rows < leastRows {
		t.Errorf("only %d rows were compared", rows)
	}
}

func TestEHFrameOfRealLibraries(t *testing.T) {
	for _, path := range []string{"/lib/x86_64-linux-gnu/libc.so.6", "/usr/i686-linux-gnu/lib/libc.so.6", "/usr/aarch64-linux-gnu/lib/libc.so.6"} {
		t.Run(path, func(t *testing.T) {
			testbed.Need(t, path, "readelf")
			compareWithReadelf(t, path, EHFrame, ".eh_frame", 10_000)
		})
	}
}

func TestTablesWithoutAHeader(t *testing.T) {
	source := testbed.Root("examples", "null_write.c")
	t.Run("static", func(t *testing.T) {
		compareWithReadelf(t, testbed.GCC.Build(t, source, "-static", "-Wl,--no-eh-frame-hdr"), EHFrame, ".eh_frame", 1000)
	})
	for _, toolchain := range []testbed.Toolchain{testbed.GCC, testbed.Clang, testbed.Thumb2} {
		t.Run(toolchain.Name, func(t *testing.T) {
			program := toolchain.Build(t, source, "-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
			compareWithReadelf(t, program, DebugFrame, ".debug_frame", 10)
		})
	}
}

func FuzzTable(f *testing.F) {
	file := parse(f, testbed.GCC.Build(f, testbed.Root("examples", "null_write.c")))
	section := file.Section(".eh_frame")
	data, _ := section.Data()
	f.Add(data, true, true)
	f.Fuzz(func(t *testing.T, data []byte, eh, wide bool) {
		table := New(Section{Data: data, Address: section.Address, PointerSize: map[bool]int{true: 8, false: 4}[wide], EH: eh})
		for _, fde := range table.fdes() {
			end := fde.end
			table.Rule(end - 1)
			if low, high, ok := table.Extent(end - 1); ok && (low >= end || high < end) {
				t.Fatalf("the function around %#x runs from %#x to %#x", end-1, low, high)
			}
		}
	})
}
