package runtime_test

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

func TestProgramHeadersPastTheFirstPage(t *testing.T) {
	t.Parallel()
	const source, bolt = "testdata/visitor.c", "/usr/lib/llvm-19/bin/llvm-bolt"
	testbed.Need(t, bolt)
	flags := []string{"-g", "-O1", "-finstrument-functions", "-Wl,-q,--build-id"}
	library := testbed.GCC.Build(t, source, append(flags, "-shared", "-fPIC", "-Wl,-soname,libvisitor.so")...)
	program := build(t, testbed.GCC, "visitor.c", append(flags, "-DPROGRAM", library, "-Wl,-rpath,$ORIGIN")...)
	dir := t.TempDir()
	for from, name := range map[string]string{library: "libvisitor.so", program: "bolted"} {
		to := filepath.Join(dir, name)
		testbed.Output(t, bolt, from, "-o", to, "-update-debug-sections", "-lite=0")
		var header elf.Header64
		if _, err := binary.Decode(testbed.Read(t, to), binary.LittleEndian, &header); err != nil || header.Phoff < 4096 {
			t.Fatalf("%s has its program headers at %#x: %v", name, header.Phoff, err)
		}
	}
	dumps, trace := t.TempDir(), filepath.Join(dir, "calls.trace")
	result := run(t, testbed.Command{Args: []string{filepath.Join(dir, "bolted"), dumps}, Env: []string{"BACKTRAIL_TRACE=" + trace}})
	s := scenario{"bolted", killedBySEGV, "callback visit main", "null-dereference"}
	for _, log := range []string{result.Stdout, result.Stderr} {
		if got := ownFunctions(t, source, decode(t, log)); got != s.stack || result.Status != s.status {
			t.Errorf("status %d and stack %q\n%s", result.Status, got, log)
		}
	}
	s.checkDump(t, source, readDump(t, onlyDump(t, dumps)))

	testbed.Backtrail(t, "trace", "record", "-o", trace+"2", filepath.Join(dir, "bolted"), dumps).Run(t)
	for _, path := range []string{trace, trace + "2"} {
		var names []string
		for line := range strings.Lines(testbed.Backtrail(t, "trace", "replay", "--json", path).Output(t)) {
			names = append(names, testbed.ParseJSON[struct{ Function string }](t, line).Function)
		}
		if got := strings.Join(names, " "); got != "main visit callback" {
			t.Errorf("%s has the calls %q", path, got)
		}
	}
}

func TestGuardsInsideOneMapping(t *testing.T) {
	t.Parallel()
	const source = "testdata/guarded.c"
	program := build(t, testbed.GCC, "guarded.c")
	for _, thread := range []string{"0", "1", "2"} {
		for kind, more := range map[string][]string{"null-dereference": nil, "stack-overflow": {"overflow"}} {
			dumps := t.TempDir()
			result := run(t, testbed.Command{Args: append([]string{program, dumps, thread}, more...)})
			s := scenario{"thread " + thread, killedBySEGV, "recurse worker", kind}
			if got := ownFunctions(t, source, decode(t, result.Stderr)); got != s.stack || result.Status != s.status {
				t.Errorf("%s: status %d and stack %q\n%s", s.name, result.Status, got, result.Stderr)
			}
			r := readDump(t, onlyDump(t, dumps))
			if s.checkDump(t, source, r); r.Threads[0].End != "complete" {
				t.Errorf("%s: the dump's stack ends as %s", s.name, r.Threads[0].End)
			}
		}
	}
}

// The loader then keeps a copy of the headers, as it does when no segment holds them.
func TestProgramHeadersAtTheEndOfALibrary(t *testing.T) {
	t.Parallel()
	const source = "testdata/visitor.c"
	library := testbed.GCC.Build(t, source, "-g", "-shared", "-fPIC", "-Wl,--build-id")
	program := build(t, testbed.GCC, "visitor.c", "-g", "-DPROGRAM", library)
	data := testbed.Read(t, library)
	var header elf.Header64
	if _, err := binary.Decode(data, binary.LittleEndian, &header); err != nil {
		t.Fatal(err)
	}
	table := data[header.Phoff:][:header.Phnum*header.Phentsize]
	data = append(data, make([]byte, 1<<16-len(data))...)
	header.Phoff = uint64(len(data))
	_, err := binary.Encode(data, binary.LittleEndian, header)
	if err = errors.Join(err, os.WriteFile(library, append(data, table...), 0o700)); err != nil {
		t.Fatal(err)
	}
	dumps := t.TempDir()
	result := run(t, testbed.Command{Args: []string{program, dumps}})
	s := scenario{"moved", killedBySEGV, "callback visit main", "null-dereference"}
	if got := ownFunctions(t, source, decode(t, result.Stderr)); got != s.stack {
		t.Errorf("the stack is %q\n%s", got, result.Stderr)
	}
	s.checkDump(t, source, readDump(t, onlyDump(t, dumps)))
}
