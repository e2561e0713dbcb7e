package names

import (
	"slices"
	"strings"
)

// Short returns a function's name as a person would say it: its scopes and its own name, without a return type,
// template arguments or parameters. A lambda is {lambda#1} in its function, and Rust's <T as Trait>::f is T::f.
func Short(function string) string {
	if isPlain(function) {
		return withInitializerDemangled(function)
	}
	return read(function).String()
}

// isPlain holds for a name that is short already: C's, Go's, or a module and an offset.
func isPlain(function string) bool {
	first := strings.IndexAny(function, "<([{`:")
	return first < 0 || strings.ContainsAny(function[:first], "./") && !strings.Contains(function[:first], "operator")
}

// read takes a name apart, and leaves out what says nothing. A name that cannot be read is one scope.
func read(function string) name {
	if isPlain(function) {
		return name{scopes: []scope{{name: withInitializerDemangled(function)}}}
	}
	n := parse(function, 0)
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

// Apart returns the short name of each function. Those that would look alike keep the template arguments,
// or the Rust trait, that they differ in. Overloads still look alike.
func Apart(functions []string) map[string]string {
	shown, _ := apart(functions)
	return shown
}

// Unique is Apart for where no line tells overloads apart. They keep their parameters, or failing that their full names.
func Unique(functions []string) map[string]string {
	shown, parsed := apart(functions)
	for _, longer := range []func(string) string{
		func(function string) string { return shown[function] + Type(parsed[function].parameters) },
		func(function string) string { return function },
	} {
		uses := map[string]int{}
		for _, short := range shown {
			uses[short]++
		}
		for function, short := range shown {
			if uses[short] > 1 {
				shown[function] = longer(function)
			}
		}
	}
	return shown
}

func apart(functions []string) (shown map[string]string, parsed map[string]name) {
	shown, parsed = make(map[string]string, len(functions)), make(map[string]name, len(functions))
	alike := map[string][]string{}
	for _, function := range functions {
		if _, seen := parsed[function]; !seen {
			n := read(function)
			parsed[function], shown[function] = n, n.String()
			alike[shown[function]] = append(alike[shown[function]], function)
		}
	}
	for _, group := range alike {
		if len(group) == 1 {
			continue
		}
		members := make([]name, len(group))
		for i, function := range group {
			members[i] = parsed[function]
		}
		differences := differencesIn(members)
		for i, function := range group {
			shown[function] = members[i].spellWith(differences)
		}
	}
	return shown, parsed
}

// difference is what varies in one scope, among names that look alike.
type difference struct {
	trait bool
	// arguments holds the places of those that vary.
	arguments map[int]bool
}

func differencesIn(group []name) map[int]difference {
	differences := map[int]difference{}
	for i, first := range group[0].scopes {
		d, firsts := difference{arguments: map[int]bool{}}, first.argumentList()
		for _, other := range group[1:] {
			if i >= len(other.scopes) || other.scopes[i] == first {
				continue
			}
			d.trait = d.trait || other.scopes[i].trait != first.trait
			theirs := other.scopes[i].argumentList()
			for j := range max(len(firsts), len(theirs)) {
				if j >= min(len(firsts), len(theirs)) || firsts[j] != theirs[j] {
					d.arguments[j] = true
				}
			}
		}
		differences[i] = d
	}
	return differences
}

func (s scope) argumentList() (list []string) {
	for rest, more := Type(s.arguments+">"), s.arguments != ""; more; {
		var argument string
		if argument, rest, more = cutOutside(rest, ","); !more {
			argument = strings.TrimSuffix(argument, ">")
		}
		list = append(list, strings.TrimSpace(argument))
	}
	return list
}

func (n name) spellWith(differences map[int]difference) string {
	// A list that is longer than this shows only the arguments that differ.
	const longList = 32
	var opening string
	text := n.spell(func(i int) string {
		s, d := n.scopes[i], differences[i]
		if list := s.argumentList(); len(d.arguments) > 0 && len(list) > 0 {
			if len(strings.Join(list, ", ")) > longList {
				for j := range list {
					if !d.arguments[j] {
						list[j] = "..."
					}
				}
				list = slices.CompactFunc(list, func(a, b string) bool { return a == "..." && b == "..." })
			}
			if strings.HasSuffix(s.name, "<") {
				s.name += " "
			}
			s.name += "<" + strings.Join(list, ", ") + ">"
		}
		if d.trait && s.trait != "" {
			opening, s.name = opening+"<", s.name+" as "+s.trait+">"
		}
		return s.name
	})
	return opening + text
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
