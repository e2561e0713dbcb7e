package trace

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// visit calls a function for each call of a model in order of entry, with its callers, the innermost first.
func visit(nodes, callers []*node, each func(n *node, callers []*node)) {
	for _, n := range nodes {
		each(n, callers)
		visit(n.children, append([]*node{n}, callers...), each)
	}
}

func spell(nodes ...*node) (names []string) {
	for _, n := range nodes {
		names = append(names, functionNames[n.function])
	}
	return names
}

func spellSites(sites []*Site) (names []string) {
	for _, site := range sites {
		names = append(names, site.Function.Name)
	}
	return names
}

func open(t interface{ Fatal(...any) }, path string, nodes []*node) *Trace {
	trace, err := read(write(t, path, nodes, 20))
	if err != nil {
		t.Fatal(err)
	}
	return trace
}

func TestSlowestAgreesWithAModel(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.trace")
	rapid.Check(t, func(t *rapid.T) {
		nodes, count := drawCalls(t, new(int64), 0), rapid.IntRange(1, 6).Draw(t, "count")
		var durations []int64
		known := map[string]bool{}
		visit(nodes, nil, func(n *node, callers []*node) {
			if n.function == 1 {
				self := n.end - n.start
				for _, child := range n.children {
					self -= child.end - child.start
				}
				durations, known[fmt.Sprint(n.start, n.end-n.start, self, spell(callers...))] = append(durations, n.end-n.start), true
			}
		})
		slices.Sort(durations)
		calls, err := open(t, path, nodes).Slowest(Filter{Function: pattern("^b$")}, count, false)
		if err != nil || len(calls) != min(count, len(durations)) {
			t.Fatal(err, len(calls))
		}
		for i, c := range calls {
			if got := fmt.Sprint(c.Start, c.Duration, c.Self, spellSites(c.Stack)); !known[got] || c.Duration != durations[len(durations)-1-i] {
				t.Fatalf("call %d is %s, of %v", i, got, durations)
			}
		}
	})
}

func TestCallersAgreeWithAModel(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.trace")
	rapid.Check(t, func(t *rapid.T) {
		nodes, fold := drawCalls(t, new(int64), 0), rapid.Bool().Draw(t, "fold")
		key := func(callers []*node) string {
			var chain []string
			for _, name := range slices.Backward(spell(callers...)) {
				if i := slices.Index(chain, name); fold && i >= 0 {
					chain = chain[:i]
				}
				chain = append(chain, name)
			}
			slices.Reverse(chain)
			return strings.Join(chain, " ")
		}
		want, got := map[string][2]int64{}, map[string][2]int64{}
		visit(nodes, nil, func(n *node, callers []*node) {
			if n.function != 0 {
				return
			}
			duration := n.end - n.start
			for i, caller := range callers {
				if caller.function == 0 && key(callers[i+1:]) == key(callers) {
					duration = 0 // It lies within a call by the same path.
				}
			}
			want[key(callers)] = [2]int64{want[key(callers)][0] + 1, want[key(callers)][1] + duration}
		})
		trace := open(t, path, nodes)
		callers, err := trace.Callers(Filter{}, trace.Named("a"), fold)
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range callers.Paths {
			var chain []string
			for c := p.Above; c != nil; c = c.Above {
				chain = append(chain, c.Function.Name)
			}
			got[strings.Join(chain, " ")] = [2]int64{p.Calls, p.Time}
		}
		if _, totals := expected(nodes); !maps.Equal(got, want) || callers.Calls != totals["a"][0] || callers.Time != totals["a"][1] {
			t.Fatalf("the paths are %v, want %v; in all %+v", got, want, callers.Usage)
		}
	})
}

func TestDiffFindsAChangedCall(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.trace")
	rapid.Check(t, func(t *rapid.T) {
		nodes := drawCalls(t, new(int64), 0)
		var all [][]*node
		visit(nodes, nil, func(n *node, callers []*node) { all = append(all, append([]*node{n}, callers...)) })
		before := open(t, path, nodes)
		if diff, err := Compare([2]*Trace{before, before}, Filter{}); err != nil || diff.Parting != nil {
			t.Fatal(err, diff)
		}
		if len(all) == 0 {
			return
		}
		i := rapid.IntRange(0, len(all)-1).Draw(t, "call")
		changed, was := all[i][0], spell(all[i][0])[0]
		changed.function = (changed.function + 1) % len(functionNames)
		diff, err := Compare([2]*Trace{before, open(t, path, nodes)}, Filter{})
		if err != nil || diff.Parting == nil {
			t.Fatal(err, diff)
		}
		a, b := diff.Parting.Sides[0], diff.Parting.Sides[1]
		got := fmt.Sprint(diff.Parting.Alike, a.Site.Function.Name, spellSites(append([]*Site{b.Site}, b.Stack...)), b.Time)
		if want := fmt.Sprint(i, was, spell(all[i]...), changed.start); got != want {
			t.Fatalf("they part at %s, want %s", got, want)
		}
		for _, c := range diff.Changes {
			if want := map[string]int64{was: -1, spell(changed)[0]: 1}[c.Function().Name]; c[1].Calls-c[0].Calls != want {
				t.Fatalf("%s goes from %d to %d calls", c.Function().Name, c[0].Calls, c[1].Calls)
			}
		}
	})
}
