package debuginfo

import (
	stddwarf "debug/dwarf"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/parallel"
)

// The tags that debug/dwarf lacks.
const (
	tagGNUParameterPack dwarf.Tag = 0x4108
	// tagLLVMPointerAuthentication qualifies a pointer that is signed.
	tagLLVMPointerAuthentication dwarf.Tag = 0x4300
)

const languageGo, languageRust = 0x16, 0x1c

// maxNesting bounds chains of types, and blocks within blocks.
const maxNesting = 64

// dwarfSource reads variables and types from DWARF.
type dwarfSource struct {
	data         *dwarf.Data
	addressesOf  func(linkage string) []uint64
	functions    parallel.Memo[dwarf.Entry, *dwarfFunction]
	types        parallel.Memo[dwarf.Entry, *Type]
	compilers    parallel.Memo[*dwarf.Unit, compiler]
	externals    parallel.Memo[*dwarf.Unit, map[string]dwarf.Entry]
	implementers func() map[uint64]dwarf.Entry

	// The names of the whole image come from the index if there is one, and are else scanned.
	index   NameIndex
	scanned func() *dwarfDirectory
	// units holds the names of single units, and locals the types of single functions.
	units  parallel.Memo[*dwarf.Unit, func() *dwarfDirectory]
	locals parallel.Memo[dwarf.Entry, *dwarfDirectory]
}

// FromDWARF returns the variables that DWARF describes. addressesOf looks a name up in the symbol table.
func FromDWARF(data *dwarf.Data, addressesOf func(linkage string) []uint64) Source {
	d := &dwarfSource{data: data, addressesOf: addressesOf}
	d.scanned = sync.OnceValue(func() *dwarfDirectory {
		units, rows := scanEveryUnit(data)
		return &dwarfDirectory{d, dwarf.Bytes(rows), func(number uint32) *dwarf.Unit { return units[number] }}
	})
	d.implementers = sync.OnceValue(func() map[uint64]dwarf.Entry { return findImplementers(data) })
	return d
}

// Scope implements Source.
func (d *dwarfSource) Scope(address uint64, detail Detail) *Scope {
	entries := d.data.Scopes(address)
	// Go's calls preserve no register, so the unwinder's would give wrong values.
	if len(entries) == 0 || entries[0].Unit().Language() == languageGo {
		return nil
	}
	f := d.function(entries[0])
	scope := &Scope{
		FrameBase: f.entry.Attr(stddwarf.AttrFrameBase).Location(address),
		Entry:     f.start, Body: f.body(), TracksClobbers: f.tracksClobbers,
		Unit: f, Links: dwarfLinks{f, address},
	}
	var locals []Variable
	for _, e := range slices.Backward(entries) {
		isCall := e.Tag() == stddwarf.TagSubprogram || e.Tag() == stddwarf.TagInlinedSubroutine
		if detail >= Locals {
			locals = f.declared(locals, e, stddwarf.TagVariable, address)
		}
		if isCall {
			scope.Frames = append(scope.Frames, asCoroutine(append(f.declared(nil, e, stddwarf.TagFormalParameter, address), locals...)))
			locals = nil
		}
	}
	if detail == WholeFrame {
		scope.Others = f.others(entries, address)
		scope.Result = d.typeOf(f.entry.Inherited(stddwarf.AttrType).Entry(), 0)
	}
	return scope
}

// children lists a scope's entries of one tag, with those in parameter packs
// and in blocks that have no code of their own.
func children(scope dwarf.Entry, tag dwarf.Tag, throughBlocks bool) (found []dwarf.Entry) {
	scope.Walk(func(e dwarf.Entry, _ int) bool {
		switch e.Tag() {
		case tag:
			found = append(found, e)
		case tagGNUParameterPack:
			return true
		case stddwarf.TagLexDwarfBlock:
			return throughBlocks && !hasCode(e)
		}
		return false
	})
	return found
}

func hasCode(e dwarf.Entry) bool {
	return e.Attr(stddwarf.AttrLowpc).Valid() || e.Attr(stddwarf.AttrRanges).Valid()
}

