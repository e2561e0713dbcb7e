package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// Indexes is the folder of the indexes, and MaxIndexBytes bounds their total size.
const (
	Indexes       = "index"
	MaxIndexBytes = 2 << 30
)

// Plans is the folder of the plans for patching programs, and maxPlanBytes bounds their total size.
const (
	Plans        = "plans"
	maxPlanBytes = 256 << 20
)

var plans = Kind{Plans, "Plans for patching programs", `^[0-9a-f]{32}\.plan$`}

// Kind is one folder of the cache.
type Kind struct {
	Name, Title string
	// ours matches the paths of the files that we write. BACKTRAIL_CACHE may name a folder that holds others.
	ours string
}

// Kinds lists the folders, that of the indexes first.
func Kinds() []Kind {
	return []Kind{
		{Indexes, "Indexes", `^[0-9a-f]{32}\.(index|tmp)$`},
		{"symbols", "Downloads from symbol servers", `^(misses/[0-9a-f]{64}|[^/]+/[0-9A-Fa-f]{9,}/[^/]+)$`},
		{"preload", "Compiled tracing hooks", `^(backtrail-hooks-[0-9a-f]+\.so|building-[0-9]+)$`},
		plans,
	}
}

// File is one file in the cache.
type File struct {
	Path string
	Size uint64
	Used time.Time
}

// Files returns our files in the folder, the one that was used longest ago first.
func (k Kind) Files() []File {
	if Root() == "" {
		return nil
	}
	var files []File
	dir, ours := filepath.Join(Root(), k.Name), regexp.MustCompile(k.ours)
	// What cannot be read, or is gone already, is not counted.
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && ours.MatchString(path) {
			if info, err := entry.Info(); err == nil {
				files = append(files, File{filepath.Join(dir, path), uint64(info.Size()), info.ModTime()})
			}
		}
		return nil
	})
	slices.SortFunc(files, func(a, b File) int { return a.Used.Compare(b.Used) })
	return files
}

// Size adds up the sizes of some files.
func Size(files []File) (size uint64) {
	for _, file := range files {
		size += file.Size
	}
	return size
}

// remove counts a file that another process has just removed as removed.
func remove(file File) error {
	if err := os.Remove(file.Path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// IndexBytes returns the size of all the indexes.
func IndexBytes() uint64 { return Size(Kinds()[0].Files()) }

// TrimIndexes removes the indexes that were used longest ago, until the rest fit in a size.
func TrimIndexes(limit uint64) error { return Kinds()[0].trim(limit) }

// TrimPlans does the same for the plans.
func TrimPlans() error { return plans.trim(maxPlanBytes) }

func (k Kind) trim(limit uint64) error {
	files := k.Files()
	for total := Size(files); total > limit; total, files = total-files[0].Size, files[1:] {
		if err := remove(files[0]); err != nil {
			return err
		}
	}
	return nil
}

// Clear removes our files, and the folders that this empties, and returns the files.
func Clear() (removed []File, err error) {
	root := Root()
	for _, kind := range Kinds() {
		for _, file := range kind.Files() {
			if failure := remove(file); failure != nil {
				err = failure
				continue
			}
			removed = append(removed, file)
			for dir := filepath.Dir(file.Path); dir != root && removeIfEmpty(dir); {
				dir = filepath.Dir(dir)
			}
		}
	}
	return removed, err
}

// removeIfEmpty leaves a link to a folder alone.
func removeIfEmpty(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && os.Remove(dir) == nil
}
