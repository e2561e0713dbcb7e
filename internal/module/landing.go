package module

import "github.com/backtrail/backtrail/internal/format/cfi"

// LandingPads returns where exceptions enter the function, or part of one, around an address.
// ok is false if it has a table of them that cannot be read.
func (m *Image) LandingPads(address uint64) (pads []uint64, ok bool) {
	if len(m.tables) == 0 || m.Arch == nil {
		return nil, true
	}
	table, isCatchTable := m.tables[0]().(catchTable)
	if !isCatchTable {
		return nil, true
	}
	function, data, _ := table.LanguageData(address)
	if data == 0 {
		return nil, true
	}
	section := cfi.Section{Data: m.Bytes(data), Address: data, PointerSize: m.PointerSize, Order: m.Arch.Order}
	return section.LandingPads(function)
}
