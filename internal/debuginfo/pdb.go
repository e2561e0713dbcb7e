package debuginfo

import (
	"sync"

	"github.com/backtrail/backtrail/internal/format/pdb"
	"github.com/backtrail/backtrail/internal/parallel"
)

// pdbSource reads variables and types from a PDB.
type pdbSource struct {
	file  *pdb.File
	types parallel.Memo[pdb.TypeIndex, *Type]
	// globals holds those whose names hold some text.
	globals parallel.Memo[string, []pdb.Global]
}

// FromPDB returns the variables that a PDB describes.
func FromPDB(file *pdb.File) Source { return &pdbSource{file: file} }

// Scope implements Source.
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

var pdbKinds = [...]Kind{
	pdb.Opaque: Opaque, pdb.Bool: Bool, pdb.Integer: Integer, pdb.Char: Char, pdb.Float: Float,
	pdb.Enum: Enum, pdb.Pointer: Pointer, pdb.Reference: Reference, pdb.Array: Array,
	pdb.Struct: Struct, pdb.Union: Union, pdb.Function: Function,
}

func (p *pdbSource) typeOf(index pdb.TypeIndex) *Type { return p.types.Get(index, p.readType) }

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
