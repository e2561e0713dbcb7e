package symbol

import (
	"iter"
	"sync"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/pdb"
)

// pdbSource is a PDB as a source of Lines and Names.
type pdbSource struct {
	file                *pdb.File
	publics, procedures func() List
}

// FromPDB returns the table of what a PDB knows.
func FromPDB(file *pdb.File) *Table {
	listed := func(symbols iter.Seq[pdb.Symbol]) func() List {
		return sync.OnceValue(func() (list List) {
			for s := range symbols {
				list = append(list, fromPDBSymbol(s))
			}
			return NewList(list)
		})
	}
	source := &pdbSource{file: file, publics: listed(file.Publics()), procedures: listed(file.Procedures())}
	return &Table{Kind: PDB, Lines: []Lines{source}, Names: []Names{source}, variables: debuginfo.Several{debuginfo.FromPDB(file)}}
}

func fromPDBSymbol(s pdb.Symbol) Symbol {
	return Symbol{Name: s.Name, Address: s.Address, Size: s.Size, Data: s.Data}
}

// Lookup implements Lines.
func (p *pdbSource) Lookup(address uint64, chain []Frame) []Frame {
	for f := range p.file.Frames(address) {
		chain = append(chain, Frame{Function: f.Function, Linkage: f.Linkage, File: f.File, Line: f.Line, Column: f.Column})
	}
	return chain
}

// At implements Names.
func (p *pdbSource) At(address uint64) (Symbol, bool) {
	s, ok := p.file.ProcedureAt(address)
	if !ok {
		s, ok = p.file.PublicAt(address)
	}
	return fromPDBSymbol(s), ok
}

// Named implements Names. A function that is not public goes by its name in the source.
func (p *pdbSource) Named(name string) []Symbol {
	found := p.publics().Named(name)
	for i, public := range found {
		if procedure, ok := p.file.ProcedureAt(public.Address); ok && procedure.Address == public.Address {
			found[i].Size = procedure.Size
		}
	}
	if len(found) == 0 {
		return p.procedures().Named(name)
	}
	return found
}

// All yields every procedure, and the publics outside them.
func (p *pdbSource) All() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for _, s := range p.procedures() {
			if !yield(s) {
				return
			}
		}
		for _, s := range p.publics() {
			if _, described := p.procedures().At(s.Address); !described && !yield(s) {
				return
			}
		}
	}
}
