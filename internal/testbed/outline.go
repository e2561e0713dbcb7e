package testbed

import "strings"

// Outline writes calls, given in order of entry, as "f(g h)".
func Outline[Call any](calls []Call, describe func(Call) (depth int, label string)) string {
	var text strings.Builder
	open := 0
	for i, c := range calls {
		depth, label := describe(c)
		if depth > open {
			text.WriteString("(")
		} else if i > 0 {
			text.WriteString(strings.Repeat(")", open-depth) + " ")
		}
		text.WriteString(label)
		open = depth
	}
	return text.String() + strings.Repeat(")", open)
}
