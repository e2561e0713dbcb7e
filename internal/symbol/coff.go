package symbol

import (
	stdpe "debug/pe"
	"iter"

	"github.com/backtrail/backtrail/internal/format/pe"
)

// FromCOFF returns a PE image's symbol table. Each symbol runs up to the next.
func FromCOFF(file *pe.File) List {
	symbols := file.Symbols()
	list := listPE(file, symbols)
	if file.Machine == stdpe.IMAGE_FILE_MACHINE_I386 {
		for i := range list {
			list[i].Name = pe.PlainName(list[i].Name)
		}
	}
	return list
}

// FromExports returns what a PE image exports. Each symbol runs up to the next,
// which takes in the functions that have no name: see Trimmed.
func FromExports(file *pe.File) List { return listPE(file, file.Exports()) }

func listPE(file *pe.File, symbols []pe.Symbol) List {
	list := make(List, 0, len(symbols))
	for _, s := range symbols {
		if section := file.SectionAt(s.Address); section != nil {
			rest := uint64(section.Address + section.Size - s.Address)
			list = append(list, Symbol{Name: string(s.Name), Address: uint64(s.Address), Size: rest, Data: !section.Executable()})
		}
	}
	list = NewList(list)
	for i := len(list) - 2; i >= 0; i-- {
		if gap := list[i+1].Address - list[i].Address; gap > 0 {
			list[i].Size = min(list[i].Size, gap)
		} else {
			list[i].Size = list[i+1].Size
		}
	}
	return list
}

// Trimmed is a source of names whose sizes are only upper bounds, cut down by other evidence.
type Trimmed struct {
	Names
	// End returns where a function ends.
	End func(Symbol) uint64
}

// At implements Names.
func (t Trimmed) At(address uint64) (Symbol, bool) {
	s, ok := t.Names.At(address)
	if ok && !s.Data {
		s.Size = min(s.Size, t.End(s)-s.Address)
	}
	return s, ok && address-s.Address < s.Size
}

// All yields every symbol.
func (t Trimmed) All() iter.Seq[Symbol] { return allOf(t.Names) }
