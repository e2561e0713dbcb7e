package cache

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/testbed"
)

func TestTrimmingKeepsTheIndexesThatWereUsedLast(t *testing.T) {
	t.Setenv("BACKTRAIL_CACHE", t.TempDir())
	for digit, age := range map[string]int64{"a": 2, "b": 3, "c": 1} {
		path := testbed.Write(t, filepath.Join(Dir(Indexes), strings.Repeat(digit, 32)+".index"), make([]byte, 100))
		if err := os.Chtimes(path, time.Time{}, time.Unix(1000-age, 0)); err != nil {
			t.Fatal(err)
		}
	}
	if err := TrimIndexes(250); err != nil {
		t.Fatal(err)
	}
	if left := Kinds()[0].Files(); len(left) != 2 || filepath.Base(left[0].Path)[0] != 'a' || filepath.Base(left[1].Path)[0] != 'c' {
		t.Errorf("%v are left, want a and c", left)
	}
}
