package analyze

import (
	"fmt"

	"github.com/backtrail/backtrail/internal/explain"
	"github.com/backtrail/backtrail/report"
)

// explainDamage makes an overflow the cause where it led to the crash, and returns a warning for any other.
func (b *builder) explainDamage(r *report.Report, cause *explain.Cause) (warnings []string) {
	inspector := explain.NewInspector(b.snapshot, explain.Options{})
	for i := range b.stacks {
		stack, own := &b.stacks[i], explain.Cause{}
		if i == 0 {
			own = *cause
		}
		overflow := inspector.FindOverflow(stack, own)
		r.Threads[i].End = string(stack.End)
		switch {
		case overflow == nil:
		case overflow.Explains(stack, own):
			cause.Kind, cause.Pointer = explain.StackSmash, false
			r.Crash.Kind, r.Crash.Summary, r.Crash.Overflow = string(cause.Kind), overflow.Summary(), &report.Overflow{
				Function: overflow.Function, Variable: overflow.Variable, Size: overflow.Size, Overrun: overflow.Overrun, Destroyed: overflow.Destroyed,
			}
		case overflow.Losses() != "":
			where := ""
			if overflow.Function != "" {
				where = ", starting in " + overflow.Function
			}
			warnings = append(warnings, fmt.Sprintf("The stack of thread %d is damaged%s: something overwrote %s.", stack.Thread.ID, where, overflow.Losses()))
		}
	}
	return warnings
}
