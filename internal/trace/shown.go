package trace

import "github.com/backtrail/backtrail/internal/names"

func (t *Trace) shortenNames() {
	var all []string
	for _, site := range t.sites {
		if site != nil {
			all = append(all, site.Function.Name, site.Caller.Function)
		}
	}
	short := names.Unique(all)
	t.show(func(function string) string { return short[function] })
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

// matches reports whether a test holds for any form of the function's name.
func (f *Function) matches(test func(string) bool) bool {
	return test(f.Name) || test(f.Shown) || test(names.Short(f.Name))
}
