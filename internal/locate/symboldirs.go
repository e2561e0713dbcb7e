package locate

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/backtrail/backtrail/internal/format/elf"
)

// maxListedFiles bounds the search of each --symbols folder.
const maxListedFiles = 200_000

// listing is what the --symbols folders hold, at any depth. Each part is made on first use.
type listing struct {
	begun time.Time
	// byName is keyed by the file's name in lower case.
	byName func() map[string][]string
	byID   func() map[string][]string
}

func newListing(dirs []string) *listing {
	files := sync.OnceValue(func() []string { return listFiles(dirs) })
	keyedBy := func(key func(path string) string) func() map[string][]string {
		return sync.OnceValue(func() map[string][]string {
			paths := map[string][]string{}
			for _, path := range files() {
				k := key(path)
				paths[k] = append(paths[k], path)
			}
			return paths
		})
	}
	return &listing{
		begun:  time.Now(),
		byName: keyedBy(func(path string) string { return strings.ToLower(filepath.Base(path)) }),
		byID:   keyedBy(func(path string) string { return string(peekBuildID(path)) }),
	}
}

func (f *Finder) listed() *listing {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.listing
}

// relistAfter drops a listing from before a build, whose debug files it would lack.
func (f *Finder) relistAfter(built time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if built.After(f.listing.begun) && built.Before(time.Now()) {
		f.listing = newListing(f.options.SymbolDirs)
	}
}

// inSymbolDirs returns the files of a name, in any letter case, anywhere in the --symbols folders.
func (f *Finder) inSymbolDirs(name string) []string {
	return f.listed().byName()[strings.ToLower(name)]
}

// withBuildID returns the ELF files with a build ID, whatever their names, in the --symbols folders.
func (f *Finder) withBuildID(id []byte) []string {
	if len(id) == 0 {
		return nil
	}
	return f.listed().byID()[string(id)]
}

func listFiles(dirs []string) []string {
	var files []string
	for _, dir := range dirs {
		seen := 0
		// A folder that cannot be read is passed over: the rest may still help.
		_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
			if seen++; seen > maxListedFiles {
				return fs.SkipAll
			}
			if err == nil && !entry.IsDir() {
				files = append(files, filepath.Join(dir, path))
			}
			return nil
		})
	}
	return files
}

func peekBuildID(path string) (id []byte) {
	elf.Peek(path, func(file *elf.File) { id = bytes.Clone(file.BuildID()) })
	return id
}
