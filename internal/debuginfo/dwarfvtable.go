package debuginfo

import (
	"bytes"
	stddwarf "debug/dwarf"

	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
)

// findImplementers maps each of Rust's virtual tables to the type that it is for. rustc describes one as
// a variable outside any module. Where LLVM has merged the equal tables of two types, neither is given.
func findImplementers(data *dwarf.Data) map[uint64]dwarf.Entry {
	found := map[uint64]dwarf.Entry{}
	for unit := range data.Units() {
		if unit.Language() != languageRust {
			continue
		}
		for e := range unit.Root().Children() {
			if e.Tag() != stddwarf.TagVariable || !bytes.HasSuffix(e.Attr(stddwarf.AttrName).Text(), []byte("{vtable}")) {
				continue
			}
			location, _ := e.Attr(stddwarf.AttrLocation).Block()
			address, err := dwarfexpr.Value(location, &dwarfexpr.Context{PointerSize: unit.AddressSize(), Order: unit.Order()})
			if err != nil {
				continue
			}
			implementer := e.Type().Attr(stddwarf.AttrContainingType).Entry()
			if other, ok := found[address]; ok && TypeName(other) != TypeName(implementer) {
				implementer = dwarf.Entry{}
			}
			found[address] = implementer
		}
	}
	return found
}

func (l dwarfLinks) Implementer(table uint64) *Type {
	if e := l.implementers()[table]; e.Valid() {
		return l.typeOf(e, 0)
	}
	return nil
}
