package trace

// Limits of a Tree. A call past one is merged into its caller.
const (
	MaxTreeDepth = 1024
	MaxTreeNodes = 1 << 22
)

// Tree merges the calls that have the same chain of functions above them.
// Node 0 is the root, and every node comes after its parent.
type Tree struct {
	Nodes []Node
	// Merged counts the calls that were past a limit.
	Merged int64
}

// Node is a function at the end of one chain of callers.
type Node struct {
	// Function is nil for the root.
	Function          *Function
	Parent            int32
	Calls, Time, Self int64

	// latest is the child that was last entered, and likely the next.
	latest int32
}

// Tree merges the calls of all the chosen threads.
func (t *Trace) Tree(filter Filter) (*Tree, error) {
	b := treeBuilder{Tree: Tree{Nodes: make([]Node, 1)}, children: map[[2]int32]int32{}}
	for _, thread := range t.Select(filter) {
		for events, err := range t.Events(thread, t.accounted(thread, filter)) {
			if err != nil {
				return nil, err
			}
			b.add(t, events)
		}
	}
	for i := len(b.Nodes) - 1; i > 0; i-- {
		node := &b.Nodes[i]
		node.Time += node.Self
		b.Nodes[node.Parent].Time += node.Time
	}
	b.Nodes[0].Self = 0
	return &b.Tree, nil
}

type treeBuilder struct {
	Tree
	children map[[2]int32]int32
	at       int32
	// depth is that of the node that we are at, and beyond counts the open calls merged into it.
	depth, beyond int
	before        int64
}

func (b *treeBuilder) add(t *Trace, events []Event) {
	for _, e := range events {
		node := &b.Nodes[b.at]
		node.Self, b.before = node.Self+e.Time-b.before, e.Time
		switch {
		case e.Kind == Enter:
			if child := b.child(t.Site(e).Function); child != 0 {
				b.at, b.depth = child, b.depth+1
				b.Nodes[child].Calls++
			} else {
				b.beyond, b.Merged = b.beyond+1, b.Merged+1
			}
		case b.beyond > 0:
			b.beyond--
		default:
			b.at, b.depth = node.Parent, b.depth-1
		}
	}
}

// child returns the node for a call from the one that we are at, or 0 if it is past a limit.
func (b *treeBuilder) child(function *Function) int32 {
	if b.beyond > 0 || b.depth == MaxTreeDepth {
		return 0
	}
	child := b.Nodes[b.at].latest
	if b.Nodes[child].Function == function {
		return child
	}
	key := [2]int32{b.at, int32(function.Index)}
	if child = b.children[key]; child == 0 && len(b.Nodes) < MaxTreeNodes {
		child = int32(len(b.Nodes))
		b.children[key], b.Nodes = child, append(b.Nodes, Node{Function: function, Parent: b.at})
	}
	b.Nodes[b.at].latest = child
	return child
}

// Path appends a node's function and those of its callers, the innermost first.
func (t *Tree) Path(functions []*Function, node int) []*Function {
	for ; node != 0; node = int(t.Nodes[node].Parent) {
		functions = append(functions, t.Nodes[node].Function)
	}
	return functions
}
