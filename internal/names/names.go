// Package names shortens the names of functions, types and files, for showing. It reads names as the
// demanglers and the debug info of GCC, clang, MSVC and rustc spell them, and leaves alone what it cannot read.
package names

import "strings"

// WithoutParameters takes the list of parameter types, and what follows it, off a C++ function's name.
func WithoutParameters(function string) string {
	depth := 0
	for i := len(function) - 1; i > 0; i-- {
		switch c := function[i]; {
		case c == ')':
			depth++
		case c == '(' && depth == 1:
			if name := function[:i]; !strings.HasSuffix(name, "operator") {
				return name
			}
			return function
		case c == '(':
			depth--
		case depth == 0 && (c == ':' || c == '>' || c == '}'):
			return function
		}
	}
	return function
}

// Bare returns a C++ function's scopes and name, without its return type and template
// arguments. A lambda or a local class goes by the function that it is in.
func Bare(function string) string {
	if strings.HasPrefix(function, "<") {
		return function // Rust's <Type as Trait>::method would have no scope left.
	}
	function = strings.ReplaceAll(strings.ReplaceAll(function, "(anonymous namespace)", "_"), "`anonymous namespace'", "_")
	var name []byte
	depth := 0
	for i := range len(function) {
		rest := function[i:]
		switch c := rest[0]; {
		case depth == 0 && isOperator(rest) && (len(name) == 0 || name[len(name)-1] == ':'):
			operator, _, _ := strings.Cut(rest, "(")
			return string(name) + operator
		case c == '(' && depth == 0 && string(name) != "decltype" && len(name) > 0:
			return string(name)
		case c == '(' || c == '<' || c == '[':
			depth++
		case c == ')' || c == ']' || c == '>' && !strings.HasSuffix(function[:i], "-"):
			depth = max(depth-1, 0)
		case depth > 0:
		case c == ' ' || c == '*' || c == '&':
			name = name[:0] // That was the return type.
		default:
			name = append(name, c)
		}
	}
	return string(name)
}

func isOperator(text string) bool {
	rest, ok := strings.CutPrefix(text, "operator")
	return ok && rest != "" && strings.ContainsRune(` ()[]<>=!+-*/%&|^~,"`, rune(rest[0]))
}
