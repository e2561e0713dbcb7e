package symbol

import (
	stdelf "debug/elf"

	"github.com/backtrail/backtrail/internal/format/elf"
)

// FromPLT names the stubs that lead to other modules' functions.
func FromPLT(file *elf.File) List {
	var symbols []Symbol
	exported := FromSymtab(file, stdelf.SHT_DYNSYM, nil)
	for _, stub := range file.Stubs() {
		name := string(stub.Name)
		if name == "" {
			if s, ok := exported.At(stub.Resolver); ok && s.Address == stub.Resolver {
				name = s.Name
			}
		}
		if name != "" {
			symbols = append(symbols, Symbol{Name: name + PLTSuffix, Address: stub.Address, Size: stub.Size, Local: true})
		}
	}
	return NewList(symbols)
}
