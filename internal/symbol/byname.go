package symbol

import (
	stdelf "debug/elf"
	"iter"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// Directory returns the image's variables and types by name, or nil if it has no debug info.
func (t *Table) Directory() debuginfo.Directory {
	return t.variables.Directory()
}

// Type returns the definition of the class with a qualified name, or nil. Without an index, the first call reads every unit.
func (t *Table) Type(name string) *debuginfo.Type {
	if t.variables == nil {
		return nil
	}
	return debuginfo.FindType(t.Directory(), name)
}

// Surroundings returns what a function at an address sees. depth is its place in the chain that Lookup gives.
func (t *Table) Surroundings(address uint64, depth int) debuginfo.Surroundings {
	return t.variables.Surroundings(address, depth)
}

// UseNameIndex makes the table ask an index for what its DWARF declares.
func (t *Table) UseNameIndex(index debuginfo.NameIndex) {
	for _, source := range t.variables {
		debuginfo.UseNameIndex(source, index)
	}
}

// ThreadLocals returns the thread-local variables with a linkage name. Each address is an offset in the image's block.
func (t *Table) ThreadLocals(name string) (found []Symbol) {
	for n := range t.elfTables() {
		for index := range n.table.WithPrefix(name) {
			if s := n.table.At(index); s.Type == stdelf.STT_TLS && s.Section != stdelf.SHN_UNDEF && string(n.name(s)) == name {
				found = append(found, Symbol{Name: name, Address: s.Value, Size: s.Size, Data: true, Local: s.Binding == stdelf.STB_LOCAL})
			}
		}
		if len(found) > 0 {
			break
		}
	}
	return found
}

// Exported returns the symbol with a linkage name that other images can be bound to.
func (t *Table) Exported(name string) (Symbol, bool) {
	for n := range t.elfTables() {
		if !n.partial {
			continue
		}
		for _, s := range n.Named(name) {
			if !s.Local {
				return s, true
			}
		}
	}
	return Symbol{}, false
}

func (t *Table) elfTables() iter.Seq[*ELFNames] {
	return func(yield func(*ELFNames) bool) {
		for _, names := range t.Names {
			if n, ok := names.(*ELFNames); ok && !yield(n) {
				return
			}
		}
	}
}
