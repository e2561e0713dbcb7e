package diagnose

import (
	"strings"

	"github.com/backtrail/backtrail/report"
)

var invalidParameter = Reason{report.KindAbort, "it passed an invalid parameter to the C library['s {name}][: {text}]"}

// breakpadCheck finds a check of Microsoft's C library, for which Breakpad made up an exception.
func breakpadCheck(e *evidence) *Finding {
	check := e.fault.Check
	switch {
	case check == nil:
		return nil
	case check.PureCall:
		return pureCall.found()
	case !check.InvalidParameter:
		return &Finding{Reason: assertionFailed, Text: check.Condition}
	}
	// The library's release build passes null pointers, which Breakpad prints.
	const null = "(null)"
	return &Finding{Reason: invalidParameter, Name: strings.TrimPrefix(check.Function, null), Text: strings.TrimPrefix(check.Condition, null)}
}
