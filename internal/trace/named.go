package trace

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/origin"
)

// markLibraries goes by names and source files alone: a shared library's calls are in a trace because they were asked for.
func (t *Trace) markLibraries() {
	origins, own := make([]origin.Origin, len(t.Functions)), origin.Own
	for i, f := range t.Functions {
		origins[i] = origin.Of(origin.Code{Function: f.Name, Linkage: f.Linkage, File: f.File})
		// The source of a program that `cargo install` built lies among that of its dependencies.
		if _, inCrate, _ := strings.Cut(f.Name, "::"); inCrate == "main" && origins[i] == origin.Dependency {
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
