package locate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
)

// Want describes an image that a dump, a process or a log refers to.
type Want struct {
	// Path is the name that the process knew it by.
	Path string
	// ID is its build ID, if known.
	ID []byte
	// ShortID is the first 16 bytes of the ID, where a dump has no more.
	ShortID []byte
	// Start is the address that it was linked at, if known. A .sym file does not give it.
	Start uint64
	// Main marks the program itself.
	Main bool
	// Certain lists paths that lead to the very file, such as those under /proc.
	Certain []string
	// Near lists more folders to look in, such as the one that holds the dump.
	Near []string
	// Fits, if set, says why a file is not the one, from evidence other than the ID.
	Fits func(*module.Image) error
}

var (
	// ErrNotFound means that no file of the wanted name exists.
	ErrNotFound = errors.New("was not found")
	// ErrUnproved is what Want.Fits wraps when a file may be the one, but nothing shows it.
	ErrUnproved = errors.New("may not be the build that ran")
)

// Find returns the image that is wanted. It never returns one that is known to differ.
func (f *Finder) Find(want Want) (*module.Image, error) {
	if isWindowsName(want.Path) {
		if image, err := f.findByWindowsName(want); !errors.Is(err, ErrNotFound) {
			return image, err
		}
	}
	var refusal error
	var debugOnly *module.Image
	for candidate, named := range f.candidates(want) {
		image, err := f.Open(candidate)
		if err == nil {
			err = want.check(image)
		}
		switch {
		case image != nil && image.Format == module.Breakpad:
		case err == nil && !image.DebugOnly:
			return image, nil
		case err == nil:
			debugOnly = cmp.Or(debugOnly, image)
		case named && refusal == nil && !errors.Is(err, fs.ErrNotExist):
			refusal = err
		}
	}
	if debugOnly != nil {
		return debugOnly, nil
	}
	if image := f.findSymFile(want.Path, slices.Concat(want.ID, want.ShortID), want.Start); image != nil {
		return image, nil
	}
	if refusal != nil {
		return nil, refusal
	}
	return nil, fmt.Errorf("%s %w; name it with -e FILE, --symbols DIR or --sysroot DIR", want.Path, ErrNotFound)
}

func (w *Want) check(image *module.Image) error {
	var err error
	switch {
	case len(w.ID) > 0 && len(image.ID) == 0:
		err = fmt.Errorf("it has no build ID, and %x ran", w.ID)
	case len(w.ID) > 0 && !bytes.Equal(w.ID, image.ID):
		err = fmt.Errorf("its build ID is %x, and %x ran", image.ID, w.ID)
	case w.Fits != nil:
		err = w.Fits(image)
	}
	if errors.Is(err, ErrUnproved) {
		return fmt.Errorf("%s %w. It was not used; if it is that build, name it with -e FILE", image.Path, err)
	} else if err != nil {
		return fmt.Errorf("%s is not the build that ran (%w), so it was not used; pass the right build with -e FILE", image.Path, err)
	}
	return nil
}

// candidates yields where to look, the most trusted place first, and whether a
// file there that does not match is worth telling the user about.
func (f *Finder) candidates(want Want) iter.Seq2[string, bool] {
	name := names.Base(want.Path)
	places := []struct {
		paths func() []string
		named bool
	}{
		{func() []string { return f.givenFor(want) }, true},
		{func() []string { return f.inSymbolDirs(name) }, true},
		{func() []string { return want.Certain }, false},
		{func() []string { return f.onTarget(want) }, true},
		{func() []string { return within(want.Near, name) }, true},
		{func() []string { return f.withBuildID(want.ID) }, false},
		{func() []string { return f.downloadImage(want) }, false},
	}
	return func(yield func(string, bool) bool) {
		for _, place := range places {
			for _, path := range place.paths() {
				if !yield(path, place.named) {
					return
				}
			}
		}
	}
}

// givenFor returns the files that the user named which may be the wanted one.
func (f *Finder) givenFor(want Want) []string {
	var matching, renamed []string
	for _, image := range f.Given() {
		switch {
		case len(want.ID) > 0 && bytes.Equal(want.ID, image.ID), filepath.Base(image.Path) == names.Base(want.Path):
			matching = append(matching, image.Path)
		case want.Main && !strings.Contains(filepath.Base(image.Path), ".so"):
			renamed = append(renamed, image.Path)
		}
	}
	return append(matching, renamed...)
}

// IsGiven reports whether the user named an image.
func (f *Finder) IsGiven(image *module.Image) bool { return slices.Contains(f.Given(), image) }

// onTarget returns where the file may be, going by the path that the process knew.
func (f *Finder) onTarget(want Want) []string {
	if want.Path == "" || mapped.IsRemote(want.Path) {
		return nil
	}
	paths := []string{f.rooted(want.Path)}
	if f.options.Sysroot == "" {
		return paths
	}
	// A toolchain's sysroot is laid out more simply than the board's root.
	for _, dir := range []string{"/lib/", "/usr/lib/", "/lib64/"} {
		paths = append(paths, f.rooted(dir+names.Base(want.Path)))
	}
	if want.Main || len(want.ID) > 0 || want.Fits != nil {
		paths = append(paths, want.Path)
	}
	return paths
}

func within(dirs []string, name string) []string {
	paths := make([]string, len(dirs))
	for i, dir := range dirs {
		paths[i] = filepath.Join(dir, name)
	}
	return paths
}
