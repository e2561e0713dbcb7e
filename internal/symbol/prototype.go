package symbol

import "github.com/backtrail/backtrail/internal/debuginfo"

// Prototype returns what the function that starts at an address takes and returns, or nil.
func (t *Table) Prototype(address uint64) *debuginfo.Prototype { return t.variables.Prototype(address) }

// Declared returns the prototype by which the code at an address knows another image's function, or nil.
func (t *Table) Declared(address uint64, linkage string) *debuginfo.Prototype {
	return t.variables.Declared(address, linkage)
}
