package windows

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

var nullRead = []string{"null_read", "dispatch", "choose", "main"}

// build is a program, moved away from where it was linked, with the keys that a symbol store files it under.
type build struct {
	exe, pdb       []byte
	exeKey, pdbKey string
}

func takeAway(t *testing.T, program string) build {
	t.Helper()
	b := build{exe: testbed.Read(t, program), pdb: testbed.Read(t, pdbOf(program))}
	file, err := pe.Parse(b.exe)
	if err != nil {
		t.Fatal(err)
	}
	b.exeKey, b.pdbKey = fmt.Sprintf("%08X%x", file.Timestamp, file.Size), file.CodeView().ID.String()
	if err := os.RemoveAll(filepath.Dir(program)); err != nil {
		t.Fatal(err)
	}
	return b
}

func folderOf(t *testing.T, files map[string][]byte) string {
	t.Helper()
	folder := t.TempDir()
	for name, data := range files {
		testbed.Write(t, filepath.Join(folder, name), data)
	}
	return folder
}

func TestFindingFiles(t *testing.T) {
	toolchain := testbed.ClangX64
	program := toolchain.Build(t, crashes, "-O2")
	small, full := toolchain.Dump(t, testbed.SmallDump, program, "null_read"), toolchain.Dump(t, testbed.FullDump, program, "null_read")
	b, other := takeAway(t, program), takeAway(t, toolchain.Build(t, crashes, "-O1", "-Wl,--no-insert-timestamp"))
	store := map[string][]byte{
		"crashes.exe/" + other.exeKey + "/crashes.exe": other.exe, "crashes.pdb/" + other.pdbKey + "/crashes.pdb": other.pdb,
		"crashes.exe/" + b.exeKey + "/crashes.exe": b.exe, "crashes.pdb/" + b.pdbKey + "/crashes.pdb": b.pdb,
	}
	for name, c := range map[string]struct {
		dump    string
		files   map[string][]byte
		warning string
	}{
		"flat":                   {dump: small, files: map[string][]byte{"crashes.exe": b.exe, "crashes.pdb": b.pdb}},
		"in another case":        {dump: small, files: map[string][]byte{"Crashes.EXE": b.exe, "pdb/CRASHES.PDB": b.pdb}},
		"a store of two builds":  {dump: small, files: store},
		"a full dump and a PDB":  {dump: full, files: map[string][]byte{"crashes.pdb": b.pdb}},
		"the wrong PDB":          {small, map[string][]byte{"crashes.exe": b.exe, "crashes.pdb": other.pdb}, "GUID and age"},
		"the wrong PDB, in full": {full, map[string][]byte{"crashes.pdb": other.pdb}, "GUID and age"},
		"the wrong program":      {small, map[string][]byte{"crashes.exe": other.exe, "crashes.pdb": other.pdb}, "not the build that ran"},
		"a PDB that is cut":      {small, map[string][]byte{"crashes.exe": b.exe, "crashes.pdb": b.pdb[:9000]}, "cut short"},
		"a PDB with no proof":    {small, map[string][]byte{"crashes.pdb": b.pdb}, "no GUID was recorded"},
	} {
		t.Run(name, func(t *testing.T) {
			r := reports.OfDump(t, c.dump, "--symbols", folderOf(t, c.files))
			if c.warning == "" {
				checkLines(t, r, crashes, nullRead...)
			} else if checkLines(t, r, crashes); !reports.HasWarning(r, c.warning) {
				t.Errorf("no warning says %q: %q", c.warning, r.Warnings)
			}
		})
	}
	t.Run("a symbol server", func(t *testing.T) { checkServer(t, small, folderOf(t, store)) })
}

