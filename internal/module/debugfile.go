package module

import "github.com/backtrail/backtrail/internal/format/elf"

// findDebugFile returns the file that holds an image's DWARF, which may be its own, or nil.
func (f *Finder) findDebugFile(image *Image) *elf.File {
	if image.ELF.Section(".debug_info") != nil {
		return image.ELF
	}
	return nil
}
