package value

import (
	"cmp"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// The C++ containers that keep each element in a node. Each list of names
// has libstdc++'s, then libc++'s, then MSVC's; a library may have had several.

func cxxList(o *object) Node {
	node := o.nodeType("std::_List_node<", "std::__list_node<")
	next, previous := uint64(0), o.frame.word()
	if isFamily(node, "std::__list_node<") {
		next, previous = previous, next
	}
	header := o.header("_M_node", "__end_", "_Myhead")
	length := uint64(uncounted) // as in libstdc++'s old ABI
	if size, ok := o.find("_M_size", "__size_", "__size_alloc_", "_Mysize"); ok {
		length = o.number(size)
	}
	shape, element := o.elementsOf(node)
	first, problem := o.frame.link(header, next)
	if problem != Present {
		return leaf(unlessCorrupt(problem))
	}
	return o.collection(shape, length, linkedBothWays, o.frame.doubleList(first, header, next, previous, element))
}

func cxxForwardList(o *object) Node {
	first := o.read("_M_head", "__before_begin_", "_Myhead")
	return o.chain(o.nodeType("std::_Fwd_list_node<", "std::__forward_list_node<"), first, uncounted)
}

// cxxHashTable reads the unordered containers of libstdc++ and libc++, which link all their nodes in one list. MSVC's are a std::list.
func cxxHashTable(o *object) Node {
	first, length := o.read("_M_before_begin", "__first_node_", "__p1_"), o.read("_M_element_count", "__size_", "__p2_")
	if !o.require(true) {
		return Node{}
	}
	return o.chain(o.nodeType("std::_Hash_node<", "std::__hash_node<"), first, length)
}

func (o *object) chain(node *debuginfo.Type, first, length uint64) Node {
	shape, element := o.elementsOf(node)
	return o.collection(shape, length, linkedOneWay, o.frame.singleList(first, element))
}

func cxxTree(o *object) Node {
	node := o.nodeType("std::_Rb_tree_node<", "std::__tree_node<")
	left := o.field(node, "_M_left", "__left_", "_Left")
	tree := binaryTree{
		header: o.header("_M_header", "__end_node_", "__pair1_", "_Myhead"), left: left.Offset,
		right: o.field(node, "_M_right", "__right_", "_Right").Offset, parent: o.field(node, "_M_parent", "__parent_", "_Parent").Offset,
	}
	root := tree.parent
	switch left.Name {
	case "__left_":
		root = tree.left
	case "_Left":
		tree.none = tree.header
	}
	length := o.read("_M_node_count", "__size_", "__pair3_", "_Mysize")
	shape, element := o.elementsOf(node)
	var problem Absence
	if tree.root, problem = o.frame.link(tree.header, root); problem != Present {
		return leaf(unlessCorrupt(problem))
	}
	return o.collection(shape, length, linkedBothWays, o.frame.inOrder(tree, element))
}

// unlessCorrupt is for a problem with a container's first link: with none in order, it may be no container at all.
func unlessCorrupt(problem Absence) Absence {
	if problem == Corrupt {
		return Invalid
	}
	return problem
}

// header returns the address of the node that has no element. It is in the container, except in MSVC's.
func (o *object) header(names ...string) uint64 {
	header := o.member(names...)
	if header.Kind == debuginfo.Pointer {
		return o.frame.arch.Untag(o.number(header))
	}
	if !header.inMemory() {
		o.absent = cmp.Or(o.absent, header.Absent, OptimizedOut)
	}
	return header.address
}

// nodeType returns the class of a container's nodes. MSVC's point at one. The others
// point only at a base of it, and name it as the argument of their allocator.
func (o *object) nodeType(families ...string) *debuginfo.Type {
	var node *debuginfo.Type
	_, ok := nearestMember(o.Type, func(m debuginfo.Member) bool {
		if m.Name == "_Myhead" {
			node = o.pointee(m.Type)
		} else if isFamily(&debuginfo.Type{Tag: argument(m.Type, 0)}, families...) {
			node = o.frame.parameterOf(m.Type, 0)
		}
		return node != nil
	})
	o.require(ok)
	return cmp.Or(node, opaque)
}

// elementsOf returns how to get an element, or a map's entry, from the address of its node.
func (o *object) elementsOf(node *debuginfo.Type) (Shape, func(node uint64) Child) {
	f := o.frame
	if node.Complete().Layout == nil {
		// clang describes a node only where one is constructed, so the container is most likely empty.
		return List, func(uint64) Child { return Child{Value: f.absent(opaque, Incomplete)} }
	}
	stored := o.storedIn(node)
	if !strings.HasSuffix(o.title, "map") {
		return List, func(node uint64) Child { return Child{Value: f.At(node+stored.Offset, stored.Type)} }
	}
	key, mapped := o.field(stored.Type, "first"), o.field(stored.Type, "second")
	return Map, func(node uint64) Child {
		pair := f.At(node+stored.Offset, stored.Type)
		return entry(pair.Member(key), pair.Member(mapped))
	}
}

// storedIn returns where a node has its element.
func (o *object) storedIn(node *debuginfo.Type) debuginfo.Member {
	stored := o.field(node, "_M_storage", "_M_data", "_M_value_field", "__value_", "_Myval")
	stored.Type = o.unbuffered(stored.Type)
	return stored
}

func entry(key, mapped Value) Child { return Child{Value: mapped, Key: &key} }

// unbuffered returns the type that libstdc++ constructs in a buffer of bytes.
func (o *object) unbuffered(t *debuginfo.Type) *debuginfo.Type {
	if isFamily(t, "__gnu_cxx::__aligned_membuf<", "__gnu_cxx::__aligned_buffer<") {
		return o.parameter(t, 0)
	}
	return t
}