func checkServer(t *testing.T, dump, store string) {
	var asked sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(r.URL.Path, true)
		http.FileServer(http.Dir(store)).ServeHTTP(w, r)
	}))
	command := testbed.Backtrail(t, "core", "--json", dump)
	command.Env = []string{"_NT_SYMBOL_PATH=srv*" + t.TempDir() + "*" + server.URL}
	checkLines(t, reports.Parse(t, command.Output(t)), crashes, nullRead...)
	server.Close()
	// The cache now has them.
	checkLines(t, reports.Parse(t, command.Output(t)), crashes, nullRead...)
	for path := range asked.Range {
		if parts := strings.Split(path.(string), "/"); len(parts) != 4 || strings.Contains(path.(string), `\`) {
			t.Errorf("the server was asked for %s", path)
		}
	}
}

func TestAddressesInAFileAlone(t *testing.T) {
	for _, toolchain := range testbed.WindowsToolchains {
		program := toolchain.Build(t, crashes, "-O2")
		file, err := pe.Parse(testbed.Read(t, program))
		if err != nil {
			t.Fatal(err)
		}
		rva := uint64(*reports.OfDump(t, toolchain.Dump(t, testbed.SmallDump, program, "null_write"), "-e", program).Threads[0].Frames[0].Offset)
		cases := map[string][]uint64{program: {rva, file.Base + rva}}
		if toolchain.PDB {
			cases[pdbOf(program)] = []uint64{rva}
		}
		put, caller := testbed.Line(t, crashes, "put"), testbed.Line(t, crashes, "null_write")
		for path, addresses := range cases {
			for _, address := range addresses {
				got := testbed.Backtrail(t, "addr2line", "-fis", "-e", path, fmt.Sprintf("%#x", address)).Output(t)
				if want := fmt.Sprintf("put\ncrashes.c:%d\nnull_write\ncrashes.c:%d\n", put, caller); got != want {
					t.Errorf("%s: %#x in %s is %q, want %q", toolchain.Name, address, filepath.Base(path), got, want)
				}
			}
			for _, query := range []string{fmt.Sprintf("%#x", rva), "null_write", fmt.Sprintf("crashes.c:%d", put)} {
				if got := testbed.Backtrail(t, "where", "-e", path, query).Output(t); !strings.Contains(got, "null_write") || !strings.Contains(got, "put(nowhere, 7)") && !strings.Contains(got, "= value") {
					t.Errorf("%s: where %s in %s:\n%s", toolchain.Name, query, filepath.Base(path), got)
				}
			}
			decode := testbed.Backtrail(t, "decode", "-e", path)
			decode.Stdin = fmt.Sprintf("Faulting module name: CRASHES.EXE, time stamp: %#08x\r\nFault offset: %#08x\r\n", file.Timestamp, rva)
			if got := decode.Output(t); !strings.Contains(got, fmt.Sprintf("crashes.c:%d", put)) {
				t.Errorf("%s: decode with %s:\n%s", toolchain.Name, filepath.Base(path), got)
			}
		}
	}
}

func TestStrippedMinGWProgram(t *testing.T) {
	for _, toolchain := range []testbed.WindowsToolchain{testbed.MinGWX64, testbed.MinGWX86} {
		program := toolchain.Build(t, crashes, "-O2")
		debug := filepath.Join(t.TempDir(), "crashes.debug")
		testbed.Output(t, toolchain.Triple+"-objcopy", "--only-keep-debug", program, debug)
		testbed.Output(t, toolchain.Triple+"-objcopy", "--strip-debug", "--add-gnu-debuglink", debug, program)
		dump := toolchain.Dump(t, testbed.SmallDump, program, "null_read")
		checkLines(t, reports.OfDump(t, dump, "-e", program, "--symbols", filepath.Dir(debug)), crashes, nullRead...)
		r := reports.OfDump(t, dump, "-e", program)
		if !slices.EqualFunc(r.Threads[0].Frames[:4], nullRead, func(f report.Frame, name string) bool { return f.Function == name }) {
			t.Errorf("%s: the symbol table does not give %v:\n%s", toolchain.Name, nullRead, describe(r))
		}
	}
}

func TestExportsNameOnlyThemselves(t *testing.T) {
	source := testbed.Write(t, filepath.Join(t.TempDir(), "library.c"), `
		static int hidden(int);
		__declspec(dllexport) int shown(int n) { return hidden(n) + 1; }
		static int hidden(int n) { return n * 3; }`)
	for _, toolchain := range []testbed.WindowsToolchain{testbed.MinGWX64, testbed.MinGWX86} {
		library := toolchain.Build(t, source, "-shared", "-fno-asynchronous-unwind-tables")
		file, err := pe.Parse(testbed.Read(t, library))
		if err != nil {
			t.Fatal(err)
		}
		args := []string{"addr2line", "-f", "-e", library}
		for _, s := range file.Symbols() {
			if name := strings.TrimPrefix(string(s.Name), "_"); name == "shown" || name == "hidden" {
				args = append(args, fmt.Sprintf("%#x", s.Address+4))
			}
		}
		testbed.Output(t, toolchain.Triple+"-strip", library)
		if got := strings.Fields(testbed.Backtrail(t, args...).Output(t)); len(got) != 4 || got[0] != "shown" || got[2] != "??" {
			t.Errorf("%s: the names are %q, want shown and then none", toolchain.Name, got)
		}
	}
}
