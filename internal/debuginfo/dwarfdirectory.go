package debuginfo

import (
	stddwarf "debug/dwarf"
	"encoding/binary"
	"iter"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/parallel"
)

// maxSpelled bounds the entries whose scopes one search reads. Each may cost a walk of its unit, and
// a word such as value_type is in thousands of templates.
const maxSpelled = 2000

// dwarfDirectory is the names of some units.
type dwarfDirectory struct {
	source *dwarfSource
	// rows are sorted by word.
	rows dwarf.Section
	unit func(number uint32) *dwarf.Unit
}

func (d *dwarfSource) directoryOf(roots []dwarf.Entry) *dwarfDirectory {
	var table nameTable
	parallel.For(len(roots), func(i int) { table.scan(i, roots[i]) })
	return &dwarfDirectory{d, dwarf.Bytes(table.sorted()), func(number uint32) *dwarf.Unit { return roots[number].Unit() }}
}

// fileDirectory returns the names of a unit, and of those that it takes in.
func (d *dwarfSource) fileDirectory(unit *dwarf.Unit) *dwarfDirectory {
	return d.units.Get(unit, func(unit *dwarf.Unit) func() *dwarfDirectory {
		return sync.OnceValue(func() *dwarfDirectory {
			var roots []dwarf.Entry
			for u := range unit.WithImports() {
				roots = append(roots, u.Root())
			}
			return d.directoryOf(roots)
		})
	})()
}

// scanEveryUnit returns the rows of a whole image, and the units that they number. A damaged unit is nil.
func scanEveryUnit(data *dwarf.Data) (units []*dwarf.Unit, rows []byte) {
	var table nameTable
	units = data.VisitEveryUnit(func(number int, unit *dwarf.Unit) { table.scan(number, unit.Root()) })
	return units, table.sorted()
}

// NameIndex is an image's Directory, worked out beforehand.
type NameIndex struct {
	// Units has the address of each unit, in 8 bytes. Rows has four numbers of 4 bytes for each name: see nameRow.
	Units, Rows dwarf.Section
	// Damaged reports whether anything read so far was.
	Damaged func() bool
}

// BuildNameIndex returns the two parts of a NameIndex. It fails if they would depend on .dwo files.
func BuildNameIndex(data *dwarf.Data) (units, rows []byte, ok bool) {
	all, rows := scanEveryUnit(data)
	for _, unit := range all {
		address, ok := data.AddressOf(unit)
		if !ok {
			return nil, nil, false
		}
		units = binary.LittleEndian.AppendUint64(units, address)
	}
	return units, rows, true
}

// UseNameIndex makes a source that FromDWARF gave ask an index, in place of reading every unit.
func UseNameIndex(source Source, index NameIndex) {
	if d, ok := source.(*dwarfSource); ok {
		d.index = index
	}
}

// Directory implements Source.
func (d *dwarfSource) Directory() Directory { return wholeDirectory{d} }

// wholeDirectory asks the index while that is sound, and else all the units.
type wholeDirectory struct{ *dwarfSource }

func (w wholeDirectory) Find(path Path) iter.Seq[Declared]   { return w.search(path, true) }
func (w wholeDirectory) Ending(path Path) iter.Seq[Declared] { return w.search(path, false) }
func (w wholeDirectory) Words() iter.Seq[string]             { return w.scanned().Words() }

func (w wholeDirectory) search(path Path, whole bool) iter.Seq[Declared] {
	if x := w.index; x.Rows != nil {
		indexed := &dwarfDirectory{w.dwarfSource, x.Rows, func(number uint32) *dwarf.Unit {
			return w.data.UnitOf(cursor.Little.Uint(x.Units.Range(8*uint64(number), 8)))
		}}
		if rows := indexed.candidates(path, whole); len(x.Units.Range(0, x.Units.Len())) > 0 && !x.Damaged() {
			return indexed.matching(path, rows)
		}
	}
	return w.scanned().matching(path, w.scanned().candidates(path, whole))
}

