// Package locate finds the files of a program, its libraries and their debug info, on
// this machine or on a server, and proves that they are of the build that ran.
package locate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/backtrail/backtrail/internal/download"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/module"
)

// Options say where files are: the symbol flags of the commands.
type Options struct {
	// Files are binaries, debug files and PDBs that the user named.
	Files []string
	// Sysroot is the root of the machine or container that the program ran on.
	Sysroot string
	// SymbolDirs are folders to search.
	SymbolDirs []string
	// Map is a linker MAP file for the main program.
	Map string
	// Progress, if set, is told of each download.
	Progress func(title string, total int64) (advance func(int), done func())
	// Warn, if set, is told of problems that do not stop the work, such as a failed download.
	Warn func(message string)
	// Unindexed, if set, is told of each debug file that an index would have sped up,
	// as it is released. The path of its dwz file may be empty.
	Unindexed func(debug, supplement string)
}

// Finder finds and opens images, each version of a file once. It is safe for concurrent
// use. What it returns is valid until Close, Trim, or the end of the last Hold.
type Finder struct {
	ctx     context.Context
	options Options

	downloads *download.Client
	warned    sync.Map

	mu         sync.Mutex
	images     map[imageKey]func() (*module.Image, error)
	loaded     []*module.Image
	listing    *listing
	linkMap    *module.Image
	mapVersion mapped.Version

	usage
}

// imageKey is what an image was made from: one version of a file, or bytes with a digest.
type imageKey struct {
	path    string
	version mapped.Version
	digest  [sha256.Size]byte
}

// NewFinder opens the files that the options name. The context bounds downloads.
func NewFinder(ctx context.Context, options Options) (*Finder, error) {
	f := &Finder{ctx: ctx, options: options, images: map[imageKey]func() (*module.Image, error){}}
	for _, dir := range append([]string{options.Sysroot}, options.SymbolDirs...) {
		if info, err := os.Stat(dir); dir != "" && (err != nil || !info.IsDir()) {
			return nil, fmt.Errorf("%s is not a folder; --sysroot and --symbols take folders, and -e a file", dir)
		}
	}
	f.listing = newListing(options.SymbolDirs)
	f.downloads = download.NewClient(options.Progress)
	if options.Map != "" {
		if err := f.readMap(); err != nil {
			return nil, err
		}
	}
	for _, path := range options.Files {
		if _, err := f.Open(path); err != nil {
			return nil, errors.Join(err, f.Close())
		}
	}
	return f, nil
}

// Given returns the images of Options.Files, in order. That of a file which has gone since is empty.
func (f *Finder) Given() []*module.Image {
	images := make([]*module.Image, len(f.options.Files))
	for i, path := range f.options.Files {
		image, _ := f.Open(path)
		images[i] = cmp.Or(image, &module.Image{Path: path})
	}
	return images
}

// Stale reports whether a file that has been read has since been rebuilt or removed.
func (f *Finder) Stale() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for key := range f.images {
		if key.version != (mapped.Version{}) && !key.version.IsAt(key.path) {
			return true
		}
	}
	return f.mapIsStale()
}

// Open returns the image in a file, as that is now.
func (f *Finder) Open(path string) (*module.Image, error) {
	version, err := mapped.VersionAt(path)
	if err != nil {
		return nil, err
	}
	return f.once(imageKey{path: filepath.Clean(path), version: version}, func() (*module.Image, error) {
		f.relistAfter(version.Time())
		file, err := mapped.Open(path)
		if err != nil {
			return nil, err
		}
		return f.load(file)
	})
}

// FromBytes returns an image that exists only in memory, as the vdso does. It keeps
// data, and shares the image with any other process that had the same bytes.
func (f *Finder) FromBytes(name string, data []byte) (*module.Image, error) {
	key := imageKey{path: name, digest: sha256.Sum256(data)}
	return f.once(key, func() (*module.Image, error) { return f.load(&mapped.File{Path: name, Data: data}) })
}

func (f *Finder) once(key imageKey, open func() (*module.Image, error)) (*module.Image, error) {
	f.mu.Lock()
	if _, ok := f.images[key]; !ok {
		f.images[key], f.grown = sync.OnceValues(open), true
	}
	open = f.images[key]
	f.mu.Unlock()
	return open()
}

func (f *Finder) load(file *mapped.File) (*module.Image, error) {
	image, err := module.Load(file, f)
	if err != nil {
		return nil, err
	}
	f.offerMap(image)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.loaded = append(f.loaded, image)
	return image, nil
}
