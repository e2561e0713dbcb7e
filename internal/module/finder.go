package module

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/download"
	"github.com/backtrail/backtrail/internal/format/breakpad"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/pdb"
	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/mapped"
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
}

// Finder finds and opens images, each version of a file once. It is safe for concurrent
// use. What it returns is valid until Close, Trim, or the end of the last Hold.
type Finder struct {
	ctx     context.Context
	options Options

	downloads *download.Client
	warned    sync.Map

	mu      sync.Mutex
	images  map[imageKey]func() (*Image, error)
	opened  []*Image
	closers []func() error
	listing *listing
	linkMap *linkMap

	usage
}

// imageKey is what an image was made from: one version of a file, or bytes with a digest.
type imageKey struct {
	path    string
	version mapped.Version
	digest  [sha256.Size]byte
}

// imageFormat is a kind of file that an image can be made from.
type imageFormat struct {
	is   func(data []byte) bool
	load func(*Finder, *mapped.File) (*Image, error)
}

func imageFormats() []imageFormat {
	return []imageFormat{
		{elf.Is, (*Finder).loadELF},
		{pe.Is, (*Finder).loadPE},
		{pdb.Is, (*Finder).loadPDB},
		{breakpad.Is, (*Finder).loadBreakpad},
	}
}

// NewFinder opens the files that the options name. The context bounds downloads.
func NewFinder(ctx context.Context, options Options) (*Finder, error) {
	f := &Finder{ctx: ctx, options: options, images: map[imageKey]func() (*Image, error){}}
	for _, dir := range append([]string{options.Sysroot}, options.SymbolDirs...) {
		if info, err := os.Stat(dir); dir != "" && (err != nil || !info.IsDir()) {
			return nil, fmt.Errorf("%s is not a folder; --sysroot and --symbols take folders, and -e a file", dir)
		}
	}
	f.listing = newListing(options.SymbolDirs)
	f.downloads = download.NewClient(options.Progress)
	if options.Map != "" {
		var err error
		if f.linkMap, err = readMap(options.Map); err != nil {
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
func (f *Finder) Given() []*Image {
	images := make([]*Image, len(f.options.Files))
	for i, path := range f.options.Files {
		image, _ := f.Open(path)
		images[i] = cmp.Or(image, &Image{Path: path})
	}
	return images
}

// Opened returns every image that has been read from a file so far.
func (f *Finder) Opened() []*Image {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.linkMap != nil && !f.linkMap.alone.Modified.IsZero() {
		return append(slices.Clone(f.opened), f.linkMap.alone)
	}
	return slices.Clone(f.opened)
}

// Open returns the image in a file, as that is now.
func (f *Finder) Open(path string) (*Image, error) {
	version, err := mapped.VersionAt(path)
	if err != nil {
		return nil, err
	}
	return f.once(imageKey{path: filepath.Clean(path), version: version}, func() (*Image, error) {
		f.relistAfter(version.Time())
		file, err := f.mapFile(path)
		if err != nil {
			return nil, err
		}
		return f.load(file)
	})
}

// FromBytes returns an image that exists only in memory, as the vdso does. It keeps
// data, and shares the image with any other process that had the same bytes.
func (f *Finder) FromBytes(name string, data []byte) (*Image, error) {
	key := imageKey{path: name, digest: sha256.Sum256(data)}
	return f.once(key, func() (*Image, error) { return f.load(&mapped.File{Path: name, Data: data}) })
}

func (f *Finder) once(key imageKey, open func() (*Image, error)) (*Image, error) {
	f.mu.Lock()
	if _, ok := f.images[key]; !ok {
		f.images[key], f.grown = sync.OnceValues(open), true
	}
	open = f.images[key]
	f.mu.Unlock()
	return open()
}

func (f *Finder) load(file *mapped.File) (*Image, error) {
	for _, format := range imageFormats() {
		if format.is(file.Data) {
			image, err := format.load(f, file)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file.Path, err)
			}
			if f.offerMap(image); file.Info != nil {
				image.Modified, image.Changed = file.Info.ModTime(), mapped.Changed(file.Info)
				f.mu.Lock()
				f.opened = append(f.opened, image)
				f.mu.Unlock()
			}
			return image, nil
		}
	}
	return nil, fmt.Errorf("%s is not a program, library or debug file", file.Path)
}

// mapFile maps a file until the finder is closed.
func (f *Finder) mapFile(path string) (*mapped.File, error) {
	file, err := mapped.Open(path)
	if err == nil {
		f.onClose(file.Close)
	}
	return file, err
}

func (f *Finder) onClose(closer func() error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closers = append(f.closers, closer)
}
