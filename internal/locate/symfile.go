package locate

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/system"
)

// shortID is the start of a build ID, which Breakpad takes for a GUID.
func shortID(id []byte) (guid [16]byte) {
	copy(guid[:], id)
	return guid
}

// SymFile implements module.Finder.
func (f *Finder) SymFile(image *module.Image) *module.Image {
	return f.findSymFile(image.Path, image.ID, image.Start)
}

// findSymFile returns the Breakpad file of an ELF module, or nil. start is the address of the module's header.
func (f *Finder) findSymFile(path string, id []byte, start uint64) *module.Image {
	name := names.Base(path)
	found, _ := f.firstMatch(func(image *module.Image) error {
		if image.Format != module.Breakpad || image.System != system.Linux || len(id) == 0 || shortID(image.ID) != shortID(id) {
			return errUnrelated
		}
		return nil
	}, places{f.givenFiles, func() []string {
		return slices.Concat(f.inSymbolDirs(name+".sym"), f.inSymbolDirs(strings.TrimSuffix(name, ".so")+".sym"))
	}})
	if found == nil {
		return nil
	}
	return found.LinkedAt(start)
}
