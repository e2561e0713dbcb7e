package value

import (
	"cmp"
	"math"
)

const (
	// uncounted is the length of a container that does not record it.
	uncounted = math.MaxUint64
	// maxCounted is how far such a container is walked, to count it.
	maxCounted = 1 << 16
	// maxHeight bounds a balanced tree. A red-black one that filled a 64-bit address space would be lower.
	maxHeight = 128
)

// A walk yields a container's elements. It checks each link before it trusts it, and returns what was wrong, if anything.
type walk func(yield func(Child) bool) Absence

// How many elements must be in order before a container is believed to be one. A link that is
// matched by a link back is proof enough. Garbage can pass for links that lead only one way.
const (
	linkedBothWays = 1
	linkedOneWay   = 1024
)

// collection returns a List or a Map of what a walk yields. If that proves to be more
// or less than length, or the walk fails, the last child is absent, and says why.
func (o *object) collection(shape Shape, length, proof uint64, elements walk) Node {
	if !o.require(true) {
		return Node{}
	}
	if length == uncounted {
		if n, problem := elements.count(maxCounted + 1); problem == Present && n <= maxCounted {
			length = n
		}
	} else if length >= largestSequence {
		return leaf(Invalid)
	}
	elements = elements.exactly(length)
	switch n, problem := elements.count(proof); {
	case problem == Cyclic:
		return leaf(Cyclic)
	case problem == Corrupt && n < proof:
		return leaf(Invalid)
	case problem != Present && length == uncounted:
		return leaf(problem)
	}
	f := o.frame
	node := Node{Shape: shape, Length: length, children: func(yield func(Child) bool) {
		if problem := elements(yield); problem != Present {
			end := f.absent(opaque, problem)
			yield(Child{Value: end, Key: &end})
		}
	}}
	if length == uncounted {
		if _, problem := elements.count(maxCounted); problem != Present {
			node.Summary = o.title
			return node
		}
	}
	return o.titled(node)
}

// count walks until it has met some number of elements.
func (w walk) count(limit uint64) (n uint64, problem Absence) {
	problem = w(func(Child) bool { n++; return n < limit })
	return n, problem
}

// exactly returns a walk that fails unless it has some length.
func (w walk) exactly(length uint64) walk {
	return func(yield func(Child) bool) Absence {
		n, stopped := uint64(0), false
		problem := w(func(child Child) bool {
			n++
			stopped = n <= length && !yield(child)
			return n <= length && !stopped
		})
		if !stopped && n != length && length != uncounted {
			return cmp.Or(problem, Corrupt)
		}
		return problem
	}
}

// link reads a pointer in a node.
func (f *Frame) link(node, offset uint64) (uint64, Absence) {
	pointer, ok := f.snap.Uint(node+offset, f.arch.PointerSize)
	switch {
	case node == 0 || node%f.word() != 0 || !ok && !f.mapped(node+offset):
		return 0, Corrupt
	case !ok:
		return 0, Unreadable
	}
	return f.arch.Untag(pointer), Present
}

// linksTo checks that a pointer in a node has the value that it must.
func (f *Frame) linksTo(node, offset, want uint64) Absence {
	pointer, problem := f.link(node, offset)
	if problem == Present && pointer != f.arch.Untag(want) {
		return Corrupt
	}
	return problem
}

// doubleList walks from a node until its links lead to end, which is also what the first links back to.
func (f *Frame) doubleList(first, end, next, previous uint64, element func(node uint64) Child) walk {
	first, end = f.arch.Untag(first), f.arch.Untag(end)
	return func(yield func(Child) bool) Absence {
		for before, node := end, first; node != end; {
			following, problem := f.link(node, next)
			if problem = cmp.Or(problem, f.linksTo(node, previous, before)); problem != Present || !yield(element(node)) {
				return problem
			}
			before, node = node, following
		}
		return Present
	}
}

// singleList walks nodes that start with their link, to a null one. It finds a cycle by Brent's method.
func (f *Frame) singleList(first uint64, element func(node uint64) Child) walk {
	return func(yield func(Child) bool) Absence {
		var mark uint64
		for node, n := f.arch.Untag(first), uint64(1); node != 0; n++ {
			if node == mark {
				return Cyclic
			}
			if n&(n-1) == 0 {
				mark = node
			}
			following, problem := f.link(node, 0)
			if problem != Present || !yield(element(node)) {
				return problem
			}
			node = following
		}
		return Present
	}
}

// binaryTree is a search tree whose nodes link to their parents.
type binaryTree struct {
	// header is the root's parent, and none is a link to no node.
	header, root, none  uint64
	left, right, parent uint64
}

// inOrder walks a tree. Since each node must name its parent, none is met twice.
func (f *Frame) inOrder(tree binaryTree, element func(node uint64) Child) walk {
	return func(yield func(Child) bool) Absence {
		var path []uint64
		for above, node := tree.header, tree.root; ; {
			for node != tree.none {
				left, problem := f.link(node, tree.left)
				if problem = cmp.Or(problem, f.linksTo(node, tree.parent, above)); problem != Present {
					return problem
				}
				if len(path) == maxHeight || node == tree.header || left != tree.none && f.linksTo(node, tree.right, left) == Present {
					return Corrupt
				}
				path, above, node = append(path, node), node, left
			}
			if len(path) == 0 {
				return Present
			}
			above, path = path[len(path)-1], path[:len(path)-1]
			var problem Absence
			if node, problem = f.link(above, tree.right); problem != Present || !yield(element(above)) {
				return problem
			}
		}
	}
}
