package symbol

import (
	"iter"
	"sync"

	"github.com/backtrail/backtrail/internal/format/pdb"
)

// pdbSource is a PDB as a source of Lines, Names and Variables.
type pdbSource struct {
	file                *pdb.File
	publics, procedures func() List
	types               memo[pdb.TypeIndex, *Type]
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
	return &Table{Kind: PDB, Lines: []Lines{source}, Names: []Names{source}}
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

// Scope implements Variables.
func (p *pdbSource) Scope(address uint64, detail Detail) *Scope {
	found := p.file.Scope(address, detail >= WholeFrame)
	if found == nil {
		return nil
	}
	scope := &Scope{Entry: found.Entry, Body: found.Body}
	for _, variables := range found.Frames {
		scope.Frames = append(scope.Frames, p.variables(variables, detail))
	}
	scope.Others = p.variables(found.Others, detail)
	return scope
}

func (p *pdbSource) variables(found []pdb.Variable, detail Detail) (variables []Variable) {
	for _, v := range found {
		if v.Argument || detail >= Locals {
			variables = append(variables, Variable{Name: v.Name, Type: p.typeOf(v.Type), Location: v.Location, Fixed: v.Fixed, Argument: v.Argument})
		}
	}
	return variables
}

var pdbKinds = [...]TypeKind{
	pdb.Opaque: OpaqueType, pdb.Bool: BoolType, pdb.Integer: IntegerType, pdb.Char: CharType, pdb.Float: FloatType,
	pdb.Enum: EnumType, pdb.Pointer: PointerType, pdb.Reference: ReferenceType, pdb.Array: ArrayType,
	pdb.Struct: StructType, pdb.Union: UnionType, pdb.Function: FunctionType,
}

func (p *pdbSource) typeOf(index pdb.TypeIndex) *Type { return p.types.get(index, p.readType) }

func (p *pdbSource) readType(index pdb.TypeIndex) *Type {
	found := p.file.Type(index)
	t := &Type{Kind: pdbKinds[found.Kind], Name: p.file.TypeName(index), Tag: found.Tag, Size: found.Size, Signed: found.Signed}
	t.Element = func() *Type { return p.typeOf(found.Element) }
	if found.Kind == pdb.Array {
		if size := p.file.Type(found.Element).Size; size != 0 {
			t.Count = found.Size / size
		}
	}
	if found.Fields != 0 {
		t.Layout = sync.OnceValue(func() *Layout { return p.readLayout(found) })
	}
	return t
}

func (p *pdbSource) readLayout(t pdb.Type) *Layout {
	layout := &Layout{}
	for _, f := range p.file.Fields(t.Fields) {
		if t.Kind == pdb.Enum {
			layout.Enumerators = append(layout.Enumerators, Enumerator{Name: f.Name, Value: f.Offset})
		} else {
			layout.Members = append(layout.Members, Member{
				Name: f.Name, Type: p.typeOf(f.Type), Offset: f.Offset, BitOffset: f.BitOffset, Bits: f.Bits, Base: f.Base,
			})
		}
	}
	return layout
}
