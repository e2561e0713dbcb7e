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
	// closed is set if the containers in this one are not listed with it.
	closed bool
}

func isContainer(e Entry) bool {
	switch e.abbrev.tag {
	case dwarf.TagNamespace, dwarf.TagModule, dwarf.TagClassType, dwarf.TagStructType, dwarf.TagUnionType,
		dwarf.TagEnumerationType, dwarf.TagSubprogram:
		return e.abbrev.hasChildren
	}
	return false
}

// mostListings bounds the lists that one search for a parent goes through.
const mostListings = 4

// listContainers lists those below an entry. It may leave one closed that states its end, as gcc's
// do, since a unit of C++ has thousands and few are ever looked into.
func listContainers(top Entry, mayClose bool) (found []container) {
	var depths []int
	open := int32(-1)
	top.Walk(func(e Entry, depth int) bool {
		for len(depths) > 0 && depths[len(depths)-1] >= depth {
			found[open].end, open, depths = e.pos, found[open].outer, depths[:len(depths)-1]
		}
		if !isContainer(e) {
			return true
		}
		if end, stated := e.sibling(); stated && mayClose {
			found = append(found, container{e.pos, end, open, true})
			return false
		}
		found = append(found, container{e.pos, uint32(len(e.unit.data)), open, false})
		open, depths = int32(len(found)-1), append(depths, depth)
		return true
	})
	return found
}

// Parent returns the namespace, type or function that the entry stands in, if there is one.
func (e Entry) Parent() (parent Entry) {
	if !e.Valid() {
		return Entry{}
	}
	for top, listing := e.unit.Root(), 1; ; top, listing = parent, listing+1 {
		listed := e.unit.containers.Get(top.pos, func(uint32) []container { return listContainers(top, listing < mostListings) })
		around, ok := innermost(listed, e.pos)
		if !ok {
			return parent
		}
		if parent = e.unit.read(around.start); !around.closed {
			return parent
		}
	}
}

func innermost(containers []container, pos uint32) (container, bool) {
	i := sort.Search(len(containers), func(i int) bool { return containers[i].start >= pos }) - 1
	for ; i >= 0; i = int(containers[i].outer) {
		if pos < containers[i].end {
			return containers[i], true
		}
	}
	return container{}, false
}
