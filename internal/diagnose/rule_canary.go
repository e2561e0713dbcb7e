package diagnose

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

var (
	canaryFailed = Reason{report.KindStackSmash, "it overran a buffer on the stack, and the stack protector noticed"}

	canaryHandlers = []string{"__stack_chk_fail", "__stack_chk_fail_local"}
)

// failedCanary finds a failed check of the stack protector's, where smashedStack cannot tell whose it was.
func failedCanary(e *evidence) *Finding {
	if (e.aborted() || e.halted()) && (e.isInside(canaryHandlers...) || strings.Contains(e.abortMessage(), "stack smashing detected")) {
		return canaryFailed.found()
	}
	return nil
}

// guardedFrame returns the index of the frame that called the stack protector's handler, or -1.
func guardedFrame(frames []unwind.Frame) int {
	for i := min(runtimeDepth, len(frames)) - 1; i >= 0; i-- {
		if hasAny(frames[i].Names(), canaryHandlers...) {
			return map[bool]int{true: i + 1, false: -1}[i+1 < len(frames)]
		}
		if slices.Contains(canaryHandlers, frames[i].ImportCalled()) {
			return i
		}
	}
	return -1
}
