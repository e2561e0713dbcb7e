package bench

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/format/pdb"
	"github.com/backtrail/backtrail/internal/testbed"
)

// buildWindowsProgram links optimized C++ into a program that crashes, with all its debug info in the PDB.
func buildWindowsProgram(b *testing.B) (program, database string) {
	const source = "testdata/templates.cpp"
	flags := []string{"-O2", "-std=c++17", "-DUNIT=0", "-Wl,--strip-debug"}
	for unit := 1; unit < 8*scale(); unit++ {
		object := filepath.Join(b.TempDir(), "unit.obj")
		testbed.Output(b, "clang++-19", "--target="+testbed.ClangX64.Triple, "-O2", "-std=c++17", "-g", "-gcodeview",
			fmt.Sprint("-DUNIT=", unit), "-c", source, "-o", object)
		flags = append(flags, object)
	}
	program = testbed.ClangX64.Build(b, source, flags...)
	return program, strings.TrimSuffix(program, ".exe") + ".pdb"
}

// writeProcedureAddresses draws addresses at random from a PDB's procedures.
func writeProcedureAddresses(b *testing.B, database string, count int) string {
	const imageBase = 0x140000000
	file, err := pdb.Parse(testbed.Read(b, database))
	if err != nil {
		b.Fatal(err)
	}
	procedures, random := slices.Collect(file.Procedures()), rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for range count {
		p := procedures[random.IntN(len(procedures))]
		fmt.Fprintf(&text, "%#x\n", imageBase+p.Address+random.Uint64N(p.Size))
	}
	return testbed.Write(b, filepath.Join(b.TempDir(), "addresses"), text.String())
}

func BenchmarkWindows(b *testing.B) {
	testbed.Need(b, "clang++-19")
	program, database := buildWindowsProgram(b)
	own, llvm := ours(b, "addr2line", "-fiC", "-e", program), peer(b, "llvm-symbolizer-19", "-f", "-i", "-C", "-e", program)
	own.stdin = writeProcedureAddresses(b, database, 100_000*scale())
	llvm.stdin = own.stdin
	costs := measure(b, 3, own, llvm)
	timeRatio(fmt.Sprintf("addr2line, a PDB, %d addresses", 100_000*scale()), costs[0].wall, costs[1].wall, "llvm-symbolizer", 0.25)

	dump := testbed.ClangX64.Dump(b, testbed.SmallDump, program)
	lldb := peer(b, "lldb-19", "--batch", "--no-lldbinit", "-o", "thread backtrace all", "--core", dump, program)
	lldb.env = []string{"LLDB_USE_NATIVE_PDB_READER=1"}
	costs = measure(b, 9, ours(b, "core", "--all", "-e", program, dump), lldb)
	timeRatio("core, a Windows minidump", costs[0].wall, costs[1].wall, "lldb", 0.1)
}
