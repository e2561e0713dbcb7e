//go:build unix

package parallel

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/backtrail/backtrail/internal/mapped"
)

func TestEveryIndexRunsOnce(t *testing.T) {
	var sum atomic.Int64
	For(1000, func(i int) { sum.Add(int64(i)) })
	if sum.Load() != 499500 {
		t.Errorf("the indexes add up to %d", sum.Load())
	}
}

func TestShrunkenFileIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, make([]byte, 1<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := mapped.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := os.Truncate(path, 0); err != nil {
		t.Fatal(err)
	}
	var sum atomic.Int64
	err = mapped.Guard(func() error {
		For(16, func(i int) { sum.Add(int64(file.Data[i<<16])) })
		return nil
	})
	if !errors.Is(err, mapped.ErrShrank) {
		t.Errorf("got %v, want %v", err, mapped.ErrShrank)
	}
}
