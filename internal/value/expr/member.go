package expr

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/value"
)

// maxWrappers bounds the pointers, cells and cases that are seen through to reach a member or an element.
const maxWrappers = 16

// maxListed is the most members that a message lists.
const maxListed = 8

func isClass(t *debuginfo.Type) bool { return t.Kind == debuginfo.Struct || t.Kind == debuginfo.Union }

func membersOf(t *debuginfo.Type) []debuginfo.Member {
	if t = t.Complete(); !isClass(t) || t.Layout == nil {
		return nil
	}
	return t.Layout().Members
}

// held returns the one value in a smart pointer, an iterator, a cell or a case of an enum.
func (e *evaluator) held(v value.Value) (value.Value, bool) {
	if !isClass(v.Type) {
		return v, false
	}
	if element, ok := v.Iterated(); ok {
		return element, true
	}
	opened := v.Open()
	single := opened.Shape == value.Pointer || opened.Shape == value.Reference || opened.Shape == value.Variant
	for child := range opened.Children() {
		if !single {
			break
		}
		// Some(x) holds x, and not a tuple of one.
		if members := membersOf(child.Type); opened.Shape == value.Variant && len(members) == 1 && members[0].Name == "__0" {
			return child.Member(members[0]), true
		}
		return child.Value, true
	}
	return v, false
}

// layers returns a value, and then what it points at or holds, as far as that goes.
func (e *evaluator) layers(v value.Value) []value.Value {
	all := []value.Value{v}
	for ok := true; ok && len(all) < maxWrappers; {
		if v.Kind == debuginfo.Pointer || v.Kind == debuginfo.Reference {
			v = e.target(v)
		} else if v, ok = e.held(v); !ok {
			break
		}
		all = append(all, v)
	}
	return all
}

// member treats . and -> alike, as gdb does. They differ only where a wrapper and what it holds both have the name.
func (e *evaluator) member(n *node) value.Value {
	object, name := n.operands[0], n.operands[1]
	layers := slices.DeleteFunc(e.layers(e.operand(object)), func(v value.Value) bool { return !isClass(v.Type) })
	if e.err != nil || len(layers) == 0 {
		return e.notA(object, e.operand(object), "a struct or a pointer to one")
	}
	innermost := layers[len(layers)-1]
	if n.token.text == "->" || e.Language == debuginfo.Rust && !isDigit(name.path[0][0]) {
		slices.Reverse(layers)
	}
	for _, v := range layers {
		if found, ok := e.memberOf(name, v); ok {
			return found
		}
	}
	if found, ok := e.staticMember(name, innermost.Type); ok {
		return found
	}
	if opened := innermost.Open(); opened.Shape == value.Leaf && opened.Index == nil && innermost.Absent == value.Present {
		return e.fail(object, "%s is %s", e.quote(object), opened.Summary)
	}
	all := e.fieldNames(name, innermost.Type)
	hint := didYouMean(nearest(name.path.Word(), slices.Values(all)))
	if hint == "" && len(all) > 0 && len(all) <= maxListed {
		hint = "; it has " + strings.Join(all, ", ")
	}
	return e.fail(name, "%s has no member %s%s", brief(innermost.Type), e.quote(name), hint)
}

func (e *evaluator) memberOf(name *node, v value.Value) (value.Value, bool) {
	word := name.path[len(name.path)-1]
	if len(name.path) > 1 {
		base, ok := e.base(name, v, name.path[:len(name.path)-1])
		if !ok {
			return v, false
		}
		v = base
	}
	if isDigit(word[0]) {
		word = "__" + word
	}
	if found, ok := e.field(name, v, word); ok {
		return found, true
	}
	if whole := v.Dynamic(); whole.Type != v.Type {
		return e.field(name, whole, word)
	}
	// The fields of a Rust enum are those of the case that it holds.
	if opened := v.Open(); opened.Shape == value.Variant {
		for fields := range opened.Children() {
			return e.field(name, fields.Value, word)
		}
	}
	return v, false
}

// field finds a member of a class, of its anonymous parts or of its bases.
func (e *evaluator) field(n *node, v value.Value, name string) (value.Value, bool) {
	return e.fieldBelow(n, v, name, 0)
}

func (e *evaluator) fieldBelow(n *node, v value.Value, name string, depth int) (found value.Value, ok bool) {
	if !isClass(v.Type) || depth > maxDepth {
		return v, false
	}
	members := membersOf(e.complete(v.Type))
	if i := slices.IndexFunc(members, func(m debuginfo.Member) bool { return m.Name == name && !m.Base }); i >= 0 {
		m := members[i]
		if m.Bits > 0 && m.Bits < 32 {
			m.Type = new(*m.Type)
			e.narrow[m.Type] = true
		}
		return v.Member(m), true
	}
	for _, m := range members {
		if m.Name != "" && !m.Base || !e.spend(n) {
			continue
		}
		inner, has := e.fieldBelow(n, v.Member(m), name, depth+1)
		if has && ok && !sameObject(inner, found) {
			return e.fail(n, "several bases of %s have a %s; name one, as in this->%s::%s", brief(v.Type), e.quote(n), brief(m.Type), name), true
		} else if has {
			found, ok = inner, true
		}
	}
	return found, ok
}

func sameObject(a, b value.Value) bool {
	first, _ := a.Address()
	second, _ := b.Address()
	return first == second
}

// base returns the part of an object that is of a class with some name.
func (e *evaluator) base(n *node, v value.Value, name debuginfo.Path) (value.Value, bool) {
	for queue := []value.Value{v}; len(queue) > 0 && e.spend(n); queue = queue[1:] {
		if name.Abbreviates(debuginfo.SplitName(queue[0].Tag)) {
			return queue[0], true
		}
		for _, m := range membersOf(e.complete(queue[0].Type)) {
			if m.Base && e.spend(n) {
				queue = append(queue, queue[0].Member(m))
			}
		}
	}
	return v, false
}

func (e *evaluator) staticMember(name *node, class *debuginfo.Type) (value.Value, bool) {
	if e.Language != debuginfo.Cxx {
		return value.Value{}, false
	}
	for _, scope := range e.lineage(name, class) {
		qualified := &node{span: name.span, kind: nameNode, path: slices.Concat(scope, name.path), outermost: true}
		// A file that has the class declares all its members.
		kept := e.nearby(qualified, isObject)
		if len(kept) == 0 && e.frame.Module != nil {
			kept = e.inModule(e.frame.Module, qualified, isObject)
		}
		if len(kept) > 0 {
			return e.only(name, kept), true
		}
	}
	return value.Value{}, false
}

func (e *evaluator) fieldNames(n *node, class *debuginfo.Type) (names []string) {
	for queue := []*debuginfo.Type{class}; len(queue) > 0; queue = queue[1:] {
		for _, m := range membersOf(queue[0]) {
			if !e.spend(n) {
				return names
			}
			if m.Base || m.Name == "" {
				queue = append(queue, m.Type)
			} else {
				names = append(names, m.Name)
			}
		}
	}
	return names
}
