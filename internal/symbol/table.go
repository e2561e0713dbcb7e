package symbol

// Table is all that is known about one image's addresses. It is safe for concurrent use.
type Table struct {
	// Kind is that of the best source.
	Kind Kind
	// Lines and Names are in order of preference.
	Lines []Lines
	Names []Names
}

// Lookup appends the chain at an address, innermost first: nothing if it is unknown.
func (t *Table) Lookup(address uint64, chain []Frame) []Frame {
	start := len(chain)
	for _, lines := range t.Lines {
		if chain = lines.Lookup(address, chain); len(chain) > start {
			break
		}
	}
	if len(chain) > start && chain[len(chain)-1].Function != "" {
		return chain
	}
	if s, ok := t.At(address); ok {
		if len(chain) == start {
			chain = append(chain, Frame{})
		}
		outer := &chain[len(chain)-1]
		outer.Function, outer.Linkage, outer.Object = Demangle(s.Name), s.Name, s.Object
	}
	return chain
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
