package names

import (
	"fmt"
	"strings"
)

// Caveat is what must be said beside a function's name where the name alone would mislead. At most one field is set.
type Caveat struct {
	// SameCode has the other functions that share its code. Any of them may be the one that ran.
	SameCode []string
	// FoldedInto is the function that its code is described as: the line and the variables are that one's.
	FoldedInto string
	// PastSymbol is the distance from the function's start, if the address may be in an unlisted one that follows it.
	PastSymbol uint64
}

// Qualify adds the caveat, which may be nil, to a name. Unless full is set, other functions are shortened, or counted.
func (c *Caveat) Qualify(name string, full bool) string {
	switch {
	case c == nil:
	case c.PastSymbol != 0:
		return fmt.Sprintf("%s+%#x or a static after it", name, c.PastSymbol)
	case c.FoldedInto != "" && full:
		return name + " folded into " + c.FoldedInto
	case c.FoldedInto != "":
		return name + " folded into " + beside(name, c.FoldedInto)
	case len(c.SameCode) > 0 && full:
		return name + " or " + strings.Join(c.SameCode, " or ")
	case len(c.SameCode) == 1:
		return name + " or " + beside(name, c.SameCode[0])
	case len(c.SameCode) > 1:
		return fmt.Sprintf("%s or %d others", name, len(c.SameCode))
	}
	return name
}

// beside shortens the name of a function that is shown with another.
func beside(name, other string) string {
	if short := Short(other); short != Short(name) {
		return short
	}
	return "an overload"
}
