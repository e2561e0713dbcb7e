package names

import "strings"

// Short returns a function's name as a person would say it: its scopes and its own name, without a return type,
// template arguments or parameters. A lambda is {lambda#1} in its function, and Rust's <T as Trait>::f is T::f.
func Short(function string) string {
	if isPlain(function) && !isInitializer(function) {
		return function
	}
	return read(function).String()
}

// isPlain holds for a name that is short already: C's, Go's, a module and an offset, or the "a or b" of a Caveat.
func isPlain(function string) bool {
	first := strings.IndexAny(function, "<([{`:")
	return first < 0 || strings.ContainsAny(function[:first], "./") && !strings.Contains(function[:first], "operator") || strings.Contains(function, " or ")
}

// read takes a name apart, and leaves out what says nothing. A name that cannot be read is one scope.
func read(function string) name {
	if short, ok := shortInitializer(function); ok {
		return name{scopes: []scope{{name: short}}}
	}
	var n name
	if !isPlain(function) {
		n = parse(function, 0)
	}
	var kept []scope
	for i, s := range n.scopes {
		last := i == len(n.scopes)-1
		switch {
		case s.name == "" || !last && (isInlineNamespace(s.name) || isBlock(s.name)) || last && i > 0 && isRustHash(s.name):
		case s.name == "operator()" && len(kept) > 0 && strings.HasPrefix(kept[len(kept)-1].name, "{lambda"):
			kept[len(kept)-1].arguments = s.arguments
		case !last && strings.HasPrefix(s.name, "$_") && isNumber(s.name[2:]) && isLambdaMember(n.scopes[i+1].name):
			kept = append(kept, scope{name: lambda(s.name[2:], 1)})
		case len(kept) == 1 && kept[0].name == "std" && strings.HasPrefix(s.name, "basic_"):
			kept = append(kept, aliased(s))
		default:
			kept = append(kept, s)
		}
	}
	if n.scopes = kept; len(kept) == 0 {
		return name{scopes: []scope{{name: function}}}
	}
	return n
}

// isBlock knows the scopes that MSVC gives to a function's blocks.
func isBlock(name string) bool { return strings.HasPrefix(name, "__l") && isNumber(name[3:]) }

func isRustHash(name string) bool {
	return len(name) == len("h0123456789abcdef") && name[0] == 'h' && strings.Trim(name[1:], "0123456789abcdef") == ""
}

// isLambdaMember tells clang's lambdas from its other unnamed types, which it numbers alike.
func isLambdaMember(name string) bool {
	return strings.HasPrefix(name, "operator") || name == "__invoke"
}

func aliased(s scope) scope {
	if alias := Type("std::" + s.name + "<" + s.arguments + ">"); !strings.Contains(alias, "<") {
		return scope{name: strings.TrimPrefix(alias, "std::")}
	}
	return s
}

func (n name) String() string { return n.spell(func(i int) string { return n.scopes[i].name }) }

func (n name) spell(scope func(int) string) string {
	parts := make([]string, len(n.scopes))
	for i := range parts {
		parts[i] = scope(i)
	}
	return n.prefix + strings.Join(parts, "::") + n.suffix
}

// Fit drops the outer scopes of a short name until it has at most width bytes, and failing that, its end.
func Fit(short string, width int) string {
	const mark = "..."
	if len(short) <= width {
		return short
	}
	for rest, found := short, true; found; {
		var inner string
		if _, inner, found = cutOutside(rest, "::"); found {
			short, rest = mark+"::"+inner, inner
		}
		if len(short) <= width {
			return short
		}
	}
	return strings.ToValidUTF8(short[:max(width-len(mark), 0)], "") + mark
}
