package logs

import (
	"strings"

	"github.com/backtrail/backtrail/internal/logs/facts"
)

const eventPatience = 12

// readWindowsEvent reads a fault in the event log or Windows Error Reporting:
//
//	Faulting module name: foo.dll, version: 1.0.0.0, time stamp: 0x5f3c1a2b
//	Fault offset: 0x0001a2b3
//	Faulting module path: C:\app\foo.dll
func readWindowsEvent(line string, into *block) (found bool) {
	if !strings.Contains(line, "Fault") && !strings.Contains(line, "Exception Offset") {
		return false
	}
	named := field(line, "Faulting module name:", "Fault Module Name:")
	if named != "" {
		name, _, _ := strings.Cut(named, ",")
		into.event, found = mention{Frame: facts.Frame{Module: name}}, true
	}
	// The application's time stamp has the same label, so look only after the module's name.
	if stamp, ok := parseNumber(field(named, "time stamp:") + field(line, "Fault Module Timestamp:")); ok {
		into.event.timeStamp, found = uint32(stamp), true
	}
	if offset, ok := parseNumber(field(line, "Fault offset:", "Exception Offset:")); ok {
		m := into.event
		m.Offset, into.event, found = facts.Some(offset), mention{}, true
		// The offset is then an address outside every module.
		if strings.EqualFold(m.Module, "unknown") {
			m = mention{Frame: facts.Frame{Address: m.Offset}, foreign: true}
		}
		m.role, m.standing = exact, sure
		into.add(&m, "event", eventPatience)
	}
	if found {
		into.hold(eventPatience)
	}
	return found
}

// field returns the text after the first of some labels that a line has.
func field(line string, labels ...string) string {
	for _, label := range labels {
		if _, text, found := strings.Cut(line, label); found {
			text, _, _ = strings.Cut(text, `"`)
			return strings.TrimSpace(text)
		}
	}
	return ""
}
