package debuginfo

import (
	stddwarf "debug/dwarf"
	"hash/maphash"

	"github.com/backtrail/backtrail/internal/format/dwarf"
)

// A compiler may describe a class in full in only one unit: gcc in the one with
// its virtual table, clang in the one with its constructor.

func isClass(e dwarf.Entry) bool {
	return e.Tag() == stddwarf.TagStructType || e.Tag() == stddwarf.TagClassType || e.Tag() == stddwarf.TagUnionType
}

var keySeed = maphash.MakeSeed()

// nestedKey hashes a name together with the key of the scope that it is in.
func nestedKey(scope uint64, e dwarf.Entry) uint64 {
	name := e.Attr(stddwarf.AttrName).Text()
	if lacksArguments(e, name) {
		name = []byte(new(nameWriter).ownName(e))
	}
	return maphash.Comparable(keySeed, [2]uint64{scope, maphash.Bytes(keySeed, name)})
}

func qualifiedKey(e dwarf.Entry, depth int) uint64 {
	if !e.Valid() || depth > maxNesting {
		return 0
	}
	return nestedKey(qualifiedKey(e.Parent(), depth+1), e)
}

// findDefinitions lists the classes that any other unit could name. It reads every unit.
func findDefinitions(data *dwarf.Data) map[uint64]dwarf.Entry {
	found := map[uint64]dwarf.Entry{}
	for unit := range data.Units() {
		keys := []uint64{0}
		unit.Root().Walk(func(e dwarf.Entry, depth int) bool {
			if isClass(e) && e.Attr(stddwarf.AttrSpecification).Valid() {
				// A type unit declares its class in its namespace, and defines it outside.
				found[qualifiedKey(e.Declaration(), 0)] = e
				return false
			}
			if !isClass(e) && e.Tag() != stddwarf.TagNamespace || !e.Attr(stddwarf.AttrName).Valid() {
				return false
			}
			keys = append(keys[:depth], nestedKey(keys[depth-1], e))
			if isClass(e) && !e.Attr(stddwarf.AttrDeclaration).Flag() {
				found[keys[depth]] = e
			}
			return true
		})
	}
	return found
}

// definition returns the full form of a class that is only declared, or nil.
func (d *dwarfSource) definition(declaration dwarf.Entry) *Type {
	if e, ok := d.definitions()[qualifiedKey(declaration, 0)]; ok {
		return d.typeOf(e, 0)
	}
	return nil
}
