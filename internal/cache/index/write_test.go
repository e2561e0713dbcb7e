//go:build linux

package index

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/backtrail/backtrail/internal/cache"
	"github.com/backtrail/backtrail/internal/testbed"
)

// The test runs again in a namespace where the cache is a small disk.
func TestIndexesLeaveASmallDiskMostlyFree(t *testing.T) {
	const disk = 8 << 20
	if os.Getenv("ON_SMALL_DISK") == "" {
		if testbed.Need(t, "unshare", "mount"); exec.Command("unshare", "-rm", "true").Run() != nil {
			testbed.Skip(t, "this user may not make namespaces")
		}
		script := fmt.Sprintf(`mount -t tmpfs -o size=%d none "$BACKTRAIL_CACHE" && exec "$0" -test.run %s`, disk, t.Name())
		testbed.Command{
			Args: []string{"unshare", "-rm", "sh", "-c", script, os.Args[0]}, Env: []string{"ON_SMALL_DISK=1", "BACKTRAIL_CACHE=" + t.TempDir()},
		}.Output(t)
		return
	}
	for i := range 12 {
		// The estimate is far too low.
		key := Key(fmt.Sprintf("%032x", i))
		err := Build(key, "program", 1, func() []Contents {
			return []Contents{{"small", make([]byte, disk/10)}, {"large", make([]byte, disk/2)}}
		})
		if err != nil || Open(key) == nil || cache.IndexBytes() > disk/4 {
			t.Fatalf("after index %d they take %d bytes: %v", i, cache.IndexBytes(), err)
		}
	}
}
