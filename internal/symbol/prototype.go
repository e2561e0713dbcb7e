package symbol

import "github.com/backtrail/backtrail/internal/debuginfo"

// Prototype returns what the function that starts at an address takes and returns, or nil.
func (t *Table) Prototype(address uint64) *debuginfo.Prototype { return t.variables.Prototype(address) }
