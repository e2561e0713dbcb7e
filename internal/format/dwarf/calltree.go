package dwarf

import (
	"debug/dwarf"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/format/span"
)

// maxKeptCalls bounds the memory of the call trees that are kept, to about 10 MB for a file.
const maxKeptCalls = 1 << 17

// Call is a function with code of its own, or a call that was inlined into one.
type Call struct {
	Entry Entry
	// Caller is what it was inlined into, and File, Line and Column are where. It is nil for a function.
	Caller             *Call
	File, Line, Column uint32
}

// callTree holds a function, then its inlined calls, each before those inlined into it.
type callTree struct {
	calls []Call
	spans span.Map
}

// keptTrees lists the functions that hold a tree, the oldest first.
type keptTrees struct {
	sync.Mutex
	functions []*function
	calls     int
}

func (u *Unit) callTree(f *function) *callTree {
	if tree := f.tree.Load(); tree != nil {
		return tree
	}
	tree, kept := readCallTree(u.read(f.pos)), &u.file.main.kept
	kept.Lock()
	defer kept.Unlock()
	if f.tree.CompareAndSwap(nil, tree) {
		for ; kept.calls > maxKeptCalls; kept.functions = kept.functions[1:] {
			kept.calls -= len(kept.functions[0].tree.Swap(nil).calls)
		}
		kept.functions, kept.calls = append(kept.functions, f), kept.calls+len(tree.calls)
	}
	return tree
}

// treeReader is scratch space for one tree at a time.
type treeReader struct {
	calls   []Call
	callers []int
	open    []openCall
	spans   []span.Span
	ranges  []Range
}

// openCall is a call whose children are being read.
type openCall struct{ index, depth int }

var treeReaders = sync.Pool{New: func() any { return new(treeReader) }}

func readCallTree(root Entry) *callTree {
	r, _ := treeReaders.Get().(*treeReader)
	defer treeReaders.Put(r)
	r.calls, r.callers, r.open = append(r.calls[:0], Call{Entry: root}), append(r.callers[:0], 0), append(r.open[:0], openCall{})
	r.spans = r.spans[:0]
	root.Walk(r.visit)
	calls := slices.Clone(r.calls)
	for i := 1; i < len(calls); i++ {
		calls[i].Caller = &calls[r.callers[i]]
	}
	return &callTree{calls, span.NewMap(slices.Clone(r.spans), span.Highest)}
}

func (r *treeReader) visit(e Entry, depth int) bool {
	for r.open[len(r.open)-1].depth >= depth {
		r.open = r.open[:len(r.open)-1]
	}
	if e.abbrev.tag != dwarf.TagInlinedSubroutine || depth > maxScopeDepth {
		return isBlock(e.abbrev.tag)
	}
	r.ranges = e.Ranges(r.ranges[:0])
	r.spans = appendSpans(r.spans, r.ranges, len(r.calls))
	r.callers = append(r.callers, r.open[len(r.open)-1].index)
	r.open = append(r.open, openCall{len(r.calls), depth})
	r.calls = append(r.calls, Call{
		Entry: e, File: uint32(e.Attr(dwarf.AttrCallFile).number),
		Line: uint32(e.Attr(dwarf.AttrCallLine).number), Column: uint32(e.Attr(dwarf.AttrCallColumn).number),
	})
	return true
}
