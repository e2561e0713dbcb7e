package value

import (
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// Iterated returns the element that a C++ iterator stands at. An iterator is not shown
// so unasked, since one at its container's end has no element, and mostly cannot be told.
func (v Value) Iterated() (Value, bool) {
	o := &object{Value: v}
	var element Value
	switch family, library := familyOf(v.Type); family {
	case "__gnu_cxx::__normal_iterator<", "std::__wrap_iter<", "std::_Deque_iterator<", "std::__deque_iterator<":
		element = o.target(o.member("_M_current", "_M_cur", "__i_", "__i", "__ptr_"))
	case "std::_Rb_tree_iterator<", "std::_Rb_tree_const_iterator<":
		element = o.elementIn(o.nodeNamed("std::_Rb_tree_node", argument(v.Type, 0)))
	case "std::_List_iterator<", "std::_List_const_iterator<":
		element = o.elementIn(o.nodeNamed("std::_List_node", argument(v.Type, 0)))
	case "std::_Node_iterator<", "std::_Node_const_iterator<":
		element = o.elementIn(o.pointee(o.member("_M_cur").Type))
	case "std::__list_iterator<", "std::__list_const_iterator<":
		element = o.elementIn(o.nodeNamed("std::"+string(library)+"::__list_node", argument(v.Type, 0), argument(v.Type, 1)))
	case "std::__tree_iterator<", "std::__tree_const_iterator<":
		element = o.elementIn(o.pointee(o.parameter(v.Type, 1)))
	case "std::__hash_iterator<", "std::__hash_const_iterator<":
		element = o.elementIn(o.pointee(o.parameter(v.Type, 0)))
	case "std::__map_iterator<", "std::__map_const_iterator<", "std::__hash_map_iterator<", "std::__hash_map_const_iterator<":
		// Damaged debug info could make two of these hold each other.
		if inner := o.member("__i_"); !strings.Contains(debuginfo.SplitName(inner.Tag).Word(), "map") {
			return inner.Iterated()
		}
		return v, false
	default:
		return v, false
	}
	if o.absent != Present {
		element = v.frame.absent(element.Type, o.absent)
	}
	return element, !o.unknown
}

// nodeNamed finds the class of a container's nodes, for an iterator that points only at a base of it.
func (o *object) nodeNamed(template string, arguments ...string) *debuginfo.Type {
	node := o.frame.typeNamed(template + "<" + strings.Join(arguments, ", ") + ">")
	if o.require(node != nil); node == nil {
		return opaque
	}
	return node
}

// elementIn returns what is stored in the node that an iterator points at.
func (o *object) elementIn(node *debuginfo.Type) Value {
	stored := o.storedIn(node)
	element := o.frame.At(o.read("_M_node", "_M_cur", "__ptr_", "__node_")+stored.Offset, stored.Type)
	if isFamily(element.Type, "std::__value_type<", "std::__hash_value_type<") {
		return o.within(element, "__cc_", "__cc")
	}
	return element
}
