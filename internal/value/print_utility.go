package value

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// The C++ classes that hold their values within themselves.

func cxxPair(o *object) Node {
	return Node{Shape: Record, children: slices.Values([]Child{{Value: o.member("first"), Name: "first"}, {Value: o.member("second"), Name: "second"}})}
}

func cxxTuple(o *object) Node {
	return Node{Shape: Tuple, children: slices.Values(o.tupleItems(o.Value))}
}

// tupleItems finds the class that wraps each item. libc++'s tuple derives from them all. The others have one, and a tuple of the rest.
func (o *object) tupleItems(tuple Value) (items []Child) {
	arguments, _ := splitArguments(tuple.Tag)
	for level := 0; level <= len(arguments); level++ {
		rest := tuple.Part(0, opaque)
		for _, m := range membersOf(tuple.Complete()) {
			if !isFamily(m.Type, "std::_Head_base<", "std::__tuple_leaf<", "std::_Tuple_val<") {
				rest = tuple.Member(m)
			} else if inner := membersOf(m.Type.Complete()); len(inner) == 1 {
				// An item of an empty class may be a base, not a field.
				items = append(items, Child{Value: tuple.Member(m).Member(inner[0])})
			}
		}
		tuple = rest
	}
	o.require(len(items) == len(arguments) || slices.Equal(arguments, []string{""}))
	return items
}

func cxxOptional(o *object) Node {
	switch o.read("_M_engaged", "__engaged_", "_Has_value") {
	case 0:
		return leaf("std::nullopt")
	case 1:
		return parent(Variant, "std::optional containing", o.member("_M_value", "__val_", "_Value"))
	}
	return leaf(Invalid)
}

// cxxVariant goes down a union of the first alternative and of a union of the rest.
func cxxVariant(o *object) Node {
	which := o.member("_M_index", "__index", "_Which")
	index := o.number(which)
	if alternatives, _ := splitArguments(o.Tag); index >= uint64(len(alternatives)) {
		if index == 1<<(8*which.Size)-1 {
			return leaf("std::variant [valueless]")
		}
		return leaf(Invalid)
	}
	rest := o.Value
	for range index {
		rest = o.within(rest, "_M_rest", "__tail", "_Tail")
	}
	held := o.within(rest, "_M_first", "__head", "_Head")
	if isFamily(held.Type, "std::_Uninitialized<", "std::__alt<") {
		held = o.within(held, "_M_storage", "__value")
	}
	return parent(Variant, fmt.Sprintf("std::variant [index %d] containing", index), held.Part(0, o.unbuffered(held.Type)))
}

func cxxAtomic(o *object) Node {
	// That of a smart pointer has a lock in the bits of its own.
	o.require(!strings.Contains(argument(o.Type, 0), "_ptr<") || strings.HasSuffix(argument(o.Type, 0), "*"))
	if old, ok := o.find("_My_val"); ok {
		// Before 2019 MSVC kept every number as an unsigned one.
		return parent(Reference, "", old.Part(0, o.parameter(o.Type, 0)))
	}
	return parent(Reference, "", o.member("_M_i", "_M_p", "_M_fp", "__a_value", "_Value"))
}

func cxxPath(o *object) Node {
	text := o.member("_M_pathname", "__pn_", "_Text")
	if !o.require(isFamily(text.Type, "std::basic_string<")) {
		return Node{}
	}
	return text.Open()
}

func cxxDuration(o *object) Node {
	count := o.member("__r", "__rep_", "_MyRep")
	ratio, _ := splitArguments(argument(o.Type, 1))
	// Compilers differ in the suffixes that they give the numbers.
	unit, known := map[string]string{
		"1/1000000000": "ns", "1/1000000": "us", "1/1000": "ms", "1/1": "s", "60/1": "min", "3600/1": "h", "86400/1": "d",
	}[strings.NewReplacer("L", "", "l", "").Replace(strings.Join(ratio, "/"))]
	if o.number(count); !o.require(known && isScalar(count.Type)) {
		return Node{}
	}
	return leaf(count.Brief() + unit)
}

func cxxReferenceWrapper(o *object) Node {
	pointer := o.member("_M_data", "__f_", "_Ptr")
	if !o.require(pointer.Kind == debuginfo.Pointer) {
		return Node{}
	}
	reference := *pointer.Type
	reference.Kind = debuginfo.Reference
	return pointer.Part(0, &reference).Open()
}
