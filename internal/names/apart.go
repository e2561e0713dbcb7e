package names

import (
	"slices"
	"strings"
)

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
