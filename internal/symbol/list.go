package symbol

import (
	"cmp"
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
