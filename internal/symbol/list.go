package symbol

import (
	"cmp"
	"iter"
	"slices"
	"sort"
)

// List is a source of names held in memory.
type List []Symbol

// NewList sorts symbols in place. Of several at one address, the first given is preferred.
func NewList(symbols []Symbol) List {
	slices.SortStableFunc(symbols, func(a, b Symbol) int { return cmp.Compare(a.Address, b.Address) })
	return symbols
}

// At implements Names.
func (l List) At(address uint64) (Symbol, bool) {
	after := sort.Search(len(l), func(i int) bool { return l[i].Address > address })
	if after == 0 {
		return Symbol{}, false
	}
	first := sort.Search(after, func(i int) bool { return l[i].Address >= l[after-1].Address })
	for _, s := range l[first:after] {
		if address-s.Address < s.Size {
			return s, true
		}
	}
	return Symbol{}, false
}

// Named implements Names.
func (l List) Named(name string) []Symbol {
	var found []Symbol
	for _, s := range l {
		if s.Name == name {
			found = append(found, s)
		}
	}
	return found
}

// All yields every symbol.
func (l List) All() iter.Seq[Symbol] { return slices.Values(l) }

// Lazy is a source of names that is made on first use. Give it a function from sync.OnceValue.
type Lazy func() Names

// At implements Names.
func (l Lazy) At(address uint64) (Symbol, bool) { return l().At(address) }

// Named implements Names.
func (l Lazy) Named(name string) []Symbol { return l().Named(name) }

// All yields every symbol.
func (l Lazy) All() iter.Seq[Symbol] { return allOf(l()) }

// allOf yields every symbol of a source that can list them.
func allOf(names Names) iter.Seq[Symbol] {
	if source, ok := names.(interface{ All() iter.Seq[Symbol] }); ok {
		return source.All()
	}
	return List(nil).All()
}
