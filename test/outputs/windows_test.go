package outputs

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	cruntime "github.com/backtrail/backtrail/runtime"
)

func TestOnWindows(t *testing.T) {
	dir, backtrail := t.TempDir(), testbed.BinaryFor(t, "windows", "amd64")
	source := testbed.Write(t, filepath.Join(dir, cruntime.SourceName), "an earlier copy")
	write := testbed.Wine(t, backtrail, "runtime", testbed.WinePath(dir))
	write.Output(t)
	if left, _ := os.ReadDir(dir); len(left) != 3 || !bytes.Equal(testbed.Read(t, source), cruntime.Source()) {
		t.Errorf("the folder holds %v", left)
	}
	testbed.Write(t, source, testbed.Read(t, backtrail)[:512])
	if result := write.Run(t); !strings.Contains(result.Stderr, "it is a program") {
		t.Errorf("a program was not spared: %+v", result)
	}
}
