package expr

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/value"
)

// maxCandidates bounds the things of one name that are compared.
const maxCandidates = 1000

// found is something that a module declares.
type found struct {
	debuginfo.Declared
	module *module.Module
}

// wanted picks among the things of one name.
type wanted func(*debuginfo.Declared) bool

func anyRole(*debuginfo.Declared) bool    { return true }
func isObject(d *debuginfo.Declared) bool { return d.Role == debuginfo.Object }
func isType(d *debuginfo.Declared) bool   { return d.Role != debuginfo.Object }
func isTag(d *debuginfo.Declared) bool    { return d.Role == debuginfo.Tag }

// isDefined leaves out what is only declared.
func isDefined(d *debuginfo.Declared) bool {
	return len(d.Location) > 0 || d.Role != debuginfo.Object && !d.Incomplete
}

// rank is lowest for the candidate that hides the others.
func rank(d *debuginfo.Declared) int {
	switch rank := 3 * int(d.Role); {
	case !isDefined(d):
		return rank + 2
	case !d.External:
		return rank + 1
	default:
		return rank
	}
}

// best returns the candidates that no other hides.
func best(candidates iter.Seq[debuginfo.Declared], m *module.Module, want wanted) (kept []found) {
	for d := range candidates {
		switch {
		case !want(&d):
		case len(kept) == 0 || rank(&d) < rank(&kept[0].Declared):
			kept = []found{{d, m}}
		case rank(&d) == rank(&kept[0].Declared):
			kept = append(kept, found{d, m})
		}
		if len(kept) == maxCandidates {
			break
		}
	}
	return kept
}

