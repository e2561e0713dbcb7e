package record

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"

	"github.com/backtrail/backtrail/internal/cache"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/trace/patch"
)

// worthKeeping is how many functions take about 10 ms to plan.
const worthKeeping = 500

// wholePlan returns the plan for all of an image's functions: from the cache, if an earlier run has left it there.
// A file there is the key, the plan, and a checksum of both. It is named after the program's path, so a rebuild replaces it.
func wholePlan(image *module.Image) (*patch.Plan, error) {
	self, err := os.Stat("/proc/self/exe")
	dir := cache.Dir(cache.Plans)
	if err != nil || !isPrivate(dir) {
		return patch.New(image, patch.Options{})
	}
	key := sha256.Sum256(fmt.Append(nil, image.ID, len(image.Contents), image.Modified.UnixNano(), image.Changed.UnixNano(),
		image.Symbols().Kind, len(image.Symbols().Names), self.Size(), self.ModTime().UnixNano()))
	name := sha256.Sum256([]byte(image.Path))
	path := filepath.Join(dir, fmt.Sprintf("%x.plan", name[:16]))
	stored, _ := os.ReadFile(path) // Without it, the plan is made again.
	if end := len(stored) - crc32.Size; end >= len(key) && bytes.HasPrefix(stored, key[:]) && crc32.ChecksumIEEE(stored[:end]) == binary.LittleEndian.Uint32(stored[end:]) {
		_ = os.Chtimes(path, time.Time{}, time.Now())
		return patch.FromBytes(image, stored[len(key):end]), nil
	}
	plan, err := patch.New(image, patch.Options{})
	if err == nil && plan.Summary.Patched >= worthKeeping {
		stored = append(key[:], plan.Bytes()...)
		// The checksum refuses a file that is cut short, or that two runs wrote at once.
		_ = errors.Join(os.WriteFile(path, binary.LittleEndian.AppendUint32(stored, crc32.ChecksumIEEE(stored)), 0o600), cache.TrimPlans())
	}
	return plan, err
}
