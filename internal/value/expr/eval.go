package expr

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/value"
)

// evaluator works out one expression.
type evaluator struct {
	mistakes
	// scope is where names are looked up.
	*scope
	source string
	snap   *snapshot.Snapshot
	arch   *cpu.Arch
	stack  *value.Stack
	places []Place
	result Result
	steps  int
	// narrow holds the types of the bit fields that an int can hold, whatever they were declared as.
	narrow    map[*debuginfo.Type]bool
	exporters parallel.Memo[string, []*module.Module]
	// completed holds the definitions that other modules were searched for.
	completed map[*debuginfo.Type]*debuginfo.Type
}

func newEvaluator(source string, stack *value.Stack, places []Place) *evaluator {
	snap := stack.Snapshot()
	return &evaluator{
		source: source, snap: snap, arch: snap.Arch, stack: stack, places: places,
		narrow: map[*debuginfo.Type]bool{}, completed: map[*debuginfo.Type]*debuginfo.Type{},
	}
}

// fail notes a mistake, and returns the placeholder.
func (e *evaluator) fail(n *node, format string, arguments ...any) value.Value {
	e.note(n.span, format, arguments...)
	return e.integer(0, e.intType())
}

// quote returns a node's text, as a message shows it.
func (e *evaluator) quote(n *node) string { return "`" + e.source[n.start:n.end] + "`" }

// brief returns a type's name, as a message shows it.
func brief(t *debuginfo.Type) string { return names.Type(t.Name) }

// spend counts a step, and reports whether the work may go on.
func (e *evaluator) spend(n *node) bool {
	if e.steps++; e.steps > maxSteps {
		e.note(n.span, "this takes more than the limit of %d steps", maxSteps)
	}
	return e.err == nil
}

// finish sets the result.
func (e *evaluator) finish(t *tree) {
	root := t.root
	e.result.Radix = t.radix
	switch {
	case t.examine != nil:
		e.result.Value = e.examine(root, t.examine)
	case root.kind == typeNode || root.kind == nameNode && e.namesType(root):
		e.result.Type = e.complete(e.typeOf(root))
		return
	default:
		e.result.Value = e.eval(root)
	}
	v := e.result.Value
	address, inMemory := v.Address()
	switch _, absent := v.Bytes(1); {
	case v.Type == unknownType:
		e.notA(root, v, "known")
	case v.Kind == debuginfo.Function && inMemory:
		e.result.Value = e.pointer(address, v.Type)
	case inMemory && absent == value.Unreadable && v.Size > 0:
		e.unreadable(root, address)
	case v.Kind == debuginfo.Array && inMemory && isRaw(v.Element()) && (t.examine != nil || root.token.text == "@"):
		e.result.Value, e.result.Start, e.result.Words = value.Value{}, address, e.words(root, address, v.Count)
	case v.Kind == debuginfo.Struct && v.Open().Summary == string(value.Incomplete):
		e.result.Value = v.Part(0, e.complete(v.Type))
	}
}

func (e *evaluator) unreadable(n *node, address uint64) {
	if len(e.snap.Regions) > 0 && e.snap.RegionAt(address) == nil || address < 1<<12 {
		e.note(n.span, "%s is at %#x, where there is no memory", e.quote(n), address)
	}
	e.note(n.span, "%s is at %#x, which the dump does not hold", e.quote(n), address)
}

func (e *evaluator) eval(n *node) value.Value {
	if e.err != nil {
		return e.fail(n, "")
	}
	switch n.kind {
	case literalNode:
		return e.literal(n)
	case nameNode:
		return e.variable(n)
	case prefixNode:
		return e.prefix(n)
	case infixNode:
		return e.infix(n)
	case choiceNode:
		if e.truth(n.operands[0]) {
			return e.eval(n.operands[1])
		}
		return e.eval(n.operands[2])
	case memberNode:
		return e.member(n)
	case indexNode:
		return e.index(n.operands[0], e.operand(n.operands[0]), n.operands[1])
	case callNode:
		return e.call(n)
	case castNode:
		return e.cast(n)
	case sizeNode:
		return e.sizeOf(n.operands[0])
	}
	return e.fail(n, "%s is a type, not a value", e.quote(n))
}

