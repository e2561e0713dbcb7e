package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/expressions"
)

// cephCrash returns a program that crashes inside Ceph's libraries, its core, and the folder of their debug files.
func cephCrash(b *testing.B) (program, core, debug string) {
	root := testbed.Unpacked(b, "amd64", "librados2", "librados2-dbg")
	libraries := root + "/usr/lib/x86_64-linux-gnu"
	program = testbed.GCC.Build(b, "testdata/rados.c", "-g", libraries+"/librados.so.2", "-Wl,-rpath-link,"+libraries+"/ceph")
	return program, testbed.GCC.Core(b, "env", "LD_LIBRARY_PATH="+libraries+":"+libraries+"/ceph", program), root + "/usr/lib/debug"
}

func gdbDebugFolder(folder string) string { return "set debug-file-directory /usr/lib/debug:" + folder }

func BenchmarkCeph(b *testing.B) {
	program, core, debug := cephCrash(b)
	cache := []string{"BACKTRAIL_CACHE=" + b.TempDir()}
	files, _ := filepath.Glob(debug + "/.build-id/*/*.debug")
	for _, file := range append(files, testbed.RealDebugFiles(b)["glibc"]) {
		build := ours(b, "cache", "build", file)
		build.env = cache
		build.run(b)
	}
	for _, target := range []struct {
		what, expression string
		most             float64
	}{{"the stack", "", 0.04}, {"--print of a global", "g_ceph_context", 0.15}, {"--print of a type", "sizeof(OSDMap)", 0.15}} {
		own, gdb := ours(b, "core", "--symbols", debug, core), gdbOn(b, program, core, "bt")
		if target.expression != "" {
			own.args, gdb = append(own.args, "--print", target.expression), gdbOn(b, program, core, "print "+target.expression)
			// A mistake would be quick too.
			if text := testbed.Output(b, own.args...); !strings.Contains(text, target.expression+" = ") {
				b.Fatal(text)
			}
		}
		gdb.args = slices.Insert(gdb.args, 1, "-iex", gdbDebugFolder(debug))
		costs, what := measure(b, 3, own, job{args: own.args, env: cache}, gdb), "core, Ceph, "+target.what
		timeRatio(what, costs[0].wall, costs[2].wall, "gdb", target.most)
		if target.expression != "" {
			atMost(fmt.Sprintf("%s, memory (%.0f MB)", what, costs[0].megabytes), costs[0].megabytes/costs[2].megabytes, 0.5, "of gdb's")
		}
		timeRatio(what+", with the index", costs[1].wall, costs[2].wall, "gdb", 0.01)
	}
}

func rustWriter(b *testing.B) string {
	const crate = "/usr/share/cargo/registry/json-0.12.4/src/lib.rs"
	testbed.Need(b, "rustc", crate)
	rustc, folder := []string{"rustc", "--edition=2018", "-g", "-Cpanic=abort", "--cap-lints=allow"}, b.TempDir()
	testbed.Output(b, append(rustc, "--crate-type=rlib", "--crate-name=json", "--out-dir", folder, crate)...)
	testbed.Output(b, append(rustc, "--extern", "json="+folder+"/libjson.rlib", "--out-dir", folder, "testdata/writer.rs")...)
	return folder + "/writer"
}

func BenchmarkPrintAgreement(b *testing.B) {
	report := func(name string, tally expressions.Tally) {
		row(len(tally.Different) == 0, "--print as gdb's, "+name,
			fmt.Sprintf("%d equal, %d missing, %d different, target none", tally.Equal, len(tally.Missing), len(tally.Different)))
		b.Log(strings.Join(append(tally.Different, tally.Missing...), "\n"))
	}
	setup := []string{"set $limit = 1000", `set $globals = "."`}
	python := testbed.PythonThreads(b, 0, `import json; json.loads('{"a": [1.5]}', parse_float=lambda s: os.abort())`)
	report("python3.11d", expressions.Compare(b, python[0], testbed.GCC.Core(b, python...), setup))
	writer := rustWriter(b)
	report("Rust's json crate", expressions.Compare(b, writer, testbed.GCC.Core(b, writer), setup[:1]))
	program, core, debug := cephCrash(b)
	report("Ceph", expressions.Compare(b, program, core, []string{setup[0], gdbDebugFolder(debug)}, "--symbols", debug))
}
