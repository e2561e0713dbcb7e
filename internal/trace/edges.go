package trace

import (
	"cmp"
	"slices"
)

// Edge is the calls that one function makes of another.
type Edge struct {
	Caller, Callee *Function
	// Indirect means that functions which were left out lie between them.
	Indirect bool
	Usage
}

// Edges returns the call graph among some functions, the longest time first.
func (t *Trace) Edges(filter Filter, among []Total) ([]Edge, error) {
	// nearest is the innermost open function that is in the graph, and edge the one that led to this call. Both may be -1.
	type openCall struct{ nearest, edge, hidden int32 }
	included := make([]bool, len(t.Functions))
	for _, total := range among {
		included[total.Index] = true
	}
	var edges []Edge
	numbers := numbering[[3]int32]{}
	open := stack[openCall]{top: []openCall{{-1, -1, 0}}}
	for _, thread := range t.Select(filter) {
		for events, err := range t.Events(thread, t.accounted(thread, filter)) {
			if err != nil {
				return nil, err
			}
			open.settle()
			for _, e := range events {
				top, callee := *open.peek(), t.callees[e.site]
				switch {
				case e.Kind != Enter:
					if open.pop(); top.edge >= 0 {
						edges[top.edge].count(e)
					}
				case !included[callee]:
					open.push(openCall{top.nearest, -1, 1})
				case top.nearest < 0:
					open.push(openCall{callee, -1, 0})
				default:
					number := numbers.of([3]int32{top.nearest, callee, top.hidden})
					if int(number) == len(edges) {
						edges = append(edges, Edge{Caller: t.Functions[top.nearest], Callee: t.Functions[callee], Indirect: top.hidden != 0})
					}
					edges[number].count(e)
					open.push(openCall{callee, number, 0})
				}
			}
		}
	}
	slices.SortStableFunc(edges, func(a, b Edge) int { return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(b.Calls, a.Calls)) })
	return edges, nil
}
