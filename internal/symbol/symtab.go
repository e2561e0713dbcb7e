package symbol

import (
	stdelf "debug/elf"

	"github.com/backtrail/backtrail/internal/format/elf"
)

// FromSymtab returns the functions and variables in an ELF file's SHT_SYMTAB or SHT_DYNSYM.
func FromSymtab(file *elf.File, kind stdelf.SectionType) List {
	table := file.Symbols(kind)
	symbols := make([]Symbol, 0, table.Len())
	for i := range table.Len() {
		s := table.At(i)
		if s.Section == stdelf.SHN_UNDEF || s.Type != stdelf.STT_FUNC && s.Type != stdelf.STT_OBJECT {
			continue
		}
		found := Symbol{Name: string(table.Name(s)), Address: s.Value, Size: s.Size, Data: s.Type == stdelf.STT_OBJECT}
		if file.Machine == stdelf.EM_ARM && !found.Data {
			found.Address, found.Thumb = s.Value&^1, s.Value&1 != 0
		}
		symbols = append(symbols, found)
	}
	return NewList(symbols)
}
