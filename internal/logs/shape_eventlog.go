package logs

import (
	"slices"
	"strings"
)

// readWindowsEvent reads a fault in the event log or Windows Error Reporting:
//
//	Faulting module name: foo.dll, version: 1.0.0.0, time stamp: 0x5f3c1a2b
//	Fault offset: 0x0001a2b3
//	Faulting module path: C:\app\foo.dll
func readWindowsEvent(line string, into *block) (found bool) {
	if !strings.Contains(line, "Fault") && !strings.Contains(line, "Exception Offset") {
		return false
	}
	if s := field(line, "Faulting module name:", "Fault Module Name:"); s.ok() {
		name, _, _ := strings.Cut(s.text(), ",")
		into.faulting, found = site{module: name}, true
	}
	// The application's time stamp has the same label, so look only after the module's name.
	if s := field(after(line, "Faulting module name:").rest, "time stamp:"); s.ok() {
		into.faulting.timeStamp = uint32(s.anyHex())
	} else if s := field(line, "Fault Module Timestamp:"); s.ok() {
		into.faulting.timeStamp, found = uint32(s.anyHex()), true
	}
	s := field(line, "Fault offset:", "Exception Offset:")
	if offset := s.anyHex(); s.ok() {
		frame := into.faulting
		frame.role, frame.offset, into.faulting = exact, some(offset), site{}
		// The offset is then an address outside every module.
		if strings.EqualFold(frame.module, "unknown") {
			frame = site{role: exact, address: some(offset), foreign: true}
		}
		into.add(frame)
		found = true
	}
	return found
}

// field returns a scanner at the value after the first of some labels that a line has.
func field(line string, labels ...string) scanner {
	i := slices.IndexFunc(labels, func(label string) bool { return strings.Contains(line, label) })
	if i < 0 {
		return scanner{failed: true}
	}
	s := after(line, labels[i])
	s.skipSpaces()
	return s
}
