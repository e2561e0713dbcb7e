package debuginfo

import (
	"iter"
	"slices"

	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/format/pdb"
	"github.com/backtrail/backtrail/internal/names"
)

// pdbDirectory is some of a PDB's globals.
type pdbDirectory struct {
	source *pdbSource
	// holding yields at least those whose names hold some text.
	holding func(text string) iter.Seq[pdb.Global]
}

// Directory implements Source.
func (p *pdbSource) Directory() Directory {
	return pdbDirectory{p, func(text string) iter.Seq[pdb.Global] {
		return slices.Values(p.globals.Get(text, func(text string) []pdb.Global { return slices.Collect(p.file.Globals(text)) }))
	}}
}

// Surroundings implements Source. A PDB does not say which file declares what, so each sees all that the image has.
func (p *pdbSource) Surroundings(address uint64, depth int) Surroundings {
	frames := slices.Collect(p.file.Frames(address))
	if depth >= len(frames) {
		return Surroundings{}
	}
	statics := pdbDirectory{p, func(text string) iter.Seq[pdb.Global] { return p.file.Statics(address, text) }}
	around := Surroundings{Names: shadowed{statics, p.Directory()}}
	around.Statics = func(name string) iter.Seq[Declared] { return p.statics(address, name) }
	if path := SplitName(names.WithoutParameters(frames[depth].Function)); len(path) > 0 {
		around.Scopes = path[:len(path)-1]
	}
	if cxx, rust := p.file.Language(address); cxx {
		around.Language = Cxx
	} else if rust {
		around.Language = Rust
	}
	return around
}

func (p *pdbSource) statics(address uint64, name string) iter.Seq[Declared] {
	var found []Declared
	if scope := p.Scope(address, WholeFrame); scope != nil {
		for _, v := range slices.Concat(slices.Concat(scope.Frames...), scope.Others) {
			if v.Name == name && dwarfexpr.IsStatic(v.Location) {
				found = append(found, Declared{Name: name, Type: v.Type, Location: v.Location})
			}
		}
	}
	return slices.Values(found)
}

// shadowed is two directories, of which the second is asked only for the names that the first lacks.
type shadowed struct {
	first Directory
	Directory
}

func (s shadowed) Find(path Path) iter.Seq[Declared] {
	if found := slices.Collect(s.first.Find(path)); len(found) > 0 {
		return slices.Values(found)
	}
	return s.Directory.Find(path)
}

func (d pdbDirectory) Find(path Path) iter.Seq[Declared]   { return d.search(path, true) }
func (d pdbDirectory) Ending(path Path) iter.Seq[Declared] { return d.search(path, false) }

func (d pdbDirectory) search(path Path, whole bool) iter.Seq[Declared] {
	return func(yield func(Declared) bool) {
		for g := range d.holding(path.Word()) {
			full := SplitName(g.Name)
			if !path.Abbreviates(full) || whole && len(path) < leastParts(full, g) {
				continue
			}
			found := Declared{Name: g.Name, Type: d.source.typeOf(g.Type), Location: g.Location, External: g.External}
			if g.Typedef {
				found.Role = Alias
			} else if g.Location == nil {
				found.Role = Tag
			}
			if !yield(found) {
				return
			}
		}
	}
}

// leastParts counts the parts of a name that code must write. A PDB does not tell a plain enum from a scoped one.
func leastParts(full Path, g pdb.Global) int {
	count := len(SplitName(inlineNamespaces.Replace(full.String())))
	if g.Enumerator {
		count--
	}
	return count
}

func (d pdbDirectory) Words() iter.Seq[string] {
	return func(yield func(string) bool) {
		for g := range d.holding("") {
			if !yield(SplitName(g.Name).Word()) {
				return
			}
		}
	}
}
