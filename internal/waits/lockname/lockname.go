// Package lockname names a lock as the program's source would: `ledger`, `accounts[2].lock` or `this->impl->mutex`.
//
// It searches the variables that contain the lock's address or lead to it. A library's own members, such as
// the pointer in a std::shared_ptr, are followed but not written, since the program would not write them.
package lockname

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/value"
)

// These bound one search, since memory can hold any graph.
const (
	maxPointers = 3
	maxVisits   = 2000
	maxNesting  = 24
)

// path is a value, and the expression that leads to it.
type path struct {
	value.Value
	text string
	// dot is what comes before a member: "->" just after a pointer.
	dot string
}

// InFrames names the lock at an address by one of some frames' variables, or returns nothing.
// The nearest is preferred: that with the fewest pointers on the way, and then the innermost.
func InFrames(address uint64, frames []*value.Frame, isOwn func(frame *value.Frame, inlined int) bool) string {
	var roots []path
	for _, frame := range frames {
		for inlined, variables := range frame.Scope.Frames {
			for i := range variables {
				if declared := &variables[i]; isOwn(frame, inlined) && declared.Name != "" && !strings.HasPrefix(declared.Name, "__") {
					roots = append(roots, rootsIn(frame.Variable(declared), declared.Name)...)
				}
			}
		}
	}
	return search(address, roots)
}

// rootsIn returns a variable or, for the `this` that clang gives a lambda, what that has captured.
func rootsIn(variable value.Value, name string) (roots []path) {
	// A lambda's class has no name.
	if name != "this" || variable.Kind != debuginfo.Pointer || !strings.HasSuffix(variable.Element().Tag, "}") {
		return []path{{variable, name, "."}}
	}
	closure, ok := variable.Target()
	if !ok {
		return nil
	}
	for captured := range closure.Members() {
		roots = append(roots, path{captured.Value, captured.Name, "."})
	}
	return roots
}

// search goes one pointer further in each round.
func search(address uint64, paths []path) string {
	s := searcher{address: address}
	for range maxPointers + 1 {
		for _, p := range paths {
			if p.Type != nil && s.isIn(p.Value) {
				return s.descend(p)
			}
		}
		s.next = nil
		for _, p := range paths {
			s.follow(p, 0)
		}
		paths = s.next
	}
	return ""
}

type searcher struct {
	address uint64
	visits  int
	// next holds the targets of the pointers that this round has met.
	next []path
}

func (s *searcher) isIn(v value.Value) bool {
	start, ok := v.Address()
	return ok && s.address-start < v.Size
}

// descend goes down through the members and elements that hold the address, as far as the lock.
func (s *searcher) descend(p path) string {
	for range maxNesting {
		inner, ok := s.partAround(p)
		if !ok {
			break
		}
		p = inner
	}
	return p.text
}

func (s *searcher) partAround(p path) (path, bool) {
	switch {
	case isLock(p.Type):
	case p.Kind == debuginfo.Array && p.Element().Size > 0 && p.Element().Kind != debuginfo.Char:
		start, _ := p.Address()
		element := p.Element()
		index := (s.address - start) / element.Size
		return path{p.Part(index*element.Size, element), fmt.Sprintf("%s[%d]", p.object(), index), "."}, true
	case p.Kind == debuginfo.Struct:
		var last value.Child
		var lastStart uint64
		for member := range p.Members() {
			if s.isIn(member.Value) {
				return p.member(member), true
			}
			if start, ok := member.Address(); ok && lastStart <= start && start <= s.address {
				last, lastStart = member, start
			}
		}
		// clang only declares a class that a library constructs, such as std::condition_variable, and so gives it no size.
		if lastStart != 0 && last.Kind == debuginfo.Struct && last.Layout == nil {
			return p.member(last), true
		}
	}
	return p, false
}

// follow gathers the targets of the pointers in a value.
func (s *searcher) follow(p path, nesting int) {
	if s.visits++; s.visits > maxVisits || nesting > maxNesting || p.Type == nil || p.Absent != value.Present || isGuard(p.Type) {
		return
	}
	switch p.Kind {
	case debuginfo.Pointer, debuginfo.Reference:
		target, ok := p.Target()
		if !ok {
			return
		}
		// Rust writes a dot after any pointer.
		if p.Kind == debuginfo.Pointer && !strings.HasPrefix(p.Name, "&") && !strings.HasPrefix(p.Name, "*") {
			p.text, p.dot = p.object(), "->"
		}
		s.next = append(s.next, path{target, p.text, p.dot})
	case debuginfo.Struct:
		for member := range p.Members() {
			s.follow(p.member(member), nesting+1)
		}
	}
}

// object writes the value itself, and not the pointer to it.
func (p path) object() string {
	if p.dot == "->" {
		return "(*" + p.text + ")"
	}
	return p.text
}

func (p path) member(member value.Child) path {
	if member.Name == "" || member.Base || isLibrarys(p.Type) {
		return path{member.Value, p.text, p.dot}
	}
	return path{member.Value, p.text + p.dot + member.Name, "."}
}

func isLibrarys(t *debuginfo.Type) bool {
	return hasPrefix(t.Tag, "std::", "__gnu_cxx::", "core::", "alloc::", "boost::")
}

func isLock(t *debuginfo.Type) bool {
	return hasPrefix(t.Name, "pthread_", "sem_t", "mtx_t", "cnd_t") ||
		hasPrefix(strings.TrimPrefix(t.Tag, "struct "), "pthread_", "__pthread_", "_RTL_")
}

// isGuard recognizes the objects that hold a lock for a scope. They point at it, but are not what it is called.
func isGuard(t *debuginfo.Type) bool {
	class, _, _ := strings.Cut(t.Tag, "<")
	return isLibrarys(t) && (strings.HasSuffix(class, "_lock") || strings.HasSuffix(class, "_guard") || strings.HasSuffix(class, "Guard"))
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
