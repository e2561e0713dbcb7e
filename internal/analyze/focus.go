package analyze

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/value/expr"
	"github.com/backtrail/backtrail/report"
)

// focus is where the options say to look.
type focus struct {
	// chosen is set if they name a thread or a frame.
	chosen bool
	// thread is an index in the report's. places has one for each of its listed frames.
	thread int
	places []expr.Place
	// frame is the one that was asked for, if any was.
	frame *expr.Place
	// problem says why there is no such thread or frame.
	problem string
}

// chosenThread returns the index of the thread with an ID or, failing that, a name. It is -1 if there is none.
func (b *builder) chosenThread() int {
	threads, asked := b.snapshot.Threads, b.options.Thread
	for i, thread := range threads {
		if asked == "" || strconv.Itoa(thread.ID) == asked {
			return i
		}
	}
	for i, thread := range threads {
		if thread.Name == asked {
			return i
		}
	}
	return -1
}

func (b *builder) findFocus(r *report.Report) (f focus) {
	o := b.options
	if f.chosen = o.Thread != "" || o.Frame != nil; !f.chosen && len(o.Print) == 0 {
		return f
	}
	if f.thread = b.chosenThread(); f.thread < 0 {
		f.problem = fmt.Sprintf("there is no thread %s; --all shows their IDs and names", o.Thread)
		return f
	}
	thread := &r.Threads[f.thread]
	numbers, lines := thread.Numbers(), &sourceLines{files: source.Files{Map: o.SourceMap}}
	for index, chain := range chainsOf(thread.Frames) {
		for depth := range chain {
			f.places = append(f.places, expr.Place{
				Index: index, Depth: depth, Number: numbers[len(f.places)], Library: chain[depth].Library,
				Position: lines.position(&chain[depth], &b.stacks[f.thread].Frames[index]),
			})
		}
	}
	switch i := slices.IndexFunc(numbers, func(number int) bool { return o.Frame != nil && number == *o.Frame }); {
	case len(numbers) == 0:
		f.problem = fmt.Sprintf("thread %d has no frames", thread.ID)
	case i >= 0:
		f.frame = &f.places[i]
	case o.Frame == nil:
	case *o.Frame < 0 || *o.Frame > numbers[len(numbers)-1]:
		f.problem = fmt.Sprintf("there is no frame %d: thread %d has frames 0 to %d", *o.Frame, thread.ID, numbers[len(numbers)-1])
	default:
		f.problem = fmt.Sprintf("frame %d is a repeat in a recursion, of which only the first round is kept", *o.Frame)
	}
	return f
}

// apply adds the focus to a report, with what was asked for there.
func (f *focus) apply(b *builder, r *report.Report) {
	o := b.options
	if f.problem == "" && f.chosen {
		r.Focus = &report.Focus{Thread: r.Threads[f.thread].ID, Frame: o.Frame}
	}
	if f.problem != "" && len(o.Print) == 0 {
		r.Warnings = append(r.Warnings, "Nothing was chosen, since "+f.problem+".")
	}
	for _, text := range o.Print {
		printed := report.Printed{Expression: text, Error: f.problem}
		if f.problem == "" {
			printed = f.evaluate(b.inside.Stack(&b.stacks[f.thread]), text)
		}
		r.Values = append(r.Values, printed)
	}
}

// covers reports whether locals are wanted of one frame of a stack.
func (f *focus) covers(thread, index int) bool {
	return !f.chosen || f.problem == "" && thread == f.thread && (f.frame == nil || f.frame.Index == index)
}

// narrow takes the locals from the calls that share a frame of the stack with the chosen one.
func (f *focus) narrow(chain []report.Frame) {
	for depth := range chain {
		if f.frame != nil && depth != f.frame.Depth {
			chain[depth].Locals = nil
		}
	}
}
