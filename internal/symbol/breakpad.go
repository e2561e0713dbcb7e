package symbol

import (
	"iter"
	"slices"

	"github.com/backtrail/backtrail/internal/format/breakpad"
)

// breakpadSource is a .sym file as a source of Lines and Names.
type breakpadSource struct {
	file *breakpad.File
	base uint64
}

// FromBreakpad returns the table of what a .sym file knows. base is the image's address for the file's address 0.
func FromBreakpad(file *breakpad.File, base uint64) *Table {
	source := breakpadSource{file, base}
	return &Table{Kind: Breakpad, Lines: []Lines{source}, Names: []Names{source}}
}

// Lookup implements Lines.
func (b breakpadSource) Lookup(address uint64, chain []Frame) []Frame {
	for _, f := range b.file.Frames(address - b.base) {
		chain = append(chain, Frame{Function: Demangle(f.Function), File: f.File, Line: f.Line})
	}
	return chain
}

func (b breakpadSource) symbol(s breakpad.Symbol) Symbol {
	return Symbol{Name: s.Name, Address: s.Address + b.base, Size: s.Size}
}

// At implements Names.
func (b breakpadSource) At(address uint64) (Symbol, bool) {
	s, ok := b.file.At(address - b.base)
	return b.symbol(s), ok
}

// Named implements Names.
func (b breakpadSource) Named(name string) []Symbol { return List(slices.Collect(b.All())).Named(name) }

// All yields every symbol.
func (b breakpadSource) All() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for s := range b.file.Symbols() {
			if !yield(b.symbol(s)) {
				return
			}
		}
	}
}
