package names

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// isInitializer knows the functions that construct and destroy a file's globals.
func isInitializer(function string) bool { return strings.HasPrefix(function, "_GLOBAL__sub_") }

// shortInitializer shortens the name of one that GCC has named after the file's first symbol, which
// demanglers then leave mangled. The brackets keep it from passing for that symbol.
func shortInitializer(function string) (string, bool) {
	const longestMangled, lengthBits = 4096, 14
	if !isInitializer(function) || len(function) > longestMangled {
		return "", false
	}
	prefix, mangled, _ := strings.Cut(WithoutParameters(function), "__Z")
	symbol, err := demangle.ToString("_Z"+mangled, demangle.NoParams, demangle.NoClones, demangle.MaxLength(lengthBits))
	if err != nil || isInitializer(symbol) {
		return "", false
	}
	return prefix + "_<" + Short(symbol) + ">", true
}
