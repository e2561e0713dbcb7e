package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/testbed"
)

func cephDebugFile(b *testing.B) string {
	root := testbed.Unpacked(b, "amd64", "librados2", "librados2-dbg")
	return testbed.DebugFileUnder(b, root, root+"/usr/lib/x86_64-linux-gnu/ceph/libceph-common.so.2")
}

func rbdDebugFile(b *testing.B) string {
	root := testbed.Unpacked(b, "amd64", "librbd1", "librbd1-dbg")
	return testbed.DebugFileUnder(b, root, root+"/usr/lib/x86_64-linux-gnu/librbd.so.1")
}

// symbolizers returns our job and LLVM's, for some random addresses.
func symbolizers(b *testing.B, path string, count int) (own, llvm job) {
	own, llvm = ours(b, "addr2line", "-fiC", "-e", path), peer(b, testbed.LLVMSymbolizer, "-f", "-i", "-C", "-e", path)
	own.stdin = testbed.Write(b, filepath.Join(b.TempDir(), "addresses"), testbed.AddressLines(testbed.RandomAddresses(b, path, count)))
	llvm.stdin = own.stdin
	return own, llvm
}

func BenchmarkSymbolize(b *testing.B) {
	python, ceph := testbed.RealDebugFiles(b)["python3.11d"], cephDebugFile(b)
	for _, target := range []struct {
		name, path    string
		count, rounds int
		time, memory  float64
	}{
		{"python3.11d", python, 20, 21, 0.20, 0}, {"python3.11d", python, 100_000 * scale(), 7, 0.13, 0.4},
		{"Ceph", ceph, 20, 3, 0.40, 0}, {"Ceph", ceph, 100_000 * scale(), 3, 0.25, 0.5},
		{"librbd", rbdDebugFile(b), 20, 3, 0.40, 0},
	} {
		own, llvm := symbolizers(b, target.path, target.count)
		what, costs := fmt.Sprintf("addr2line, %s, %d addresses", target.name, target.count), measure(b, target.rounds, own, llvm)
		timeRatio(what, costs[0].wall, costs[1].wall, "llvm-symbolizer", target.time)
		if target.memory > 0 {
			unit := fmt.Sprintf("of llvm-symbolizer (%.0f MB / %.0f MB)", costs[0].megabytes, costs[1].megabytes)
			atMost(what+", memory", costs[0].megabytes/costs[1].megabytes, target.memory, unit)
		}
	}
}

func BenchmarkSymbolizeWithIndex(b *testing.B) {
	ceph := cephDebugFile(b)
	own, llvm := symbolizers(b, ceph, 20)
	build := ours(b, "cache", "build", ceph)
	own.env = []string{"BACKTRAIL_CACHE=" + b.TempDir()}
	build.env = own.env
	built := build.run(b)
	costs := measure(b, 3, own, llvm)
	timeRatio("addr2line, Ceph, 20 addresses, with the index", costs[0].wall, costs[1].wall, "llvm-symbolizer", 0.02)
	atMost("addr2line, Ceph, 20 addresses, with the index, memory", costs[0].megabytes, 30, "MB")
	fmt.Printf("%-6s %-58s %.2g s\n", "", "building Ceph's index", built.Seconds())
}

// BenchmarkAgreement leaves out the name of a chain's last function, which LLVM takes from the symbol table.
func BenchmarkAgreement(b *testing.B) {
	b.Setenv("BACKTRAIL_CACHE", "off")
	files := testbed.RealDebugFiles(b)
	files["Ceph"] = cephDebugFile(b)
	for _, name := range []string{"python3.11d", "libstdc++", "glibc", "Ceph"} {
		finder, err := locate.NewFinder(b.Context(), locate.Options{Files: []string{files[name]}})
		if err != nil {
			b.Fatal(err)
		}
		addresses, same := testbed.RandomAddresses(b, files[name], 20_000*scale()), 0
		for i, want := range testbed.AskLLVM(b, files[name], addresses) {
			got, depth := finder.Given()[0].Symbols().LookupLinkage(addresses[i], nil), 0
			if slices.EqualFunc(got, want, func(f symbol.Frame, other testbed.LLVMFrame) bool {
				depth++
				return f.File == other.FileName && f.Line == other.Line && (f.Linkage == other.FunctionName || depth == len(want))
			}) {
				same++
			}
		}
		finder.Close()
		atLeast("chains, files and lines as llvm-symbolizer's, "+name, 100*float64(same)/float64(len(addresses)), 99.9, "%")
	}
}
