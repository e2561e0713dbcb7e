package value

import (
	"fmt"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// maxUses is more than any count of references that is not garbage.
const maxUses = 1 << 30

func cxxUniquePointer(o *object) Node {
	pointer := o.member("_M_t", "__ptr_", "_Myval2", "_Myptr")
	if isFamily(pointer.Type, "std::__compressed_pair<") {
		pointer = o.within(pointer, "__value_")
	} else if pointer.Kind == debuginfo.Struct {
		// libstdc++ has a tuple of the pointer and the deleter, since version 7 within another class.
		if !isFamily(pointer.Type, "std::tuple<") {
			pointer = o.within(pointer, "_M_t")
		}
		if items := o.tupleItems(pointer); len(items) > 0 {
			pointer = items[0].Value
		}
	}
	return o.owner(o.title, o.number(pointer), o.target(pointer))
}

// cxxSharedPointer reads a std::shared_ptr or a std::weak_ptr. It reads the counts by the ABI, since
// the library may keep their class to itself: they follow the pointer to its virtual table.
func cxxSharedPointer(o *object) Node {
	f, pointer := o.frame, o.member("_M_ptr", "__ptr_", "_Ptr")
	address, target := o.number(pointer), o.target(pointer)
	control := o.read("_M_pi", "__cntrl_", "_Rep")
	if control == 0 {
		return leaf(fmt.Sprintf("%s (empty) %#x", o.title, address))
	}
	table, problem := f.link(f.arch.Untag(control), 0)
	switch {
	case problem == Unreadable:
		return leaf(fmt.Sprintf("%s %#x", o.title, address))
	case problem != Present || !f.mayBeVirtualTable(table):
		return leaf(Invalid)
	}
	size, bias := uint64(4), uint64(0)
	if _, isLLVMs := o.find("__cntrl_"); isLLVMs {
		size, bias = f.longSize(), 1
	}
	count := func(i uint64) uint64 {
		return (o.number(f.At(control+f.word()+i*size, unsigned(size))) + bias) & (1<<(8*size) - 1)
	}
	return o.counted("use count", count(0), "weak count", count(1), address, target)
}

// counted returns a pointer that shares its target. The strong references together hold one of the weak ones.
func (o *object) counted(strongName string, strong uint64, weakName string, weak, address uint64, target Value) Node {
	switch {
	case strong > maxUses || weak > maxUses || weak == 0:
		return leaf(Invalid)
	case strong == 0:
		return leaf(fmt.Sprintf("%s (expired, %s %d) %#x", o.title, weakName, weak, address))
	}
	node := o.owner(fmt.Sprintf("%s (%s %d, %s %d)", o.title, strongName, strong, weakName, weak-1), address, target)
	node.owns = node.owns && o.title != "std::weak_ptr" && o.title != "Weak"
	return node
}

// owner returns a pointer whose target is part of its value.
func (o *object) owner(heading string, address uint64, target Value) Node {
	summary := fmt.Sprintf("%s %#x", heading, address)
	if address == 0 || target.Kind == debuginfo.Opaque || target.Kind == debuginfo.Function {
		return leaf(summary)
	}
	node := leadingTo(Pointer, summary, target)
	// Of a C++ array, the length is not known.
	node.owns = !strings.HasPrefix(o.title, "std::") || !strings.HasSuffix(argument(o.Type, 0), "]")
	return node
}
