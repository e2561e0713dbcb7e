package download

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// listing is a part of a body that is empty, and lists a folder when it is reached.
type listing struct {
	dir   string
	files []os.DirEntry
}

func (l *listing) Read([]byte) (int, error) {
	l.files, _ = os.ReadDir(l.dir)
	return 0, io.EOF
}

func TestHalfADownloadHasNoName(t *testing.T) {
	midway := &listing{dir: t.TempDir()}
	want := filepath.Join(midway.dir, "debuginfo")
	r := &request{maxSize: 100, target: func(string) string { return want }, check: func(string) error { return nil }}
	got, err := new(Client).store(io.MultiReader(strings.NewReader("first"), midway, strings.NewReader(" second")), "", r)
	if stored, _ := os.ReadFile(want); err != nil || got != want || string(stored) != "first second" || len(midway.files) != 0 {
		t.Errorf("stored %q as %s (%v), with %v midway", stored, got, err, midway.files)
	}
}
