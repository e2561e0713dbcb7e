package module

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
)

// Want describes an image that a dump, a process or a log refers to.
type Want struct {
	// Path is the name that the process knew it by.
	Path string
	// ID is its build ID, if known.
	ID []byte
	// Main marks the program itself.
	Main bool
	// Certain lists paths that lead to the very file, such as those under /proc.
	Certain []string
	// Near lists more folders to look in, such as the one that holds the dump.
	Near []string
	// Fits, if set, says why a file is not the one, from evidence other than the ID.
	Fits func(*Image) error
}

// ErrNotFound means that no file of the wanted name exists.
var ErrNotFound = errors.New("was not found")

// Find returns the image that is wanted. It never returns one that is known to differ.
func (f *Finder) Find(want Want) (*Image, error) {
	var refusal error
	for _, candidate := range f.candidates(want) {
		image, err := f.Open(candidate)
		if err == nil {
			if err = want.check(image); err == nil {
				return image, nil
			}
		}
		if refusal == nil && !errors.Is(err, fs.ErrNotExist) {
			refusal = err
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	return nil, fmt.Errorf("%s %w; name it with -e FILE, --symbols DIR or --sysroot DIR", want.Path, ErrNotFound)
}

func (w *Want) check(image *Image) error {
	var err error
	if len(w.ID) > 0 && !bytes.Equal(w.ID, image.ID) {
		err = fmt.Errorf("its build ID is not %x", w.ID)
	} else if w.Fits != nil {
		err = w.Fits(image)
	}
	if err != nil {
		return fmt.Errorf("%s is not the build that ran (%w), so it was not used; pass that build with -e FILE", image.Path, err)
	}
	return nil
}

// candidates lists where to look, the most trusted place first.
func (f *Finder) candidates(want Want) []string {
	name := BaseName(want.Path)
	var paths []string
	for _, image := range f.given {
		if len(want.ID) > 0 && bytes.Equal(want.ID, image.ID) || filepath.Base(image.Path) == name {
			paths = append(paths, image.Path)
		}
	}
	paths = append(paths, want.Certain...)
	paths = append(paths, f.rooted(want.Path))
	for _, dir := range append(want.Near, f.options.SymbolDirs...) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// rooted returns where a path of the target machine is on this one.
func (f *Finder) rooted(target string) string {
	if f.options.Sysroot == "" {
		return target
	}
	return filepath.Join(f.options.Sysroot, path.Clean("/"+target))
}

// BaseName returns the last element of a path from any operating system.
func BaseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }
