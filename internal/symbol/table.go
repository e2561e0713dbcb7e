package symbol

import (
	"slices"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/parallel"
)

// Table is all that is known about one image's addresses. It is safe for concurrent use.
type Table struct {
	// Kind is that of the best source.
	Kind Kind
	// Lines and Names are in order of preference.
	Lines []Lines
	Names []Names
	// DWARF is nil unless AddDWARF was called.
	DWARF *dwarf.Data
	// Trouble holds the ways to ask what was found missing or damaged.
	Trouble []func() []error

	source           *dwarfLines
	variables        debuginfo.Several
	byDemangled      parallel.Memo[struct{}, map[string][]Symbol]
	statics          parallel.Memo[*dwarf.Data, map[uint64]dwarf.Entry]
	demangled, exact parallel.Memo[string, string]
	sites            parallel.Memo[dwarf.Entry, []dwarf.CallSite]
}

// Problems says what debug information was found missing or damaged so far, and what to do about it.
func (t *Table) Problems() []error {
	var problems []error
	for _, ask := range t.Trouble {
		problems = slices.Concat(problems, ask())
	}
	return problems
}

// Lookup appends the chain at an address, innermost first: nothing if it is unknown.
func (t *Table) Lookup(address uint64, chain []Frame) []Frame {
	return (&Sweep{table: t}).lookup(address, chain, true)
}

// LookupFrame is Lookup, for an address whose variables and symbol will be wanted too. It does their slow parts on this core.
func (t *Table) LookupFrame(address uint64) []Frame {
	if t.DWARF != nil {
		t.DWARF.ExpectLocations()
	}
	t.At(address)
	return t.Lookup(address, nil)
}

// LookupLinkage is Lookup, but may leave Function empty where it gives Linkage. That saves most of the work in C++.
func (t *Table) LookupLinkage(address uint64, chain []Frame) []Frame {
	return (&Sweep{table: t, names: make([]recentName, 1)}).LookupLinkage(address, chain)
}

func (t *Table) demangle(name string) string { return t.demangled.Get(name, Demangle) }

// DemangleExactly is the function of that name, run once for each name.
func (t *Table) DemangleExactly(name string) string {
	if !mayBeMangled(name) {
		return name
	}
	return t.exact.Get(name, DemangleExactly)
}

// Prepare reads, on all cores, what looking up many addresses will need.
func (t *Table) Prepare(addresses []uint64) {
	for _, lines := range t.Lines {
		if source, ok := lines.(interface{ Prepare([]uint64) }); ok {
			source.Prepare(addresses)
		}
	}
}

// At returns the symbol that covers an address.
func (t *Table) At(address uint64) (Symbol, bool) {
	for _, names := range t.Names {
		if s, ok := names.At(address); ok {
			return s, true
		}
	}
	return Symbol{}, false
}

// Named returns the symbols with a linkage name.
func (t *Table) Named(name string) []Symbol {
	for _, names := range t.Names {
		if found := names.Named(name); len(found) > 0 {
			return found
		}
	}
	return nil
}

// Scope returns the variables at an address, or nil.
func (t *Table) Scope(address uint64, detail debuginfo.Detail) *debuginfo.Scope {
	return t.variables.Scope(address, detail)
}
