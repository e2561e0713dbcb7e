package symbol

import "github.com/ianlancetaylor/demangle"

// Demangle returns a linkage name as its language writes it.
func Demangle(name string) string { return demangle.Filter(name) }
