package module

import (
	"iter"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/linkmap"
	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/symbol"
)

// mapNames gives a MAP file's names. As a source of symbols it offers only those
// whose bounds are sure, since the unwinder reads a function from its start. As
// a source of lines it names all that the image's own code does not speak against,
// with a caveat where that code does not bear the name out either.
type mapNames struct {
	image *Image
	file  *linkmap.File
	// better holds the image's own symbols.
	better []symbol.Names
	byName func() map[string][]int
}

func addMapNames(table *symbol.Table, image *Image, file *linkmap.File) *symbol.Table {
	source := &mapNames{image: image, file: file, better: slices.Clone(table.Names)}
	source.byName = sync.OnceValue(source.index)
	table.Lines, table.Names = append(table.Lines, source), append(table.Names, source)
	if table.Kind == symbol.None || table.Kind == symbol.Symtab {
		table.Kind = symbol.Map
	}
	return table
}

func (n *mapNames) stretchAt(address uint64) (linkmap.Stretch, bool) {
	all := n.file.Stretches
	after := sort.Search(len(all), func(i int) bool { return all[i].Address > address })
	if after == 0 || address-all[after-1].Address >= all[after-1].Size {
		return linkmap.Stretch{}, false
	}
	return all[after-1], true
}

// plain removes the decoration of a C name on 32-bit Windows.
func (n *mapNames) plain(name string) string {
	// GNU ld has removed it already, and is the only one to name its output.
	if n.file.Windows && n.file.Program == "" && max(n.file.PointerSize, n.image.PointerSize) == 4 {
		return pe.PlainName(name)
	}
	return name
}

func (n *mapNames) symbol(s linkmap.Stretch) symbol.Symbol {
	return symbol.Symbol{Name: n.plain(s.Name), Address: s.Address, Size: s.Size, Object: s.Object, Data: s.Data}
}

// Lookup implements symbol.Lines.
func (n *mapNames) Lookup(address uint64, chain []symbol.Frame) []symbol.Frame {
	s, ok := n.stretchAt(address)
	if !ok {
		return chain
	}
	frame := symbol.Frame{Linkage: n.plain(s.Name), Object: s.Object}
	if own, known := (&symbol.Table{Names: n.better}).At(address); known {
		frame.Linkage = own.Name
	} else if !s.Whole && !s.Data && s.Name != "" && address > s.Address {
		if reaches, known := n.image.reaches(s.Address, address); !known {
			frame.Caveat = &names.Caveat{PastSymbol: address - s.Address}
		} else if !reaches {
			frame.Linkage = ""
		}
	}
	frame.Function = symbol.Demangle(frame.Linkage)
	return append(chain, frame)
}

// reaches reports whether the function at start goes on to an address, if the image's tables or instructions show that.
func (m *Image) reaches(start, address uint64) (reaches, known bool) {
	if _, end, ok := m.tableExtent(start); ok {
		return address < end, true
	}
	if other, _, ok := m.tableExtent(address); ok {
		return other <= start, true
	}
	for _, mode := range m.Arch.Modes() {
		if f, ok := m.FunctionAround(cpu.Place{Address: address, Mode: mode}); ok {
			return f.Start <= start || f.Part, true
		}
	}
	return false, false
}

// At implements symbol.Names.
func (n *mapNames) At(address uint64) (symbol.Symbol, bool) {
	s, ok := n.stretchAt(address)
	if !ok || s.Name == "" || !s.Whole && !s.Data {
		return symbol.Symbol{}, false
	}
	return n.symbol(s), true
}

// Named implements symbol.Names. Most linkers print C++ names demangled.
func (n *mapNames) Named(name string) []symbol.Symbol {
	indexes := n.byName()[name]
	if len(indexes) == 0 {
		indexes = n.byName()[symbol.DemangleExactly(name)]
	}
	var found []symbol.Symbol
	for _, i := range indexes {
		found = append(found, n.symbol(n.file.Stretches[i]))
	}
	return found
}

func (n *mapNames) index() map[string][]int {
	indexes := make(map[string][]int, len(n.file.Stretches))
	for i, s := range n.file.Stretches {
		for _, name := range append([]string{s.Name}, s.Aliases...) {
			if name != "" && !strings.HasSuffix(name, symbol.PLTSuffix) {
				indexes[n.plain(name)] = append(indexes[n.plain(name)], i)
			}
		}
	}
	return indexes
}

// All yields every symbol.
func (n *mapNames) All() iter.Seq[symbol.Symbol] {
	return func(yield func(symbol.Symbol) bool) {
		for _, s := range n.file.Stretches {
			if s.Name != "" && !yield(n.symbol(s)) {
				return
			}
		}
	}
}
