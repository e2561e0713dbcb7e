package value

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// libstdc++'s classes that erase the type of what they hold. Only the functions that they point at tell it.

func gnuFunction(o *object) Node {
	manager, invoker := o.read("_M_manager"), o.read("_M_invoker")
	if manager == 0 {
		return leaf("std::function (empty)")
	}
	handler, _, _ := strings.Cut(o.frame.functionAt(invoker), "::_M_invoke(std::_Any_data")
	arguments, _ := splitArguments(handler)
	// A linker may have folded either function into another handler's.
	if !o.require(len(arguments) == 2 && strings.Contains(o.frame.functionAt(manager), arguments[1])) {
		return Node{}
	}
	if callable := arguments[1]; !strings.HasSuffix(callable, ")") || !strings.Contains(callable, "(*)(") {
		return leaf("std::function containing " + callable)
	}
	return parent(Variant, "std::function containing", o.member("_M_function_pointer"))
}

func gnuAny(o *object) Node {
	manager, storage := o.read("_M_manager"), o.member("_M_storage")
	if manager == 0 {
		return leaf("std::any (empty)")
	}
	// The manager starts by making a pointer to the value.
	variables := o.frame.variablesOf(manager, debuginfo.Locals)
	i := slices.IndexFunc(variables, func(v debuginfo.Variable) bool { return v.Name == "__ptr" })
	if !o.require(i >= 0) {
		return Node{}
	}
	held := storage.Part(0, o.pointee(variables[i].Type))
	if name := o.frame.functionAt(manager); !strings.HasPrefix(name, "std::any::_Manager_internal<") {
		o.require(strings.HasPrefix(name, "std::any::_Manager_external<"))
		held = o.target(storage.Part(0, variables[i].Type))
	}
	return parent(Variant, "std::any containing", held)
}
