package testbed

import (
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"sort"
	"strings"
	"testing"
)

// LLVMSymbolizer is the oracle for DWARF.
const LLVMSymbolizer = "llvm-symbolizer-19"

// LLVMFrame is one function of llvm-symbolizer's answer.
type LLVMFrame struct {
	FunctionName, FileName      string
	Line, Column, Discriminator int
}

// AddressLines writes addresses as a symbolizer reads them.
func AddressLines(addresses []uint64) string {
	var lines strings.Builder
	for _, address := range addresses {
		fmt.Fprintf(&lines, "%#x\n", address)
	}
	return lines.String()
}

// AskLLVM returns the chain at each address, with linkage names.
func AskLLVM(t testing.TB, path string, addresses []uint64) [][]LLVMFrame {
	t.Helper()
	Need(t, LLVMSymbolizer)
	output := Command{Args: []string{LLVMSymbolizer, "--output-style=JSON", "--no-demangle", "-e", path}, Stdin: AddressLines(addresses)}.Output(t)
	var chains [][]LLVMFrame
	for line := range strings.Lines(output) {
		answer := ParseJSON[struct{ Symbol []LLVMFrame }](t, line)
		chains = append(chains, answer.Symbol)
	}
	if len(chains) != len(addresses) {
		t.Fatalf("%s gave %d answers for %d addresses", LLVMSymbolizer, len(chains), len(addresses))
	}
	return chains
}

// RandomAddresses draws from the bytes of a file's functions, the same ones each time.
func RandomAddresses(t testing.TB, path string, count int) []uint64 {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	ends, total := make([]uint64, len(symbols)), uint64(0)
	for i, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Section != elf.SHN_UNDEF {
			total += s.Size
		}
		ends[i] = total
	}
	addresses, random := make([]uint64, count), rand.New(rand.NewPCG(1, 1))
	for i := range addresses {
		at := random.Uint64N(total)
		owner := sort.Search(len(ends), func(i int) bool { return ends[i] > at })
		addresses[i] = symbols[owner].Value + symbols[owner].Size - (ends[owner] - at)
	}
	return addresses
}

// DebugFileUnder returns the debug file of a library in the .build-id tree under a root.
func DebugFileUnder(t testing.TB, root, library string) string {
	t.Helper()
	Need(t, "readelf", library)
	_, id, _ := strings.Cut(Output(t, "readelf", "-n", library), "Build ID: ")
	id, _, _ = strings.Cut(id, "\n")
	path := fmt.Sprintf("%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, id, id[min(2, len(id)):])
	Need(t, path)
	return path
}

// RealDebugFiles returns the installed debug files that symbols are checked on, by name.
func RealDebugFiles(t testing.TB) map[string]string {
	t.Helper()
	const python, cxx = "/usr/bin/python3.11d", "/usr/lib/x86_64-linux-gnu/debug/libstdc++.so.6"
	Need(t, python, cxx)
	return map[string]string{"python3.11d": python, "libstdc++": cxx, "glibc": DebugFileUnder(t, "", "/lib/x86_64-linux-gnu/libc.so.6")}
}
