package expr

import (
	"iter"
	"slices"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/value"
)

// maxPlaces bounds the distinct places whose names are read.
const maxPlaces = 500

// scope is what one place sees.
type scope struct {
	debuginfo.Surroundings
	place *Place
	frame *value.Frame
	// variables has those of the innermost block first.
	variables []debuginfo.Variable
}

func (e *evaluator) scopeAt(place *Place) *scope {
	s := &scope{place: place, frame: e.stack.Frame(place.Index, debuginfo.Locals)}
	if m := s.frame.Module; m != nil {
		s.Surroundings = m.Image().Symbols().Surroundings(s.frame.Offset(), place.Depth)
	}
	if chain := s.frame.Scope.Frames; place.Depth < len(chain) && !s.frame.Entry {
		locals := slices.IndexFunc(chain[place.Depth], func(v debuginfo.Variable) bool { return !v.Argument })
		s.variables = slices.Concat(chain[place.Depth][max(locals, 0):], chain[place.Depth][:max(locals, 0)])
	}
	return s
}

// scopes yields the scopes of the program's own frames, or of the libraries'. A recursion's are the same each time.
func (e *evaluator) scopes(library bool) iter.Seq[*scope] {
	return func(yield func(*scope) bool) {
		seen := map[[2]uint64]bool{}
		for i := range e.places {
			place := &e.places[i]
			key := [2]uint64{e.stack.Frame(place.Index, debuginfo.Arguments).PC.Lookup(), uint64(place.Depth)}
			if place.Library != library || seen[key] {
				continue
			}
			if seen[key] = true; len(seen) > maxPlaces || !yield(e.scopeAt(place)) {
				return
			}
		}
	}
}

// sight is how well a place knows a name.
type sight int

const (
	unseen sight = iota
	seenAsType
	seenAsVariable
)

// choose returns the innermost scope that knows the most names. A library's comes only after the program's own, and
// its file is read only for a name that nothing else explains, since a library's files can be very large.
func (e *evaluator) choose(names []*node) *scope {
	names = slices.DeleteFunc(slices.Clone(names), func(n *node) bool {
		return n.file != "" || len(n.path) == 1 && (n.path[0] == "errno" || e.commonType(n.path[0]) != nil)
	})
	if len(names) == 0 {
		return e.innermost()
	}
	e.readFilesAhead(names)
	var best choice
	if best.improve(e, names, false, e.sees) {
		return best.scope
	}
	// A library's name must not hide one that the program declares in another of its files.
	unlessHiding := func(seen sight, n *node) sight {
		if seen != unseen && e.frame.Module != nil && !e.frame.Module.Main && e.programDefines(n) {
			return unseen
		}
		return seen
	}
	if best.improve(e, names, true, func(n *node) sight { return unlessHiding(e.seesLocal(n), n) }) {
		return best.scope
	}
	e.scope = best.scope
	if slices.ContainsFunc(names, func(n *node) bool { return e.seesLocal(n) == unseen && len(e.lookUp(n, anyRole)) != 1 }) {
		best.improve(e, names, true, func(n *node) sight { return unlessHiding(e.sees(n), n) })
	}
	return best.scope
}

// readFilesAhead lists the names in the first few of the program's files on all cores, unless its innermost function explains every name.
func (e *evaluator) readFilesAhead(names []*node) {
	const most = 4
	var files []debuginfo.Directory
	for e.scope = range e.scopes(false) {
		if len(files) == most || !slices.ContainsFunc(names, func(n *node) bool { return e.seesLocal(n) == unseen }) {
			break
		}
		if e.Names != nil {
			files = append(files, e.Names)
		}
	}
	parallel.For(len(files), func(i int) { files[i].Find(names[0].path) })
}

// choice is the best scope so far.
type choice struct {
	scope *scope
	sum   sight
	// complete is set if it knows every name.
	complete bool
}