// Surroundings implements Source.
func (d *dwarfSource) Surroundings(address uint64, depth int) Surroundings {
	calls := slices.DeleteFunc(d.data.Scopes(address), func(e dwarf.Entry) bool {
		return e.Tag() != stddwarf.TagSubprogram && e.Tag() != stddwarf.TagInlinedSubroutine
	})
	if depth >= len(calls) {
		return Surroundings{}
	}
	call := calls[len(calls)-1-depth]
	declaration := call.Declaration()
	// After link-time optimization, the code's unit declares nothing. The function's origin is in the one that was compiled.
	function, unit := abstractOrigin(call), call.Unit()
	if function.Unit().Language() != 0 {
		unit = function.Unit()
	}
	around := Surroundings{
		Names: lazyDirectory(func() Directory {
			return directories{
				d.locals.Get(function, func(e dwarf.Entry) *dwarfDirectory { return d.directoryOf([]dwarf.Entry{e}) }),
				d.fileDirectory(unit),
			}
		}),
		Used:    sync.OnceValue(func() []Path { return usedBy(function, unit.Root()) }),
		Statics: func(name string) iter.Seq[Declared] { return d.statics(function, name) },
	}
	// A lambda or a local class is in the scopes of its function.
	for e, steps := declaration.Parent(), 0; e.Valid() && steps < maxNesting; e, steps = e.Declaration().Parent(), steps+1 {
		if e = definitionOf(e); e.Tag() == stddwarf.TagSubprogram {
			around.Scopes = nil
		} else if name := new(nameWriter).ownName(e); name != "" {
			around.Scopes = slices.Insert(around.Scopes, 0, name)
		}
	}
	if unit.Language() == languageRust {
		around.Language = Rust
	} else if IsCxx(unit) {
		around.Language = Cxx
	}
	return around
}

// usedBy returns the namespaces that the using directives in some scopes name.
func usedBy(scopes ...dwarf.Entry) (used []Path) {
	for _, scope := range scopes {
		for _, directive := range children(scope, stddwarf.TagImportedModule, true) {
			if namespace := directive.Attr(stddwarf.AttrImport).Entry(); namespace.Name() != "" && len(used) < maxNesting {
				used = append(used, SplitName(new(nameWriter).qualified(namespace)))
			}
		}
	}
	return used
}

func (d *dwarfSource) statics(function dwarf.Entry, name string) iter.Seq[Declared] {
	var found []Declared
	function.Walk(func(e dwarf.Entry, _ int) bool {
		if _, static := e.Attr(stddwarf.AttrLocation).StaticAddress(); static && e.Name() == name {
			found = append(found, d.describe(e, name))
		}
		return e.Tag() == stddwarf.TagLexDwarfBlock
	})
	return slices.Values(found)
}

func (x *dwarfDirectory) count() int { return int(x.rows.Len() / nameRowSize) }

func (x *dwarfDirectory) row(i int) nameRow {
	c := cursor.New(x.rows.Range(uint64(i)*nameRowSize, nameRowSize), cursor.Little)
	return nameRow{c.U32(), c.U32(), c.U32(), c.U32()}
}

func (x *dwarfDirectory) entry(r nameRow) dwarf.Entry {
	if unit := x.unit(r.unit); unit != nil {
		return unit.EntryAt(uint64(r.position))
	}
	return dwarf.Entry{}
}

