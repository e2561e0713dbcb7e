package diagnose

import (
	"strings"

	"github.com/backtrail/backtrail/internal/diagnose/lastwords"
	"github.com/backtrail/backtrail/report"
)

var stoppedBySanitizer = Reason{report.KindAbort, "it was stopped by {name}[: {text}]"}

// sanitizerReport finds the abort with which a sanitizer ends its report, under abort_on_error.
func sanitizerReport(e *evidence) *Finding {
	if !e.aborted() {
		return nil
	}
	// A stripped runtime still exports its entry points.
	if i, name := e.frameNamed("__ubsan_handle_"); i >= 0 && i+1 < len(e.frames) {
		return sanitizerFound("UndefinedBehaviorSanitizer", lastwords.UndefinedBehavior(e.snapshot, strings.TrimPrefix(name, "__ubsan_handle_"), e.argument(i+1, 0)))
	}
	if i, _ := e.frameNamed("__tsan::ReportRace"); i >= 0 {
		low, high := e.boundsOf(i)
		return sanitizerFound("ThreadSanitizer", lastwords.Race(e.snapshot, low, high))
	}
	if e.isInside("__tsan::ReportDeadlock") {
		return sanitizerFound("ThreadSanitizer", "lock-order-inversion (potential deadlock)")
	}
	for pointer := range e.heldWords {
		if name, finding := lastwords.SanitizerReport(e.snapshot, pointer); name != "" {
			f := sanitizerFound(name, finding)
			// The frames tell the place.
			f.Text, _, _ = strings.Cut(finding, " ")
			return f
		}
	}
	switch {
	case e.isInside("__tsan::OutputReport"):
		return sanitizerFound("ThreadSanitizer", "")
	case e.isInside("__sanitizer::Die", "__sanitizer::Abort"):
		return sanitizerFound("a sanitizer", "")
	}
	return nil
}

func sanitizerFound(name, finding string) *Finding {
	if finding == "" {
		return &Finding{Reason: stoppedBySanitizer, Name: name}
	}
	return &Finding{Reason: stoppedBySanitizer, Name: name, Text: finding, Message: name + ": " + finding}
}
