package locate

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/backtrail/backtrail/internal/download"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
)

// Supplement implements module.Finder.
func (f *Finder) Supplement(image, debug *module.Image) (*module.Image, error) {
	link, id := debug.Links().Supplement, debug.Links().SupplementID
	for candidate, err := range f.open(places{
		f.givenFiles,
		func() []string { return f.linked(image, link, foldersOf(debug.Path)) },
		func() []string { return f.inBuildIDFolders(image, id) },
		func() []string { return f.inSymbolDirs(names.Base(link)) },
		func() []string { return f.withBuildID(id) },
		func() []string { return f.fromDebuginfod(download.Debuginfo, id, link) },
	}) {
		if err != nil || len(id) == 0 {
			continue
		}
		if own := candidate.Links(); bytes.Equal(candidate.ID, id) || own.Supplement == "" && bytes.Equal(own.SupplementID, id) {
			return candidate, nil
		}
	}
	return nil, fmt.Errorf("some names are missing: no %s of this build was found, which dwz moved them to; name it with -e FILE or --symbols DIR", link)
}

// linked returns where a path from debug information may lead, if it is meant from one of some folders.
func (f *Finder) linked(image *module.Image, path string, folders []string) []string {
	if path == "" || mapped.IsRemote(path) {
		return nil
	}
	paths := within(folders, path)
	if path[0] == '/' || filepath.IsAbs(path) {
		paths = f.underRoots(image, path)
	}
	return append(paths, within(folders, names.Base(path))...)
}

// Package implements module.Finder. The reader checks each unit by its ID.
func (f *Finder) Package(image, debug *module.Image) *module.Image {
	name := filepath.Base(image.Path) + ".dwp"
	if target, err := filepath.EvalSymlinks(image.Path); err == nil {
		name = filepath.Base(target) + ".dwp"
	}
	given := slices.Clone(f.options.Files)
	// Of several packages, the one that is named after the image comes first.
	if i := slices.IndexFunc(given, func(path string) bool { return filepath.Base(path) == name }); i > 0 {
		given[0], given[i] = given[i], given[0]
	}
	for candidate, err := range f.open(places{
		func() []string { return append(given, image.Path+".dwp", debug.Path+".dwp") },
		func() []string { return within(append(foldersOf(image.Path), foldersOf(debug.Path)...), name) },
		func() []string { return f.inSymbolDirs(name) },
	}) {
		if err == nil && candidate.Has(".debug_cu_index") {
			return candidate
		}
	}
	return nil
}

// Split implements module.Finder.
func (f *Finder) Split(image *module.Image, name, dir string, accept func(*module.Image) bool) error {
	for candidate, err := range f.open(places{
		func() []string { return f.linked(image, name, foldersOf(image.Path)) },
		func() []string { return f.linked(image, filepath.Join(dir, name), nil) },
		func() []string { return f.inSymbolDirs(names.Base(name)) },
		f.givenFiles,
	}) {
		if err == nil && accept(candidate) {
			return nil
		}
	}
	return fmt.Errorf("inlined calls are missing: no %s of this build was found; name its folder with --symbols DIR, or a .dwp file with -e FILE", name)
}
