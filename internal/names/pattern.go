package names

import (
	"regexp"
	"slices"
	"strings"
)

// Pattern chooses functions by name. Its expressions are tried on short names, so that std::map finds
// that class's members, and not every function with a map among its types. Only an expression that
// spells a template argument or a parameter is tried on longer names too.
type Pattern struct {
	texts       []string
	short, long []*regexp.Regexp
}

// Compile returns a pattern that matches what any of some regular expressions does, or nil if there are none.
func Compile(expressions ...string) (*Pattern, error) {
	if len(expressions) == 0 {
		return nil, nil
	}
	p := &Pattern{texts: expressions}
	for _, text := range expressions {
		expression, err := regexp.Compile(text)
		if err != nil && strings.Contains(text, "operator") { // Such as a pasted operator[] or operator++.
			expression, err = regexp.Compile(regexp.QuoteMeta(text))
		}
		if err != nil {
			return nil, err
		}
		p.short = append(p.short, expression)
		if strings.Contains(text, "<") || strings.Contains(text, `\(`) || strings.Contains(text, "[(]") {
			p.long = append(p.long, expression)
		}
	}
	return p, nil
}

// Match reports whether the pattern chooses a function, given its full name and any other that it is shown by.
// A name that was pasted whole matches too, whatever it means as an expression.
func (p *Pattern) Match(function string, shown ...string) bool {
	matches := func(name string, expressions []*regexp.Regexp) bool {
		return slices.Contains(p.texts, name) || slices.ContainsFunc(expressions, func(e *regexp.Regexp) bool { return e.MatchString(name) })
	}
	return matches(Short(function), p.short) || matches(function, p.long) ||
		slices.ContainsFunc(shown, func(name string) bool { return matches(name, p.long) })
}

func (p *Pattern) String() string { return strings.Join(p.texts, "|") }
