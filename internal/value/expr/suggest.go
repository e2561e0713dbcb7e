package expr

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/value"
)

const maxSuggestions = 3

// unknown fails for a name that was not found, and suggests others.
func (e *evaluator) unknown(n *node) value.Value {
	chosen := e.scope
	defer func() { e.scope = chosen }()
	var locals []string
	for _, library := range []bool{false, true} {
		for e.scope = range e.scopes(library) {
			if _, ok := e.local(n); ok {
				return e.fail(n, "frame %d has no %s, but frame %d has", chosen.place.Number, e.quote(n), e.place.Number)
			}
			if !library || e.place == chosen.place {
				locals = append(locals, e.localNames(n)...)
			}
		}
	}
	e.scope = chosen
	if len(n.path) > 1 {
		locals = nil
	}
	near := e.nearNames(n, locals)
	if m := e.frame.Module; len(near) == 0 && m != nil && e.Names == nil && m.Image().Symbols().Kind != symbol.DWARF {
		return e.fail(n, "nothing is named %s, and %s has no debug info", e.quote(n), m.Path)
	}
	return e.fail(n, "nothing is named %s%s", e.quote(n), didYouMean(near))
}

func (e *evaluator) localNames(n *node) (names []string) {
	for _, v := range e.variables {
		names = append(names, v.Name)
	}
	for _, object := range e.receivers(n) {
		names = append(names, e.fieldNames(n, object.Element())...)
	}
	return names
}

// nearNames returns what the program calls the same in another scope, and then what it spells alike.
func (e *evaluator) nearNames(n *node, locals []string) []string {
	var own []debuginfo.Directory
	for _, m := range e.modules() {
		if (m.Main || m == e.frame.Module && !e.place.Library) && m.Image().Symbols().Directory() != nil {
			own = append(own, m.Image().Symbols().Directory())
		}
	}
	asked := n.path.Word()
	near := slices.Concat(qualified(n, own, asked), nearest(asked, slices.Values(locals)))
	for _, directory := range own {
		if len(near) == 0 {
			near = qualified(n, own, nearest(asked, directory.Words())...)
		}
	}
	return near[:min(len(near), maxSuggestions)]
}

// qualified returns the first few names that end in one of some words.
func qualified(n *node, directories []debuginfo.Directory, words ...string) (names []string) {
	for _, directory := range directories {
		for _, word := range words {
			for d := range directory.Ending(debuginfo.Path{word}) {
				if name := debuginfo.SplitName(d.Name).String(); !slices.Contains(names, name) && (!isReserved(name) || isReserved(n.path.String())) {
					names = append(names, name)
				}
				if len(names) == maxSuggestions {
					return names
				}
			}
		}
	}
	return names
}

// nearest returns the candidates that are spelled most like a word, but not the same.
func nearest(word string, candidates iter.Seq[string]) []string {
	distances, allowed := map[string]int{}, min((len(word)+2)/3, 3)
	for candidate := range candidates {
		if gap := len(candidate) - len(word); candidate == word || gap > allowed || -gap > allowed {
			continue
		}
		if d := distance(strings.ToLower(word), strings.ToLower(candidate)); d <= allowed && d < len(word) {
			distances[candidate] = d
		}
	}
	near := slices.SortedFunc(maps.Keys(distances), func(a, b string) int { return cmp.Or(distances[a]-distances[b], strings.Compare(a, b)) })
	near = slices.DeleteFunc(slices.Clone(near), func(name string) bool { return distances[name] > distances[near[0]] })
	return near[:min(len(near), maxSuggestions)]
}

// distance counts the letters that must be added, dropped, changed or swapped to make one word another.
func distance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, previous, row = previous, row, older
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(previous[j], previous[j+1], row[j]) + 1
			if a[i] == b[j] {
				row[j+1] = previous[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}

func didYouMean(near []string) string {
	if len(near) == 0 {
		return ""
	}
	return "; did you mean " + alternatives(near) + "?"
}

func alternatives(names []string) string { return "`" + strings.Join(names, "` or `") + "`" }
