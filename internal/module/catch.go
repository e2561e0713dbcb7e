package module

import "github.com/backtrail/backtrail/internal/format/cfi"

// catchTable is an unwind table that leads to each function's table of exception handlers.
type catchTable interface {
	LanguageData(address uint64) (function, data uint64, ok bool)
}

// Catches reports whether an exception that comes out of the call at an address meets a handler
// in the same function, whatever type that is for. ok is false if the tables do not say.
func (m *Image) Catches(address uint64) (catches, ok bool) {
	for _, load := range m.tables {
		table, isCatchTable := load().(catchTable)
		if !isCatchTable || m.Arch == nil {
			continue
		}
		if function, data, ok := table.LanguageData(address); ok && data == 0 {
			return false, true
		} else if ok {
			section := cfi.Section{Data: m.Bytes(data), Address: data, PointerSize: m.PointerSize, Order: m.Arch.Order}
			return section.Catches(address - function)
		}
	}
	return false, false
}
