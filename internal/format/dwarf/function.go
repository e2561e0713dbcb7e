package dwarf

import (
	"debug/dwarf"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/backtrail/backtrail/internal/format/span"
)

// maxScopeDepth bounds the nesting of blocks and inlined calls. Heavy C++ templates reach about 100.
const maxScopeDepth = 1000

// function reads its inlined calls on first use.
type function struct {
	pos  uint32
	tree atomic.Pointer[callTree]
}

type functionTable struct {
	functions []function
	spans     span.Map
	// partial is set if entries were passed over.
	partial bool
}

// findFunctions lists the unit's functions. GCC puts nearly all of them at the top level
// and tells where each type and namespace ends, so a quick search reads few entries.
func (u *Unit) findFunctions(quick bool) *functionTable {
	t := &functionTable{}
	var spans []span.Span
	var ranges []Range
	u.Root().Walk(func(e Entry, _ int) bool {
		if e.abbrev.hasCode && e.abbrev.tag == dwarf.TagSubprogram {
			if ranges = e.Ranges(ranges[:0]); len(ranges) > 0 {
				spans = appendSpans(spans, ranges, len(t.functions))
				t.functions = append(t.functions, function{pos: e.pos})
			}
		}
		if quick && e.abbrev.hasSibling {
			t.partial = true
			return false
		}
		return true
	})
	t.spans = span.NewMap(spans, func(a, b span.Span) bool { return u.winsCode(t, a, b) })
	return t
}

func appendSpans(spans []span.Span, ranges []Range, owner int) []span.Span {
	for _, r := range ranges {
		spans = append(spans, span.Span{Low: r.Low, High: r.High, Owner: uint64(owner)})
	}
	return spans
}

func (u *Unit) functionAt(address uint64) *function {
	t := u.outer()
	s, ok := t.spans.Find(address)
	if !ok && t.partial {
		t = u.all()
		s, ok = t.spans.Find(address)
	}
	if !ok {
		return nil
	}
	return &t.functions[s.Owner]
}

func isBlock(tag Tag) bool {
	return tag == dwarf.TagLexDwarfBlock || tag == dwarf.TagTryDwarfBlock || tag == dwarf.TagCatchDwarfBlock
}

// CallAt returns the innermost call at an address, or nil.
func (u *Unit) CallAt(address uint64) *Call {
	u = u.split()
	f := u.functionAt(address)
	if f == nil {
		return nil
	}
	tree := u.callTree(f)
	s, _ := tree.spans.Find(address)
	return &tree.calls[s.Owner]
}

// Calls yields every function of the unit, each followed by the calls inlined into it.
func (u *Unit) Calls() iter.Seq[*Call] {
	return func(yield func(*Call) bool) {
		u := u.split()
		t := u.all()
		for i := range t.functions {
			calls := readCallTree(u.read(t.functions[i].pos)).calls
			for j := range calls {
				if !yield(&calls[j]) {
					return
				}
			}
		}
	}
}

// FunctionAt returns the function whose own code holds an address.
func (d *Data) FunctionAt(address uint64) Entry {
	if u := d.UnitAt(address); u != nil {
		u = u.split()
		if f := u.functionAt(address); f != nil {
			return u.read(f.pos)
		}
	}
	return Entry{}
}

// Scopes returns the function, inlined calls and blocks around an address, the
// outermost first. Its functions and calls are those of CallAt.
func (d *Data) Scopes(address uint64) []Entry {
	u := d.UnitAt(address)
	if u == nil {
		return nil
	}
	var calls, scopes []Entry
	for call := u.CallAt(address); call != nil; call = call.Caller {
		calls = append(calls, call.Entry)
	}
	for _, call := range slices.Backward(calls) {
		scopes = append(scopes, call)
		call.Walk(func(e Entry, depth int) bool {
			// A block with no addresses only groups names, and goes with the scope around it.
			inside := isBlock(e.Tag()) && depth <= maxScopeDepth && (!e.abbrev.hasCode || e.Contains(address))
			if inside && e.abbrev.hasCode {
				scopes = append(scopes, e)
			}
			return inside
		})
	}
	return scopes
}