// improve tries the program's own scopes or the others, and reports whether the choice is now complete.
func (c *choice) improve(e *evaluator, names []*node, library bool, sees func(*node) sight) bool {
	for e.scope = range e.scopes(library) {
		sum, least := unseen, seenAsVariable
		for _, n := range names {
			seen := sees(n)
			sum, least = sum+seen, min(least, seen)
		}
		if c.scope == nil || sum > c.sum {
			*c = choice{e.scope, sum, least != unseen}
		}
		if least == seenAsVariable {
			break
		}
	}
	return c.complete
}

// innermost returns the scope of frame 0, with the language of the program.
func (e *evaluator) innermost() *scope {
	first := e.scopeAt(&e.places[0])
	for own := range e.scopes(false) {
		first.Language = own.Language
		break
	}
	return first
}

func (e *evaluator) seesLocal(n *node) sight {
	if _, ok := e.local(n); ok {
		return seenAsVariable
	}
	return unseen
}

func (e *evaluator) sees(n *node) sight {
	if seen := e.seesLocal(n); seen != unseen {
		return seen
	}
	switch found := e.nearby(n, anyRole); {
	case len(found) == 0:
		return unseen
	case found[0].Role == debuginfo.Object:
		return seenAsVariable
	}
	return seenAsType
}

// local returns a variable of the place, a member of its object, or what its lambda has captured.
func (e *evaluator) local(n *node) (value.Value, bool) {
	if len(n.path) != 1 || n.outermost {
		return value.Value{}, false
	}
	name, objects := n.path[0], e.receivers(n)
	if name == "this" && len(objects) > 0 {
		return objects[len(objects)-1], true
	}
	if v, ok := e.declared(name); ok {
		return v, true
	}
	for i, object := range objects {
		if v, ok := e.field(n, e.target(object), name); ok {
			return v, true
		}
		// gcc puts two underscores before what a lambda captures.
		if v, ok := e.field(n, e.target(object), "__"+name); ok && i == 0 && e.inLambda() {
			return v, true
		}
	}
	return value.Value{}, false
}

func (e *evaluator) declared(name string) (value.Value, bool) {
	i := slices.IndexFunc(e.variables, func(v debuginfo.Variable) bool { return v.Name == name })
	if i < 0 {
		return value.Value{}, false
	}
	return e.frame.Variable(&e.variables[i]).SeenFrom(e.place.Position, &e.variables[i]), true
}

func (e *evaluator) inLambda() bool {
	_, ok := e.declared("__closure")
	return ok
}

// receivers returns the pointers to the objects whose members need no prefix: the function's own and, in a lambda, the one that it captured.
func (e *evaluator) receivers(n *node) (objects []value.Value) {
	own, ok := e.declared("__closure")
	if !ok {
		own, ok = e.declared("this")
	}
	if !ok || own.Kind != debuginfo.Pointer {
		return nil
	}
	for _, name := range []string{"this", "__this"} {
		if captured, ok := e.field(n, e.target(own), name); ok && captured.Kind == debuginfo.Pointer {
			return []value.Value{own, captured}
		}
	}
	return []value.Value{own}
}

// prefixes returns the scopes that a name may be in, the innermost first.
func (e *evaluator) prefixes(n *node) (all []debuginfo.Path) {
	if n.outermost {
		return []debuginfo.Path{nil}
	}
	for _, object := range e.receivers(n) {
		all = append(all, e.lineage(n, object.Element())...)
	}
	for i := len(e.Scopes); i >= 0; i-- {
		all = append(all, e.Scopes[:i])
	}
	if e.Used != nil {
		all = append(all, e.Used()...)
	}
	return all
}

// lineage returns the names of a class and of its bases.
func (e *evaluator) lineage(n *node, class *debuginfo.Type) (names []debuginfo.Path) {
	const most = 32
	for queue := []*debuginfo.Type{class}; len(queue) > 0 && len(names) < most && e.spend(n); queue = queue[1:] {
		names = append(names, debuginfo.SplitName(queue[0].Tag))
		for _, m := range membersOf(queue[0]) {
			if m.Base {
				queue = append(queue, m.Type)
			}
		}
	}
	return names
}
