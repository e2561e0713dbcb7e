package names

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// withInitializerDemangled shortens the name of the function that constructs or destroys a file's globals. GCC makes that
// from the file's first symbol, which demanglers then leave mangled. The brackets keep it from passing for that symbol.
func withInitializerDemangled(function string) string {
	const initializer, longestMangled, lengthBits = "_GLOBAL__sub_", 4096, 14
	if !strings.HasPrefix(function, initializer) || len(function) > longestMangled {
		return function
	}
	prefix, mangled, _ := strings.Cut(function, "__Z")
	symbol, err := demangle.ToString("_Z"+mangled, demangle.NoParams, demangle.NoClones, demangle.MaxLength(lengthBits))
	if err != nil || strings.HasPrefix(symbol, initializer) {
		return function
	}
	return prefix + "_<" + Short(symbol) + ">"
}