// declared appends a scope's arguments or variables in the order of the source.
// A clone or an inlined copy may reorder them, and leave out those that it lost.
func (f *dwarfFunction) declared(variables []Variable, scope dwarf.Entry, tag dwarf.Tag, address uint64) []Variable {
	entries, inner := children(scope, tag, tag == stddwarf.TagVariable), len(variables)
	if abstract := abstractOrigin(scope); abstract != scope {
		concrete := entries
		entries = children(abstract, tag, false)
		places := make(map[dwarf.Entry]int, len(entries))
		for i, e := range entries {
			places[e] = i
		}
		for _, e := range concrete {
			if i, ok := places[abstractOrigin(e)]; ok {
				entries[i] = e
			} else {
				entries = append(entries, e)
			}
		}
	}
	for _, e := range entries {
		v, ok := f.variable(e, address)
		// GCC may list an inner block's variable again, with no location, in the function.
		isTwin := func(other Variable) bool { return other.Name == v.Name && other.Line == v.Line }
		if ok && v.Name != "" && isWritten(e) && (v.Argument || len(v.Location) > 0 || !slices.ContainsFunc(variables[:inner], isTwin)) {
			variables = append(variables, v)
		}
	}
	return variables
}

func abstractOrigin(e dwarf.Entry) dwarf.Entry {
	for range maxNesting {
		origin := e.Attr(stddwarf.AttrAbstractOrigin).Entry()
		if !origin.Valid() {
			break
		}
		e = origin
	}
	return e
}

// isWritten leaves out extern declarations, and the variables that only the compiler knows of.
func isWritten(e dwarf.Entry) bool {
	return e.Tag() == stddwarf.TagFormalParameter ||
		!e.Inherited(stddwarf.AttrDeclaration).Flag() && !e.Inherited(stddwarf.AttrArtificial).Flag()
}

// others lists the variables with fixed slots in the function's scopes that are not open.
func (f *dwarfFunction) others(open []dwarf.Entry, address uint64) (variables []Variable) {
	closedAt := 0
	f.entry.Walk(func(e dwarf.Entry, depth int) bool {
		if depth <= closedAt {
			closedAt = 0
		}
		switch e.Tag() {
		case stddwarf.TagLexDwarfBlock, stddwarf.TagInlinedSubroutine:
			if closedAt == 0 && hasCode(e) && !slices.Contains(open, e) {
				closedAt = depth
			}
			return true
		case stddwarf.TagVariable, stddwarf.TagFormalParameter:
			if v, ok := f.variable(e, address); ok && closedAt > 0 && v.Fixed && v.Name != "" && dwarfexpr.IsOffset(v.Location) {
				v.Argument = false
				variables = append(variables, v)
			}
		}
		return false
	})
	return variables
}

func (f *dwarfFunction) variable(e dwarf.Entry, address uint64) (Variable, bool) {
	line, _ := e.Inherited(stddwarf.AttrDeclLine).Uint()
	v := Variable{Name: e.Name(), Type: f.typeOf(e.Type(), 0), Argument: e.Tag() == stddwarf.TagFormalParameter, Line: int(line)}
	location := e.Inherited(stddwarf.AttrLocation)
	if !location.Valid() {
		v.Location = constant(e.Inherited(stddwarf.AttrConstValue), v.Type)
		return v, e.Valid()
	}
	if v.Location, v.Fixed = location.Block(); !v.Fixed {
		v.Location = location.Location(address)
	}
	// clang keeps an argument in its scratch register to the end of a call, and only then turns to its entry value.
	if _, inRegister := dwarfexpr.SoleRegister(v.Location); inRegister && v.Argument && !v.Fixed && !f.tracksClobbers {
		if next := location.Location(address + 1); dwarfexpr.IsEntryValue(next) {
			v.Otherwise = next
		}
	}
	return v, true
}

// constant turns a DW_AT_const_value into a location.
func constant(value dwarf.Value, t *Type) []byte {
	const widestInteger = 16
	if n, ok := value.Int(); ok {
		return dwarfexpr.Expr{}.Literal(value.Unit().Order().AppendInt(nil, n, int(min(t.Size, widestInteger)), t.Signed))
	}
	if block, ok := value.Block(); ok {
		return dwarfexpr.Expr{}.Literal(block)
	}
	if text := value.Text(); text != nil && t.Kind == Array {
		return dwarfexpr.Expr{}.Literal(append(slices.Clone(text), 0))
	}
	return nil
}
