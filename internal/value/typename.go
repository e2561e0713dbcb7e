package value

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// abi is the inline namespace that a C++ library keeps its types in.
type abi string

const (
	// plainABI is MSVC's library, and all of libstdc++ that C++11 did not change.
	plainABI abi = ""
	gnuABI   abi = "__cxx11"
	llvmABI  abi = "__1"
	// debugABI is libstdc++'s debug mode, whose containers derive from the usual ones.
	debugABI abi = "__debug"
)

// familyOf returns a type's name up to the bracket that opens its arguments, without a library's inner namespaces.
func familyOf(t *debuginfo.Type) (string, abi) {
	name, library := t.Tag, plainABI
	if bracket := strings.IndexAny(name, "<["); bracket >= 0 {
		// A class within a template, such as its iterator, is of no family, nor is a pointer to one.
		if _, rest := splitArguments(name); name[bracket] == '<' && rest != "" && !strings.HasPrefix(name, "&") {
			return name, library
		}
		name = name[:bracket+1]
	}
	for strings.HasPrefix(name, "std::__") {
		namespace, rest, ok := strings.Cut(name[len("std::"):], "::")
		if !ok {
			break
		}
		if name, library = "std::"+rest, abi(namespace); namespace == "__ndk1" {
			library = llvmABI
		}
	}
	return name, library
}

func isFamily(t *debuginfo.Type, families ...string) bool {
	family, _ := familyOf(t)
	return slices.Contains(families, family)
}

// splitArguments returns a template's arguments as its name spells them, and what follows them.
func splitArguments(name string) (arguments []string, rest string) {
	_, list, _ := strings.Cut(name, "<")
	depth, start := 0, 0
	for i := range len(list) {
		switch c := list[i]; {
		case c == '>' && i > 0 && list[i-1] == '-': // the arrow in a Rust function's type
		case depth == 0 && (c == ',' || c == '>'):
			if arguments, start = append(arguments, strings.TrimSpace(list[start:i])), i+1; c == '>' {
				return arguments, list[start:]
			}
		case c == '<' || c == '(' || c == '[' || c == '{':
			depth++
		case c == '>' || c == ')' || c == ']' || c == '}':
			depth--
		}
	}
	return arguments, ""
}

// argument returns one of a template's arguments as its name spells it, or nothing.
func argument(t *debuginfo.Type, i int) string {
	if arguments, _ := splitArguments(t.Tag); i < len(arguments) {
		return arguments[i]
	}
	return ""
}

// parameterOf returns one of a template's type arguments, or nil.
func (f *Frame) parameterOf(t *debuginfo.Type, i int) *debuginfo.Type {
	if t = t.Complete(); t.Layout != nil && i < len(t.Layout().Parameters) {
		return t.Layout().Parameters[i]
	}
	return f.typeNamed(argument(t, i))
}

// typeNamed finds a template's argument where only its name is recorded, as in a PDB. It may return nil.
func (f *Frame) typeNamed(name string) *debuginfo.Type {
	if name == "" || f.Module == nil {
		return nil
	}
	name = strings.TrimSpace(strings.TrimSuffix(name, "const"))
	if target, ok := strings.CutSuffix(name, "*"); ok {
		element := func() *debuginfo.Type { return cmp.Or(f.typeNamed(strings.TrimSpace(target)), opaque) }
		return &debuginfo.Type{Kind: debuginfo.Pointer, Name: name, Tag: name, Size: f.word(), Element: element}
	}
	name = strings.TrimPrefix(name, "const ")
	if t := f.builtIn(name); t != nil {
		return t
	}
	return f.Module.Image().Symbols().Type(name)
}

// builtIn returns a fundamental type, or nil.
func (p *Process) builtIn(name string) *debuginfo.Type {
	if character, ok := p.characterNamed(name); ok {
		return character
	}
	plain, isUnsigned := strings.CutPrefix(name, "unsigned ")
	t := &debuginfo.Type{Kind: debuginfo.Integer, Name: name, Tag: name, Signed: !isUnsigned}
	switch plain {
	case "bool":
		return boolean
	case "char", "signed char":
		t.Kind, t.Size = debuginfo.Char, 1
	case "short":
		t.Size = 2
	case "int":
		t.Size = 4
	case "long":
		t.Size = p.longSize()
	case "long long", "__int64":
		t.Size = 8
	case "float":
		t.Kind, t.Size = debuginfo.Float, 4
	case "double":
		t.Kind, t.Size = debuginfo.Float, 8
	default:
		return nil
	}
	return t
}
