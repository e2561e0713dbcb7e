package module

import (
	stdelf "debug/elf"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/symbol"
)

// elfSymbols gathers an image's sources of names and lines. debug may be nil.
func (f *Finder) elfSymbols(image *Image, _ *elf.File) *symbol.Table {
	table := &symbol.Table{Kind: symbol.None}
	for _, kind := range []stdelf.SectionType{stdelf.SHT_SYMTAB, stdelf.SHT_DYNSYM} {
		if names := symbol.FromSymtab(image.ELF, kind); len(names) > 0 {
			table.Kind, table.Names = symbol.Symtab, append(table.Names, names)
		}
	}
	return table
}
