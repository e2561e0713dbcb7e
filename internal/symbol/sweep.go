package symbol

import (
	"github.com/backtrail/backtrail/internal/format/dwarf"
)

// Sweep looks up a series of addresses, most quickly if they rise. It is for one goroutine.
type Sweep struct {
	table   *Table
	locator dwarf.Locator
	// names holds those of the entries that were met last. A sweep of a whole file would spend more on keeping them all.
	names []recentName
}

type recentName struct {
	entry dwarf.Entry
	name  linkName
}

// NewSweep returns a sweep of the table.
func (t *Table) NewSweep() *Sweep { return &Sweep{table: t, names: make([]recentName, 1<<10)} }

// LookupLinkage is Table.LookupLinkage.
func (s *Sweep) LookupLinkage(address uint64, chain []Frame) []Frame {
	return s.lookup(address, chain, false)
}

func (s *Sweep) lookup(address uint64, chain []Frame, readable bool) []Frame {
	start := len(chain)
	for _, lines := range s.table.Lines {
		if source, ok := lines.(*dwarfLines); ok {
			chain = source.lookup(s, address, chain, readable)
		} else {
			chain = lines.Lookup(address, chain)
		}
		if len(chain) > start {
			break
		}
	}
	if last := len(chain) - 1; last >= start && (chain[last].Function != "" || chain[last].Linkage != "") {
		return chain
	}
	if symbol, ok := s.table.At(address); ok {
		if len(chain) == start {
			chain = append(chain, Frame{})
		}
		outer := &chain[len(chain)-1]
		if outer.Linkage, outer.Object = symbol.Name, symbol.Object; readable {
			outer.Function = s.table.demangle(symbol.Name)
		}
	}
	return chain
}

// linkNameOf names a function, or the one that an inlined call is a copy of.
func (s *Sweep) linkNameOf(call dwarf.Entry) linkName {
	return s.recent(call, func() linkName {
		function := functionOf(call)
		return s.recent(function, func() linkName { return readLinkName(function, call.Unit()) })
	})
}

func (s *Sweep) recent(e dwarf.Entry, read func() linkName) linkName {
	if !e.Valid() {
		return linkName{}
	}
	slot := &s.names[e.Offset()%uint64(len(s.names))]
	if slot.entry != e {
		*slot = recentName{e, read()}
	}
	return slot.name
}
