package outfile

import (
	"os"
	"path/filepath"
	"testing"
)

// A draft that cannot be linked, as on NFS, is copied, and can still be written to.
func TestADraftWithNoWayToBeLinked(t *testing.T) {
	dir := t.TempDir()
	target := Target{Path: filepath.Join(dir, "out")}
	file, err := openNew(hiddenBeside(target.Path), 0, 0o600)
	if err != nil || os.Remove(file.Name()) != nil {
		t.Fatal(err)
	}
	draft := &Draft{File: file, target: target}
	_, _ = draft.WriteString("first")
	if err := draft.Publish(); err != nil {
		t.Fatal(err)
	}
	_, _ = draft.WriteString(" second")
	draft.Close()
	written, _ := os.ReadFile(target.Path)
	if left, _ := os.ReadDir(dir); string(written) != "first second" || len(left) != 1 {
		t.Errorf("it holds %q, among %v", written, left)
	}
}
