package debuginfo

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
)

// asCoroutine gives the body of a coroutine the parameters that its source has. GCC passes it only a pointer
// to its frame, a struct that holds them among its locals and GCC's own fields. clang describes them as usual.
func asCoroutine(variables []Variable) []Variable {
	if len(variables) == 0 || variables[0].Name != "frame_ptr" || variables[0].Type.Kind != Pointer {
		return variables
	}
	pointer, frame := variables[0], variables[0].Type.Element()
	if !strings.HasSuffix(frame.Tag, ".Frame") || frame.Layout == nil {
		return variables
	}
	var parameters []Variable
	for _, m := range frame.Layout().Members {
		if !strings.HasPrefix(m.Name, "_Coro_") && !isNumbered(m.Name) {
			location := dwarfexpr.Pointee(pointer.Location, int64(m.Offset))
			parameters = append(parameters, Variable{Name: m.Name, Type: m.Type, Location: location, Fixed: pointer.Fixed, Argument: true})
		}
	}
	locals := slices.DeleteFunc(variables[1:], func(v Variable) bool {
		return strings.HasPrefix(v.Name, "_Coro_") || slices.ContainsFunc(parameters, func(p Variable) bool { return p.Name == v.Name && v.Line == 0 })
	})
	return append(parameters, locals...)
}

// isNumbered reports whether a field of a coroutine's frame is a local, whose name ends in its block's depth and number.
func isNumbered(name string) bool {
	for range 2 {
		rest := strings.TrimRight(name, "0123456789")
		if rest == name || !strings.HasSuffix(rest, "_") {
			return false
		}
		name = rest[:len(rest)-1]
	}
	return true
}
