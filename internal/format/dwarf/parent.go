package dwarf

import (
	"debug/dwarf"
	"sort"
)

// container is an entry that gives a scope to the names below it.
type container struct {
	start, end uint32
	// outer is the index of the container around it, or -1.
	outer int32
}

func isContainer(e Entry) bool {
	switch e.abbrev.tag {
	case dwarf.TagNamespace, dwarf.TagModule, dwarf.TagClassType, dwarf.TagStructType, dwarf.TagUnionType,
		dwarf.TagEnumerationType, dwarf.TagSubprogram:
		return e.abbrev.hasChildren
	}
	return false
}

func (u *Unit) findContainers() []container {
	var found []container
	var depths []int
	open := int32(-1)
	u.Root().Walk(func(e Entry, depth int) bool {
		for len(depths) > 0 && depths[len(depths)-1] >= depth {
			found[open].end, open, depths = e.pos, found[open].outer, depths[:len(depths)-1]
		}
		if isContainer(e) {
			found = append(found, container{e.pos, uint32(len(u.data)), open})
			open, depths = int32(len(found)-1), append(depths, depth)
		}
		return true
	})
	return found
}

// Parent returns the namespace, type or function that the entry stands in, if there is one.
func (e Entry) Parent() Entry {
	if !e.Valid() {
		return Entry{}
	}
	containers := e.unit.parents()
	i := sort.Search(len(containers), func(i int) bool { return containers[i].start >= e.pos }) - 1
	for ; i >= 0; i = int(containers[i].outer) {
		if e.pos < containers[i].end {
			return e.unit.read(containers[i].start)
		}
	}
	return Entry{}
}
