package symbol

import (
	"cmp"
	stddwarf "debug/dwarf"
	"sync"
	"sync/atomic"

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
	// recent spares neighbouring addresses the lock and the hashing of names.
	recent [1 << 10]atomic.Pointer[functionName]
}

// functionName is what the entries say of a function's name. All its inlined copies share one.
type functionName struct {
	linkage string
	// bare is set for a C++ function that has no linkage name: GCC leaves it out if only its own file can call it.
	bare     bool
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
	return d.lookup(address, chain, true)
}

func (d *dwarfLines) lookup(address uint64, chain []Frame, readable bool) []Frame {
	if d.index.usable() {
		if found := d.lookupIndexed(address, chain, readable); d.index.usable() {
			return found
		}
	}
	unit := d.data.UnitAt(address)
	if unit == nil {
		return chain
	}
	var frame Frame
	lines := unit.Lines()
	row, hasRow := lines.Find(address)
	if hasRow {
		frame = Frame{File: lines.File(uint64(row.File)), Line: int(row.Line), Column: int(row.Column), Discriminator: int(row.Discriminator)}
	}
	call := unit.CallAt(address)
	if call == nil && hasRow {
		return append(chain, frame)
	}
	for ; call != nil; call = call.Caller {
		d.setName(&frame, d.nameOf(call.Entry), address, call.Caller == nil, readable)
		chain = append(chain, frame)
		if call.Caller != nil {
			frame = Frame{File: lines.File(uint64(call.File)), Line: int(call.Line), Column: int(call.Column)}
		}
	}
	return chain
}

func (d *dwarfLines) setName(frame *Frame, name *functionName, address uint64, outermost, readable bool) {
	// A function that is not inlined has its linkage name in the symbol table, even if DWARF lacks it.
	if frame.Linkage = name.linkage; name.bare && outermost {
		if s, ok := d.table.At(address); ok {
			frame.Linkage = s.Name
		}
	}
	if readable {
		frame.Function = d.readable(name, frame.Linkage)
	}
}

func (d *dwarfLines) nameOf(e dwarf.Entry) *functionName {
	unit := e.Unit()
	if e.Tag() == stddwarf.TagInlinedSubroutine {
		e = e.Origin()
	}
	if !e.Valid() {
		return &functionName{}
	}
	recent := &d.recent[e.Offset()%uint64(len(d.recent))]
	if name := recent.Load(); name != nil && name.entry == e {
		return name
	}
	name := d.names.Get(e, func(e dwarf.Entry) *functionName {
		name := &functionName{linkage: string(e.LinkageName()), entry: e}
		if name.linkage == "" {
			name.linkage = e.Name()
			name.bare = debuginfo.IsCxx(e.Declaration().Unit(), unit)
		}
		return name
	})
	recent.Store(name)
	return name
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
