package module

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/backtrail/backtrail/internal/download"
	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/mapped"
)

// findSupplement returns the file that dwz moved a debug file's shared entries to.
func (f *Finder) findSupplement(image, debug *Image) (*Image, error) {
	link, id := debug.ELF.SupplementLink()
	for candidate, err := range f.open(places{
		f.givenFiles,
		func() []string { return f.linked(image, link, foldersOf(debug.Path)) },
		func() []string { return f.inBuildIDFolders(image, id) },
		func() []string { return f.inSymbolDirs(BaseName(link)) },
		func() []string { return f.withBuildID(id) },
		func() []string { return f.fromDebuginfod(download.Debuginfo, id, link) },
	}) {
		if err != nil || len(id) == 0 {
			continue
		}
		if path, own := candidate.ELF.SupplementLink(); bytes.Equal(candidate.ID, id) || path == "" && bytes.Equal(own, id) {
			return candidate, nil
		}
	}
	return nil, fmt.Errorf("some names are missing: no %s of this build was found, which dwz moved them to; name it with -e FILE or --symbols DIR", link)
}

// linked returns where a path from debug information may lead, if it is meant from one of some folders.
func (f *Finder) linked(image *Image, path string, folders []string) []string {
	if path == "" || mapped.IsRemote(path) {
		return nil
	}
	paths := within(folders, path)
	if path[0] == '/' || filepath.IsAbs(path) {
		paths = f.underRoots(image, path)
	}
	return append(paths, within(folders, BaseName(path))...)
}

// findPackage returns the .dwp file of a program built with -gsplit-dwarf, or nil. Each unit in it is checked by its ID.
func (f *Finder) findPackage(image, debug *Image) *elf.File {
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
		if err == nil && candidate.ELF.Section(".debug_cu_index") != nil {
			return candidate.ELF
		}
	}
	return nil
}

// findSplit offers the files that may be a unit's .dwo, until one is accepted.
func (f *Finder) findSplit(image *Image, name, dir string, accept func(*elf.File) bool) error {
	for candidate, err := range f.open(places{
		func() []string { return f.linked(image, name, foldersOf(image.Path)) },
		func() []string { return f.linked(image, filepath.Join(dir, name), nil) },
		func() []string { return f.inSymbolDirs(BaseName(name)) },
		f.givenFiles,
	}) {
		if err == nil && accept(candidate.ELF) {
			return nil
		}
	}
	return fmt.Errorf("inlined calls are missing: no %s of this build was found; name its folder with --symbols DIR, or a .dwp file with -e FILE", name)
}

// dwarfConfig says where an image's DWARF is, and how to find the parts that are in other files.
func (f *Finder) dwarfConfig(image, debug *Image, stored *indexed, trouble *problems) dwarf.Config {
	return dwarf.Config{
		Sections: stored.sections("", trouble.sections(debug.ELF)),
		Order:    debug.ELF.Order,
		Supplement: func() (dwarf.Sections, error) {
			supplement, err := f.findSupplement(image, debug)
			if err != nil {
				return nil, err
			}
			stored.supplement = supplement.Path
			return stored.sections(supplementPrefix, trouble.sections(supplement.ELF)), nil
		},
		Package: func() dwarf.Sections {
			if file := f.findPackage(image, debug); file != nil {
				return trouble.sections(file)
			}
			return nil
		},
		Split: func(name, dir string, accept func(dwarf.Sections) bool) error {
			return f.findSplit(image, name, dir, func(file *elf.File) bool { return accept(trouble.sections(file)) })
		},
	}
}