// operand evaluates a node, and gives for a reference what it refers to.
func (e *evaluator) operand(n *node) value.Value { return e.referent(e.eval(n)) }

func (e *evaluator) referent(v value.Value) value.Value {
	if v.Kind == debuginfo.Reference {
		return e.target(v)
	}
	return v
}

// target returns what a pointer or a reference leads to, which is absent if that is.
func (e *evaluator) target(pointer value.Value) value.Value {
	target, ok := pointer.Target()
	if _, absent := pointer.Uint(); !ok && absent != value.Present {
		target.Absent = absent
	}
	return target
}

func (e *evaluator) prefix(n *node) value.Value {
	inner := n.operands[0]
	switch n.token.text {
	case "*":
		return e.dereference(inner, e.operand(inner))
	case "&":
		v := e.asDeclared(inner)
		return e.pointer(e.addressOf(inner, v), v.Type)
	case "!":
		if e.Language != debuginfo.Rust {
			return e.boolean(!e.truth(inner))
		}
	}
	return e.negate(n, e.number(inner, e.operand(inner)))
}

func (e *evaluator) addressOf(n *node, v value.Value) uint64 {
	address, ok := v.Address()
	if v.Absent != value.Present {
		e.fail(n, "%s is %s", e.quote(n), v.Absent)
	} else if !ok {
		e.fail(n, "%s is not in memory, so it has no address", e.quote(n))
	}
	return address
}

func (e *evaluator) dereference(n *node, v value.Value) value.Value {
	switch v.Kind {
	case debuginfo.Pointer:
		if target := e.target(v); target.Kind != debuginfo.Opaque || target.Type == unknownType {
			return target.Dynamic()
		}
		return e.fail(n, "%s points at no type; cast it, or add @8 to see the words there", e.quote(n))
	case debuginfo.Array:
		return v.Part(0, v.Element())
	case debuginfo.Integer:
		// gdb reads an int at an address that is only a number.
		return e.frame.At(e.address(n, v), e.intType())
	}
	if held, ok := e.held(v); ok {
		return held
	}
	return e.notA(n, v, "a pointer")
}

// notA says why a value will not do. A smart pointer that is null is of the right kind, and its text tells that.
func (e *evaluator) notA(n *node, v value.Value, wanted string) value.Value {
	if v.Type == unknownType {
		return e.fail(n, "%s has no debug info, so cast it to its type, as in (int) %s", e.quote(n), e.source[n.start:n.end])
	}
	if opened := v.Open(); opened.Shape == value.Leaf && (v.Absent != value.Present || v.Kind == debuginfo.Struct && opened.Index == nil) {
		return e.fail(n, "%s is %s", e.quote(n), opened.Summary)
	}
	return e.fail(n, "%s is of type %s, which is not %s", e.quote(n), brief(v.Type), wanted)
}

// asDeclared is operand, but *p has the type that p declares, whatever the object has turned out to be.
func (e *evaluator) asDeclared(n *node) value.Value {
	if n.kind != prefixNode || n.token.text != "*" {
		return e.operand(n)
	}
	v := e.operand(n.operands[0])
	if v.Kind == debuginfo.Pointer {
		return e.target(v)
	}
	return e.dereference(n.operands[0], v)
}

func (e *evaluator) sizeOf(n *node) value.Value {
	var t *debuginfo.Type
	if n.kind == typeNode || n.kind == nameNode && e.namesType(n) {
		t = e.typeOf(n)
	} else {
		t = e.asDeclared(n).Type
	}
	if t.Kind == debuginfo.Reference {
		t = t.Element()
	}
	size := e.frame.SizeOf(t)
	if size == 0 {
		t = e.complete(t)
		size = t.Size
	}
	if size == 0 && t.Layout == nil {
		return e.fail(n, "the size of %s is not known", brief(t))
	}
	return e.integer(size, e.integerType(uint64(e.arch.PointerSize), false))
}
