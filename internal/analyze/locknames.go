package analyze

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/internal/value"
	"github.com/backtrail/backtrail/internal/waits"
	"github.com/backtrail/backtrail/internal/waits/lockname"
	"github.com/backtrail/backtrail/report"
)

const (
	// maxSearches bounds how many locks, beside a hang's, are looked for among local variables. A server may have one for each of thousands of threads.
	maxSearches = 64
	// searchDepth is how many of the program's own frames are searched.
	searchDepth = 4
)

// lockNamer names each lock once for each place that waits on it.
type lockNamer struct {
	*builder
	names    map[lockUse]string
	searches int
}

type lockUse struct {
	address uint64
	at      place
}

func (n *lockNamer) name(thread int, t *waits.Thread) {
	stack := &n.stacks[thread]
	if t.Address == 0 || t.Kind == report.WaitJoin || len(stack.Frames) == 0 {
		return
	}
	use := lockUse{address: n.snapshot.Arch.Untag(uint64(t.Address))}
	if first := slices.IndexFunc(stack.Frames, func(f unwind.Frame) bool { return n.hasOwnCode(&f) }); first >= 0 {
		use.at = placeOf(&stack.Frames[first])
	}
	name, known := n.names[use]
	if !known {
		name = n.find(use.address, stack, t.Kind == report.WaitMutex || t.Kind == report.WaitRWLock)
		n.names[use] = name
	}
	t.Name = name
}

// find names an address that a thread waits on. It tries the globals, the waiter's variables, and those of the thread on
// whose stack it lies. For a lock it then tries what global pointers lead to, and the main thread's variables.
func (n *lockNamer) find(address uint64, waiter *unwind.Stack, isLock bool) string {
	var frames []*value.Frame
	if n.searches++; n.searches <= maxSearches {
		frames = n.ownFrames(waiter, 0)
	}
	global, exact := lockname.InGlobals(n.snapshot, address, frames)
	if exact || frames == nil {
		return global
	}
	if name := cmp.Or(lockname.InFrames(address, frames, n.isOwn), global); name != "" {
		return name
	}
	for i := range n.stacks {
		frames := n.stacks[i].Frames
		if len(frames) == 0 || address < frames[0].SP {
			continue
		}
		if at := slices.IndexFunc(frames, func(f unwind.Frame) bool { return f.State != nil && f.SP <= address && address < f.State.CFA }); at >= 0 {
			return lockname.InFrames(address, n.ownFrames(&n.stacks[i], at), n.isOwn)
		}
	}
	if !isLock {
		return ""
	}
	if name := lockname.ThroughGlobals(n.snapshot, address, frames); name != "" {
		return name
	}
	// An optimizer may have left the waiter no variable, but the thread that set the work up often has one.
	main := slices.IndexFunc(n.stacks, func(s unwind.Stack) bool { return s.Thread.ID == n.snapshot.Process })
	if main < 0 || &n.stacks[main] == waiter {
		return ""
	}
	// In a function that the waiter is in too, the name would seem to be of the waiter's variable.
	others := slices.DeleteFunc(n.ownFrames(&n.stacks[main], 0), func(other *value.Frame) bool {
		return slices.ContainsFunc(frames, func(own *value.Frame) bool { return own.Scope.Entry == other.Scope.Entry })
	})
	return lockname.InFrames(address, others, n.isOwn)
}

func (n *lockNamer) ownFrames(stack *unwind.Stack, first int) (frames []*value.Frame) {
	values := n.inside.Values.Stack(stack)
	for i := first; i < len(stack.Frames) && len(frames) < searchDepth; i++ {
		if frame := &stack.Frames[i]; frame.State != nil && n.hasOwnCode(frame) {
			frames = append(frames, values.Frame(i, debuginfo.Locals))
		}
	}
	return frames
}

func (b *builder) hasOwnCode(frame *unwind.Frame) bool {
	return frame.Module != nil && slices.ContainsFunc(b.chains[placeOf(frame)], func(call report.Frame) bool { return !call.Library })
}

func (b *builder) isOwn(frame *value.Frame, inlined int) bool {
	chain := b.chains[placeOf(frame.Frame)]
	return inlined < len(chain) && !chain[inlined].Library
}
