package decode

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/testbed"
)

func TestWindows(t *testing.T) {
	const source = "testdata/windows.c"
	for _, toolchain := range []testbed.WindowsToolchain{testbed.ClangX64, testbed.ClangX86, testbed.MinGWX64} {
		t.Run(toolchain.Name, func(t *testing.T) {
			t.Parallel()
			mapFile := filepath.Join(t.TempDir(), "build.map")
			flag := map[bool]string{true: "-Wl,-Xlink=/map:", false: "-Wl,-Map="}[toolchain.PDB]
			exe := toolchain.Build(t, source, "-ffunction-sections", flag+mapFile)
			var fault, first, second uint64
			if _, err := fmt.Sscanf(testbed.Wine(t, exe).Output(t), "%x %x %x", &fault, &first, &second); err != nil {
				t.Fatal(err)
			}
			file, err := pe.Parse(testbed.Read(t, exe))
			if err != nil {
				t.Fatal(err)
			}
			trace := fmt.Sprintf("WINDOWS.EXE+%#x\r\nWINDOWS.EXE+%#x\r\nWINDOWS.EXE+%#x\r\nkernel32.dll+0x17034\r\n", fault, first, second)
			event := func(stamp uint32) string {
				return fmt.Sprintf("Faulting application name: host.exe, version: 1.0, time stamp: 0x00000001\n"+
					"Faulting module name: windows.exe, version: 1.0, time stamp: 0x%08x\nException code: 0xc0000005\nFault offset: 0x%016x\n", stamp, fault)
			}
			ways := [][]string{{"-e", exe}, {"--symbols", filepath.Dir(exe)}}
			if toolchain.PDB {
				ways = append(ways, []string{"-e", testbed.Write(t, filepath.Join(t.TempDir(), "windows.pdb"), testbed.Read(t, strings.TrimSuffix(exe, "exe")+"pdb"))})
			}
			for _, args := range ways {
				check(t, trace, source, "store parse main", args...)
				check(t, strings.ReplaceAll(trace, "WINDOWS.EXE", "00 0014fe38 windows"), source, map[bool]string{true: "store parse main"}[args[0] == "-e"], args...)
				check(t, event(file.Timestamp), source, "store", args...)
			}
			check(t, fmt.Sprintf("Fault offset: 0x%08x\n", fault), source, "store", "-e", exe)
			check(t, event(file.Timestamp+1), source, "", "-e", exe)
			check(t, trace, source, "", "-e", toolchain.Build(t, source, "-O2"))

			if err := os.RemoveAll(filepath.Dir(exe)); err != nil {
				t.Fatal(err)
			}
			var names []string
			for _, frame := range decode(t, trace+event(file.Timestamp), "--map", mapFile).Frames {
				names = append(names, frame.Function)
			}
			if got := strings.Join(names, ","); got != "store,parse,main,,store" {
				t.Errorf("the MAP file gives %s", got)
			}
		})
	}
}
