package symbol

import (
	"cmp"
	stddwarf "debug/dwarf"
	"sync"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/parallel"
)

// dwarfLines is DWARF as a source of Lines.
type dwarfLines struct {
	data  *dwarf.Data
	table *Table
	index *Index
	names parallel.Memo[dwarf.Entry, *functionName]
}

// linkName is what the entries say that the linker calls a function.
type linkName struct {
	linkage string
	// bare is set for a C++ function that has no linkage name: GCC leaves it out if only its own file can call it.
	bare bool
}

// functionName adds the name that people read. All the inlined copies of a function share one.
type functionName struct {
	linkName
	entry    dwarf.Entry
	once     sync.Once
	readable string
}

// AddDWARF makes DWARF the table's next source of lines, and of variables.
func (t *Table) AddDWARF(data *dwarf.Data) {
	t.DWARF, t.Trouble = data, append(t.Trouble, data.Problems)
	t.source = &dwarfLines{data: data, table: t}
	t.Lines = append(t.Lines, t.source)
	t.variables = append(t.variables, debuginfo.FromDWARF(data, func(linkage string) (addresses []uint64) {
		for _, s := range t.Named(linkage) {
			addresses = append(addresses, s.Address)
		}
		return addresses
	}))
}

// AddDescribed makes another table's sources of lines and of variables this one's next.
func (t *Table) AddDescribed(other *Table) {
	t.Lines, t.variables = append(t.Lines, other.Lines...), append(t.variables, other.variables...)
}

// Prepare reads the units of many addresses.
func (d *dwarfLines) Prepare(addresses []uint64) {
	if !d.index.usable() {
		d.data.Prepare(addresses)
	}
}

// Lookup implements Lines.
func (d *dwarfLines) Lookup(address uint64, chain []Frame) []Frame {
	return d.lookup(new(Sweep), address, chain, true)
}

func (d *dwarfLines) lookup(sweep *Sweep, address uint64, chain []Frame, readable bool) []Frame {
	if d.index.usable() {
		if found := d.lookupIndexed(address, chain, readable); d.index.usable() {
			return found
		}
	}
	unit := sweep.locator.UnitAt(d.data, address)
	if unit == nil {
		return chain
	}
	var frame Frame
	lines := unit.Lines()
	row, hasRow := sweep.locator.RowAt(lines, address)
	if hasRow {
		frame = Frame{File: lines.File(uint64(row.File)), Line: int(row.Line), Column: int(row.Column), Discriminator: int(row.Discriminator)}
	}
	call := unit.CallAt(address)
	if call == nil && hasRow {
		return append(chain, frame)
	}
	for ; call != nil; call = call.Caller {
		if readable {
			name := d.nameOf(call.Entry)
			frame.Linkage = d.linkageAt(name.linkName, address, call.Caller == nil)
			frame.Function = d.readable(name, frame.Linkage)
		} else {
			frame.Linkage = d.linkageAt(sweep.linkNameOf(call.Entry), address, call.Caller == nil)
		}
		chain = append(chain, frame)
		if call.Caller != nil {
			frame = Frame{File: lines.File(uint64(call.File)), Line: int(call.Line), Column: int(call.Column)}
		}
	}
	return chain
}

// linkageAt returns a function's linkage name. One that is not inlined has it in the symbol table, even if DWARF lacks it.
func (d *dwarfLines) linkageAt(name linkName, address uint64, outermost bool) string {
	if name.bare && outermost {
		if linkage, ok := d.table.symbolOf(address, name.linkage); ok {
			return linkage
		}
	}
	return name.linkage
}

// nameOf returns the name of a function, or of the one that an inlined call is a copy of.
func (d *dwarfLines) nameOf(call dwarf.Entry) *functionName {
	function := functionOf(call)
	if !function.Valid() {
		return &functionName{}
	}
	return d.names.Get(function, func(function dwarf.Entry) *functionName {
		return &functionName{linkName: readLinkName(function, call.Unit()), entry: function}
	})
}

func functionOf(call dwarf.Entry) dwarf.Entry {
	if call.Tag() == stddwarf.TagInlinedSubroutine {
		return call.Origin()
	}
	return call
}

// readLinkName reads the name of a function whose code, or an inlined copy of it, is in some unit.
func readLinkName(function dwarf.Entry, unit *dwarf.Unit) linkName {
	if linkage := function.LinkageName(); len(linkage) > 0 {
		return linkName{linkage: string(linkage)}
	}
	return linkName{function.Name(), debuginfo.IsCxx(function.Declaration().Unit(), unit)}
}

func (d *dwarfLines) readable(name *functionName, linkage string) string {
	if name.bare && isMangled(linkage) {
		return d.table.demangle(linkage)
	}
	if name.bare && linkage != name.linkage && withoutClone(linkage) == name.linkage {
		return name.linkage
	}
	name.once.Do(func() {
		switch {
		case name.readable != "":
		case name.bare:
			name.readable = debuginfo.Signature(name.entry, Demangle)
		case isMangled(name.linkage):
			name.readable = d.table.demangle(name.linkage)
		default:
			// In C, a linkage name is an alias such as __GI_abort, and the source's name is the plain one.
			name.readable = withoutClone(cmp.Or(name.entry.Name(), name.linkage))
		}
	})
	return name.readable
}