func (e *evaluator) search(directory debuginfo.Directory, m *module.Module, n *node, want wanted) []found {
	if directory == nil {
		return nil
	}
	inFile := func(d *debuginfo.Declared) bool {
		return want(d) && (n.file == "" || strings.HasSuffix("/"+strings.ReplaceAll(d.File, `\`, "/"), "/"+n.file))
	}
	for _, prefix := range e.prefixes(n) {
		if kept := best(directory.Find(slices.Concat(prefix, e.pathOf(n))), m, inFile); len(kept) > 0 {
			return kept
		}
	}
	return nil
}

// pathOf leaves out the keyword that Rust starts a path with. The scopes around the place are tried anyway.
func (e *evaluator) pathOf(n *node) debuginfo.Path {
	if e.Language == debuginfo.Rust && len(n.path) > 1 && (n.path[0] == "crate" || n.path[0] == "self" || n.path[0] == "super") {
		return n.path[1:]
	}
	return n.path
}

// nearby looks a name up in the place's own file.
func (e *evaluator) nearby(n *node, want wanted) []found {
	return e.search(e.Names, e.frame.Module, n, want)
}

// inModule looks a name up in all the files of a module.
func (e *evaluator) inModule(m *module.Module, n *node, want wanted) []found {
	directory := m.Image().Symbols().Directory()
	kept := e.search(directory, m, n, want)
	if len(kept) > 0 || directory == nil || e.Language != debuginfo.Rust || n.outermost {
		return kept
	}
	// Rust does not record what `use` has brought in. Its own library's names would only be in the way.
	notBuiltIn := func(d *debuginfo.Declared) bool {
		return want(d) && (len(n.path) > 1 || isType(d) || !isReserved(d.Name))
	}
	return best(directory.Ending(e.pathOf(n)), m, notBuiltIn)
}

// isReserved reports whether a name belongs to a language's own library.
func isReserved(name string) bool {
	first, _, _ := strings.Cut(name, "::")
	return first == "std" || first == "core" || first == "alloc" || strings.HasPrefix(first, "_")
}

func (e *evaluator) programDefines(n *node) bool {
	return slices.ContainsFunc(e.snap.Modules, func(m *module.Module) bool {
		if !m.Main || m.Image().Symbols().Directory() == nil {
			return false
		}
		kept := best(m.Image().Symbols().Directory().Find(n.path), m, isObject)
		return len(kept) > 0 && isDefined(&kept[0].Declared)
	})
}

// modules returns them in the order that they are searched: the program's own, those that export
// one of some symbols, those with a frame, and the rest. The C library's many short private names come last.
func (e *evaluator) modules(symbols ...string) (order []*module.Module) {
	add := func(m *module.Module) {
		if m != nil && !slices.Contains(order, m) {
			order = append(order, m)
		}
	}
	if !e.place.Library {
		add(e.frame.Module)
	}
	for _, m := range e.snap.Modules {
		if m.Main {
			add(m)
		}
	}
	for _, name := range symbols {
		for _, m := range e.exporters.Get(name, e.findExporters) {
			add(m)
		}
	}
	first := len(order)
	add(e.frame.Module)
	for _, place := range e.places[:min(len(e.places), maxPlaces)] {
		add(e.stack.Frame(place.Index, debuginfo.Arguments).Module)
	}
	for _, m := range e.snap.Modules {
		add(m)
	}
	isSystem := func(m *module.Module) bool { return module.IsCLibrary(m.Path) || module.IsLoader(m.Path) }
	system := slices.DeleteFunc(slices.Clone(order[first:]), func(m *module.Module) bool { return !isSystem(m) })
	return slices.Concat(order[:first], slices.DeleteFunc(order[first:], isSystem), system)
}

func (e *evaluator) findExporters(symbol string) []*module.Module {
	exporters := make([]*module.Module, len(e.snap.Modules))
	parallel.For(len(exporters), func(i int) {
		if m := e.snap.Modules[i]; !m.Main && m.Image().Defines(symbol) {
			exporters[i] = m
		}
	})
	return slices.DeleteFunc(exporters, func(m *module.Module) bool { return m == nil })
}

// lookUp returns what a name stands for outside the place's function, or else its symbol. It prefers a definition.
func (e *evaluator) lookUp(n *node, want wanted) (kept []found) {
	if kept = e.nearby(n, want); len(kept) > 0 && (isDefined(&kept[0].Declared) || isObject(&kept[0].Declared)) {
		return kept
	}
	for _, m := range e.modules(mangle(n.path)[0]) {
		here := e.inModule(m, n, want)
		if len(here) == 0 && len(kept) == 0 && n.file == "" {
			here = e.symbolNamed(m, n, want)
		}
		if len(here) > 0 && here[0].Type != unknownType && (isDefined(&here[0].Declared) || isObject(&here[0].Declared)) {
			return here
		}
		// The program may hold a bare copy of a library's variable, which that library describes.
		if len(kept) == 0 {
			kept = here
		}
	}
	return kept
}

// namesType reports whether a plain name is that of a type.
func (e *evaluator) namesType(n *node) bool {
	if _, ok := e.local(n); ok || n.path.String() == "errno" {
		return false
	}
	if near := e.nearby(n, anyRole); len(near) == 0 && len(n.path) == 1 && e.commonType(n.path[0]) != nil {
		return true
	}
	kept := e.lookUp(n, anyRole)
	return len(kept) > 0 && isType(&kept[0].Declared)
}

func (e *evaluator) variable(n *node) value.Value {
	if v, ok := e.local(n); ok {
		e.result.Place = e.place
		return v
	}
	if n.path.String() == "errno" {
		address, err := e.stack.Storage.Errno(e.stack.Thread())
		if err != nil {
			return e.fail(n, "%v", err)
		}
		return e.frame.InMemory(address, e.intType())
	}
	kept := e.lookUp(n, anyRole)
	if len(kept) > 0 && isType(&kept[0].Declared) {
		return e.fail(n, "%s is a type, not a value", e.quote(n))
	}
	if len(kept) > 0 {
		return e.only(n, kept)
	}
	if e.Statics != nil && len(n.path) == 1 {
		// These are the compiler's own, such as __func__, and those of blocks that are closed.
		if kept = best(e.Statics(n.path[0]), e.frame.Module, isObject); len(kept) > 0 {
			return e.only(n, kept)
		}
	}
	if v, ok := e.inFunction(n); ok {
		return v
	}
	if kept = e.rustStorage(n.path); len(kept) > 0 {
		return e.only(n, kept)
	}
	return e.unknown(n)
}

// rustStorage finds what thread_local! has declared, inside the constant that it gives the name to.
func (e *evaluator) rustStorage(path debuginfo.Path) []found {
	if e.Language != debuginfo.Rust || e.frame.Module == nil {
		return nil
	}
	m := e.frame.Module
	for _, inner := range []string{"__RUST_STD_INTERNAL_VAL", "VAL", "__KEY"} {
		if kept := best(m.Image().Symbols().Directory().Ending(slices.Concat(path, []string{inner})), m, isObject); len(kept) > 0 {
			return kept
		}
	}
	return nil
}

// only returns the value of a variable. If several files or templates have one of that name, they must agree.
func (e *evaluator) only(n *node, candidates []found) value.Value {
	if kept := slices.DeleteFunc(slices.Clone(candidates), wasDiscarded); len(kept) > 0 {
		candidates = kept
	}
	first := e.valueOf(candidates[0])
	if m := candidates[0].module; !m.Main {
		e.result.Library = m
	}
	for _, other := range candidates[1:] {
		if e.valueOf(other).Text() == first.Text() {
			continue
		}
		choices := []string{candidates[0].Name, other.Name}
		if choices[0] == choices[1] && other.File != "" {
			choices = []string{"'" + names.Base(candidates[0].File) + "'::" + other.Name, "'" + names.Base(other.File) + "'::" + other.Name}
		}
		if choices[0] == choices[1] {
			return e.fail(n, "several files have their own %s; choose a frame in one of them", e.quote(n))
		}
		return e.fail(n, "there are several of %s; write %s", e.quote(n), alternatives(choices))
	}
	return first
}

// inFunction reads function::variable: from the innermost call of it in progress or, for a static one, from anywhere.
func (e *evaluator) inFunction(n *node) (value.Value, bool) {
	if len(n.path) < 2 {
		return value.Value{}, false
	}
	function, name, outer := n.path[:len(n.path)-1], n.path[len(n.path)-1], e.scope
	defer func() { e.scope = outer }()
	for _, library := range []bool{false, true} {
		for e.scope = range e.scopes(library) {
			if v, ok := e.declared(name); ok && function.Abbreviates(e.functionName()) {
				e.result.Place = e.place
				return v, true
			}
		}
	}
	e.scope = outer
	for _, m := range e.modules() {
		if s, ok := functionNamed(m, function); ok {
			statics := m.Image().Symbols().Surroundings(s.Address, len(m.Image().Symbols().LookupLinkage(s.Address, nil))-1).Statics
			if statics == nil {
				continue
			}
			if kept := best(statics(name), m, isObject); len(kept) > 0 {
				return e.only(n, kept), true
			}
		}
	}
	return value.Value{}, false
}

// functionName is that of the place, which has a module.
func (e *evaluator) functionName() debuginfo.Path {
	chain := e.frame.Module.Image().Symbols().Lookup(e.frame.Offset(), nil)
	if e.place.Depth >= len(chain) {
		return nil
	}
	return debuginfo.SplitName(cmp.Or(names.Bare(chain[e.place.Depth].Function), "?"))
}
