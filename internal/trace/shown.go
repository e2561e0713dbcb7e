package trace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/origin"
)

func (t *Trace) shortenNames() {
	var all []string
	for _, site := range t.sites {
		if site != nil {
			all = append(all, site.Function.Name, site.Caller.Function)
		}
	}
	short := names.Unique(all)
	numberLongNames(short)
	t.show(func(function string) string { return short[function] })
	for _, f := range t.Functions {
		f.short = f.Shown
	}
}

// numberLongNames numbers the overloads and instances of a template that would need a long list of types to tell apart.
func numberLongNames(shown map[string]string) {
	// longestSuffix has room for a few parameters, such as (std::string const&, int).
	const longestSuffix = 32
	alike, taken := map[string][]string{}, map[string]bool{}
	for function, name := range shown {
		if taken[name] = true; len(name) <= longestSuffix {
			continue
		}
		if short := names.Short(function); len(name) > len(short)+longestSuffix {
			alike[short] = append(alike[short], function)
		}
	}
	for short, functions := range alike {
		slices.Sort(functions)
		for i, function := range functions {
			if shown[function] = short; len(functions) > 1 || taken[short] {
				shown[function] = fmt.Sprint(short, "#", i+1)
			}
		}
	}
}

// ShowFullNames makes every function's shown name its full one. It must come before any other use of the trace.
func (t *Trace) ShowFullNames() { t.show(func(function string) string { return function }) }

func (t *Trace) show(shown func(function string) string) {
	for _, site := range t.sites {
		if site != nil {
			site.Function.Shown, site.ShownCaller = shown(site.Function.Name), shown(site.Caller.Function)
		}
	}
}

// markLibraries goes by names and source files alone: a shared library's calls are in a trace because they were asked for.
func (t *Trace) markLibraries() {
	origins, own := make([]origin.Origin, len(t.Functions)), origin.Own
	for i, f := range t.Functions {
		origins[i] = origin.Of(origin.Code{Function: f.Name, Linkage: f.Linkage, File: f.File})
		// A program that a package manager built, as `cargo install` does, lies among its dependencies.
		if origins[i] == origin.Dependency && f.goesBy("main") && strings.Count(f.Name, "::") <= 1 {
			own = origin.Dependency
		}
	}
	for i, f := range t.Functions {
		f.Library = f.Library || origins[i] > own
		t.library = append(t.library, f.Library)
	}
}

// goesBy reports whether a name is the function's, with or without its outer scopes.
func (f *Function) goesBy(name string) bool {
	return f.Name == name || strings.HasSuffix("::"+f.short, "::"+name) || strings.HasSuffix("::"+names.Short(f.Name), "::"+name)
}

// Named returns the functions that go by a name or, if none does, those that match it as a pattern.
func (t *Trace) Named(name string) []*Function {
	tests := []func(*Function) bool{
		func(f *Function) bool { return f.Name == name || f.short == name || names.Short(f.Name) == name },
		func(f *Function) bool { return f.goesBy(name) },
	}
	if pattern, err := names.Compile(name); err == nil {
		tests = append(tests, func(f *Function) bool { return t.matching(pattern)[f.Index] })
	}
	for _, test := range tests {
		if found := slices.DeleteFunc(slices.Clone(t.Functions), func(f *Function) bool { return !test(f) }); len(found) > 0 {
			return found
		}
	}
	return nil
}

// Matches reports whether any function matches a pattern.
func (t *Trace) Matches(pattern *names.Pattern) bool {
	return slices.Contains(t.matching(pattern), true)
}

// matching says of each function whether it matches a pattern. None matches nil.
func (t *Trace) matching(pattern *names.Pattern) []bool {
	if known, ok := t.matches.Load(pattern); ok {
		return known.([]bool)
	}
	matches := make([]bool, len(t.Functions))
	for i, f := range t.Functions {
		matches[i] = pattern != nil && pattern.Match(f.Name, f.short)
	}
	t.matches.Store(pattern, matches)
	return matches
}
