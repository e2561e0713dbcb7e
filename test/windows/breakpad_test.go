package windows

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

// symbolFile writes what dump_syms would of the frames in a report's first module: each
// function, the line at its pc, and an unwind record there that record makes from the frame's size.
func symbolFile(t *testing.T, r *report.Report, program, source string, record func(start, size uint64) string) string {
	t.Helper()
	finder, err := locate.NewFinder(t.Context(), locate.Options{Files: []string{program}})
	if err != nil {
		t.Fatal(err)
	}
	defer finder.Close()
	image := finder.Given()[0]
	text, frames := "FILE 1 "+source+"\n", r.Threads[0].Frames
	for i, f := range frames {
		if filepath.Base(f.File) == filepath.Base(source) {
			start := uint64(*f.PC-r.Modules[0].Base) - 2
			function := image.Symbols().Named(f.Function)[0]
			text += fmt.Sprintf("FUNC %x %x 0 %s\n%x 3 %d 1\n%s\n", function.Address-image.Start, function.Size, f.Function,
				start, f.Line, record(start, uint64(frames[i+1].SP-f.SP)))
		}
	}
	return text
}

func TestSymbolFileForAWindowsProgram(t *testing.T) {
	program := testbed.ClangX86.Build(t, crashes, "-O2")
	dump := testbed.ClangX86.Dump(t, testbed.SmallDump, program, "null_read")
	body := symbolFile(t, reports.OfDump(t, dump, "-e", program), program, crashes, func(start, size uint64) string {
		// choose has pushed the six arguments of dispatch, and its record does not count them.
		if size > 24 {
			size -= 24
		}
		return fmt.Sprintf("STACK WIN 4 %x 3 0 0 0 0 %x 0 1 $T0 .raSearch = $eip $T0 ^ = $esp $T0 4 + =", start, size-4)
	})
	b := takeAway(t, program)
	sym := []byte(fmt.Sprintf("MODULE windows x86 %s crashes.pdb\r\nINFO CODE_ID %s crashes.exe\r\n", b.pdbKey, b.exeKey) + body)
	for _, files := range []map[string][]byte{
		{"crashes.pdb/" + b.pdbKey + "/crashes.sym": sym},
		{"crashes.exe": b.exe, "crashes.pdb.sym": sym},
	} {
		r := reports.OfDump(t, dump, "--symbols", folderOf(t, files))
		if checkLines(t, r, crashes, nullRead...); r.Modules[0].Symbols != "sym" {
			t.Errorf("the symbols are from %s", r.Modules[0].Symbols)
		}
	}
}

func TestSymbolFileForALinuxProgram(t *testing.T) {
	source := testbed.Write(t, filepath.Join(t.TempDir(), "app.c"), `
		__attribute__((noinline)) int inner(volatile int *p) { volatile char room[99] = {1}; return *p + room[0]; } /* @inner */
		int main(int argc, char **argv) { return inner((int *)argv[argc]) + 1; } /* @main */`)
	for _, flag := range []string{"-pie", "-no-pie"} {
		program := testbed.GCC.Build(t, source, "-g", "-O1", "-fno-asynchronous-unwind-tables", "-Wl,--build-id", flag)
		core := testbed.GCC.Core(t, program)
		whole := reports.OfDump(t, core)
		id, _ := hex.DecodeString(whole.Modules[0].ID)
		key := pe.ParseCodeView(slices.Concat([]byte("RSDS"), id[:16], make([]byte, 5))).ID.String()
		text := "MODULE Linux x86_64 " + key + " app\n" + symbolFile(t, whole, program, source, func(start, size uint64) string {
			return fmt.Sprintf("STACK CFI INIT %x 3 .cfa: $rsp %d + .ra: .cfa -8 + ^", start, size)
		})
		right := folderOf(t, map[string][]byte{"app/" + key + "/app.sym": []byte(text)})
		wrong := folderOf(t, map[string][]byte{"app.sym": []byte(strings.Replace(text, key, strings.Repeat("1", len(key)), 1))})
		testbed.Output(t, "strip", program)
		checkLines(t, reports.OfDump(t, core, "--symbols", right), source, "inner", "main")
		if err := os.Remove(program); err != nil {
			t.Fatal(err)
		}
		checkLines(t, reports.OfDump(t, core, "--symbols", right), source, "inner", "main")
		checkLines(t, reports.OfDump(t, core, "--symbols", wrong), source)
	}
}
