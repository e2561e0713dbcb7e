package analyze

import (
	"github.com/backtrail/backtrail/internal/anatomy"
	"github.com/backtrail/backtrail/internal/diagnose"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// addFirstThrow gives a crash the frames of the moment when its exception or panic began, and returns notes on their source.
func (b *builder) addFirstThrow(r *report.Report, cause *diagnose.Finding) (notes []string) {
	if cause == nil || cause.FirstThrow == nil {
		return nil
	}
	// They are the one thread of a report of that moment.
	then := *b
	then.snapshot, then.stacks, then.focus = cause.FirstThrow.Then, []unwind.Stack{cause.FirstThrow.Stack}, focus{}
	then.options.Anatomy, then.inside = false, anatomy.New(then.snapshot)
	then.symbolize()
	moment := &report.Report{Threads: []report.Thread{then.thread(&then.stacks[0])}}
	then.lookInside(moment, 0)
	notes, b.used = then.quoteSources(moment), then.used
	// The first is the runtime's function that was hooked, with any that are inlined at its start.
	for _, hooked := range chainsOf(moment.Threads[0].Frames) {
		r.Crash.ThrownAt, r.Crash.ThrownEnd = moment.Threads[0].Frames[len(hooked):], moment.Threads[0].End
		break
	}
	return notes
}

// unwoundValues says why most of the values that were asked for are missing from the report of a panic.
func (b *builder) unwoundValues() []string {
	asked := b.options.Locals || b.options.Page || b.options.Print != nil
	if fault := b.snapshot.Fault; !asked || fault == nil || fault.Ending.Panic == nil {
		return nil
	}
	return []string{`Only the stack was kept as the panic unwound, so values on the heap are unreadable; build with panic = "abort" to see them.`}
}
