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
	"sync"
	"time"

	"github.com/backtrail/backtrail/internal/cache"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/trace/patch"
	"github.com/backtrail/backtrail/internal/trace/values"
)

// worthKeeping is how many functions take about 5 ms to plan.
const worthKeeping = 500

// planFile is a place in the cache, or none if its path is empty. The file holds the key, some contents,
// and a checksum of both. It is named after the program's path, so a rebuild replaces it.
type planFile struct {
	path string
	key  [sha256.Size]byte
}

func newPlanFile(image *module.Image, kind string) planFile {
	self, err := os.Stat("/proc/self/exe")
	dir := cache.Dir(cache.Plans)
	if err != nil || !isPrivate(dir) {
		return planFile{}
	}
	name := sha256.Sum256([]byte(kind + image.Path))
	return planFile{filepath.Join(dir, fmt.Sprintf("%x.plan", name[:16])), sha256.Sum256(fmt.Append(nil,
		image.ID, len(image.Contents), image.Modified.UnixNano(), image.Changed.UnixNano(),
		image.Symbols().Kind, len(image.Symbols().Names), self.Size(), self.ModTime().UnixNano()))}
}

// read returns nil unless the file is sound, and is for these builds of the program and of backtrail.
func (f planFile) read() []byte {
	stored, _ := os.ReadFile(f.path)
	end := len(stored) - crc32.Size
	if end < len(f.key) || !bytes.HasPrefix(stored, f.key[:]) || crc32.ChecksumIEEE(stored[:end]) != binary.LittleEndian.Uint32(stored[end:]) {
		return nil
	}
	_ = os.Chtimes(f.path, time.Time{}, time.Now())
	return stored[len(f.key):end]
}

func (f planFile) write(contents []byte) {
	if f.path == "" {
		return
	}
	stored := append(f.key[:], contents...)
	// The checksum refuses a file that is cut short, or that two runs wrote at once.
	_ = errors.Join(os.WriteFile(f.path, binary.LittleEndian.AppendUint32(stored, crc32.ChecksumIEEE(stored)), 0o600), cache.TrimPlans())
}

// planCalls plans the patches that record calls and their values. It takes what the options choose from the plan of all
// functions, which the cache keeps.
func (f *patchedFile) planCalls(image *module.Image, options patch.Options) (*patch.Plan, error) {
	file := newPlanFile(image, "patches")
	if stored := file.read(); stored != nil {
		return patch.FromBytes(image, stored).Subset(options.Wants, options.Data)
	}
	if file.path == "" {
		return patch.New(image, options)
	}
	whole, err := patch.New(image, patch.Options{Wants: options.Wants, AllIfAny: true})
	if errors.Is(err, patch.ErrOutOfReach) {
		return patch.New(image, options) // Fewer stubs may be within it.
	} else if err != nil {
		return nil, err
	}
	if whole.Summary.Patched >= worthKeeping {
		f.saves = append(f.saves, func() { file.write(whole.Bytes()) })
	}
	return whole.Subset(options.Wants, options.Data)
}

// valuePlans holds those of an image's functions, from this run and from earlier ones. It is safe for concurrent use.
type valuePlans struct {
	image *module.Image

	mu    sync.Mutex
	file  planFile
	plans map[uint64]values.Plan
	added int
}

func (v *valuePlans) of(function uint64) values.Plan {
	v.mu.Lock()
	if v.plans == nil {
		v.load()
	}
	plan := v.plans[function]
	v.mu.Unlock()
	if plan != nil {
		return plan
	}
	if plan = values.PlanFunction(v.image, function); plan != nil {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.plans[function], v.added = plan, v.added+1
	}
	return plan
}

func (v *valuePlans) load() {
	v.file, v.plans = newPlanFile(v.image, "values"), map[uint64]values.Plan{}
	for c := cursor.New(v.file.read(), cursor.Little); c.Left() > 0 && c.Err() == nil; {
		function := c.ULEB()
		v.plans[function] = c.Bytes(c.ULEB())
	}
}

// save keeps nothing if some debug info is missing, since the user may yet supply it.
func (v *valuePlans) save() {
	if v.added < worthKeeping || len(v.image.Symbols().Problems()) > 0 {
		return
	}
	var contents []byte
	for function, plan := range v.plans {
		contents = append(cursor.AppendULEBs(contents, function, uint64(len(plan))), plan...)
	}
	v.file.write(contents)
}
