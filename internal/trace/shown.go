package trace

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/backtrail/backtrail/internal/names"
)

func (t *Trace) shortenNames() {
	var all []string
	for _, site := range t.sites {
		if site != nil {
			all = append(all, site.Function.Name, site.Caller.Function)
		}
	}
	short := names.Unique(all)
	trimLongNames(short)
	t.show(func(function string) string { return short[function] })
	for _, f := range t.Functions {
		f.short = f.Shown
	}
}

// trimLongNames deals with the overloads and instances of a template that would need a long list of types to
// tell apart. Those types lose their scopes and, if that is not enough, give way to a number.
func trimLongNames(shown map[string]string) {
	// longestSuffix has room for a few parameters, such as (std::string const&, int).
	const longestSuffix = 32
	alike, taken := map[string][]string{}, map[string]bool{}
	for _, name := range shown {
		taken[name] = true
	}
	for _, function := range slices.Sorted(maps.Keys(shown)) {
		name := shown[function]
		if len(name) <= longestSuffix {
			continue
		}
		short := names.Short(function)
		if len(name) <= len(short)+longestSuffix {
			continue
		}
		if name = withoutInnerScopes(name); len(name) <= len(short)+longestSuffix && !taken[name] {
			shown[function], taken[name] = name, true
		} else {
			alike[short] = append(alike[short], function)
		}
	}
	for short, functions := range alike {
		for i, function := range functions {
			if shown[function] = short; len(functions) > 1 || taken[short] {
				shown[function] = fmt.Sprint(short, "#", i+1)
			}
		}
	}
}

// withoutInnerScopes drops the scopes from the types between a name's brackets.
func withoutInnerScopes(name string) string {
	var kept []byte
	depth := 0
	for i := 0; i < len(name); i++ {
		if depth > 0 && strings.HasPrefix(name[i:], "::") {
			if scope := bytes.TrimRightFunc(kept, isNameLetter); len(scope) < len(kept) {
				kept, i = scope, i+1
				continue
			}
		}
		switch kept = append(kept, name[i]); name[i] {
		case '<', '(':
			depth++
		case '>', ')':
			depth = max(depth-1, 0)
		}
	}
	return string(kept)
}

func isNameLetter(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// ShowFullNames makes every function's shown name its full one. It must come before any other use of the trace.
func (t *Trace) ShowFullNames() { t.show(func(function string) string { return function }) }

func (t *Trace) show(shown func(function string) string) {
	for _, site := range t.sites {
		if site != nil {
			site.Function.Shown, site.ShownCaller = shown(site.Function.Name), shown(site.Caller.Function)
		}
	}
}