// candidates returns the rows whose hashes are those of a path or, if it is not whole, of its word.
func (x *dwarfDirectory) candidates(path Path, whole bool) (rows []nameRow) {
	var word, all uint32
	for _, part := range path {
		word = hashWord([]byte(bareWord(part)))
		all = hashPath(all, word)
	}
	for i := sort.Search(x.count(), func(i int) bool { return x.row(i).word >= word }); i < x.count() && x.row(i).word == word; i++ {
		if r := x.row(i); !whole || r.path == all {
			rows = append(rows, r)
		}
	}
	if whole && len(rows) == 0 && len(path) > 1 && x.source.data.HasSupplement() {
		// dwz drops the mark of an inline namespace.
		rows = x.candidates(path, false)
		return slices.DeleteFunc(rows[:min(len(rows), maxNesting)], func(r nameRow) bool { return !isInVersion(x.entry(r), path) })
	}
	return slices.CompactFunc(rows, func(a, b nameRow) bool { return a.unit == b.unit && a.position == b.position })
}

// isInVersion reports whether a path would name an entry, if the namespaces that are named as versions are, such as v2, were inline.
func isInVersion(e dwarf.Entry, path Path) bool {
	scopes := SplitName(new(nameWriter).scope(e.Declaration()))
	isVersion := func(scope string) bool {
		return strings.ContainsAny(scope, "0123456789") && (strings.ContainsRune("vV_", rune(scope[0])) || strings.Contains(scope, "_v"))
	}
	return len(slices.DeleteFunc(scopes, isVersion)) == len(path)-1
}

func (x *dwarfDirectory) matching(path Path, rows []nameRow) iter.Seq[Declared] {
	return func(yield func(Declared) bool) {
		spelled := 0
		for _, r := range rows {
			e := x.entry(r)
			own := new(nameWriter).ownName(definitionOf(e))
			if len(path) == 0 || !samePart(path[len(path)-1], own) {
				continue
			}
			name := new(nameWriter).scope(e.Declaration()) + own
			if spelled++; spelled > maxSpelled || path.Abbreviates(SplitName(name)) && !yield(x.source.describe(e, name)) {
				return
			}
		}
	}
}

func (x *dwarfDirectory) Find(path Path) iter.Seq[Declared] {
	return x.matching(path, x.candidates(path, true))
}

func (x *dwarfDirectory) Ending(path Path) iter.Seq[Declared] {
	return x.matching(path, x.candidates(path, false))
}

func (x *dwarfDirectory) Words() iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range x.count() {
			if r := x.row(i); (i == 0 || r.word != x.row(i-1).word) && !yield(bareWord(x.entry(r).Name())) {
				return
			}
		}
	}
}

func (d *dwarfSource) describe(e dwarf.Entry, name string) Declared {
	found := Declared{Name: name, Origin: e.Declaration()}
	switch e.Tag() {
	case stddwarf.TagEnumerator:
		found.Type = d.typeOf(e.Parent(), 0)
		found.Location = constant(e.Attr(stddwarf.AttrConstValue), found.Type)
	case stddwarf.TagVariable, stddwarf.TagMember:
		unit := &dwarfFunction{dwarfSource: d, entry: e}
		v, _ := unit.variable(e, 0)
		found.Type, found.Location, found.Unit = v.Type, v.Location, unit
		found.Linkage, found.External = string(e.LinkageName()), e.Inherited(stddwarf.AttrExternal).Flag()
		found.File = e.Declaration().Unit().Root().Name()
		if e.Attr(stddwarf.AttrLocation).IsDiscarded() {
			found.Location = nil
		}
	case stddwarf.TagTypedef, stddwarf.TagBaseType:
		found.Role, found.Type = Alias, d.typeOf(e, 0)
	default:
		e = definitionOf(e)
		found.Role, found.Type, found.Incomplete = Tag, d.typeOf(e, 0), e.Attr(stddwarf.AttrDeclaration).Flag()
	}
	return found
}

// definition returns the full form of a class that is only declared, or nil. A compiler may describe a
// class in only one unit: gcc in the one with its virtual table, clang in the one with its constructor.
func (d *dwarfSource) definition(declaration dwarf.Entry) *Type {
	if isC(declaration.Unit()) {
		return FindType(d.Directory(), declaration.Name())
	}
	return FindType(d.Directory(), new(nameWriter).qualified(declaration))
}
