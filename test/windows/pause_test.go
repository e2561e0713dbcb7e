package windows

import (
	"path/filepath"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
)

func TestAPauseIsNoCrash(t *testing.T) {
	for _, toolchain := range []testbed.WindowsToolchain{testbed.MinGWX64, testbed.MinGWX86} {
		folder := t.TempDir()
		testbed.Wine(t, toolchain.Build(t, "testdata/pauser.c", "-ldbghelp"), testbed.WinePath(folder)).Output(t)
		for _, name := range []string{"start", "break-in", "made-up", "hang"} {
			for _, flags := range [][]string{nil, withSystem} {
				if r := reports.OfDump(t, filepath.Join(folder, name+".dmp"), flags...); r.Crash != nil {
					t.Errorf("%s, %s %v is called a crash:\n%s", toolchain.Name, name, flags, describe(r))
				}
			}
		}
	}
}
