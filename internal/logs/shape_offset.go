package logs

import (
	"strings"

	"github.com/backtrail/backtrail/internal/module"
)

// readModuleOffset reads an RVA or ELF address after a module's name, as Windows'
// debuggers and many crash handlers print it. Whether it is a return address is not said.
//
//	app.exe+0x1a2b3
//	1  libfoo.so + 0x311bd
//	app+0x1a2b3
func readModuleOffset(line string, into *block) (found bool) {
	for {
		before, rest, ok := strings.Cut(line, "0x")
		if !ok {
			return found
		}
		line = rest
		if before, ok = strings.CutSuffix(before, " + "); !ok {
			if before, ok = strings.CutSuffix(before, "+"); !ok {
				continue
			}
		}
		s := scanner{rest: rest}
		frame := site{number: unnumbered, role: unsure, offset: some(s.bareHex())}
		line = s.rest
		frame.lead, frame.module = lastWord(before)
		// The kernel's "function+0x1d/0x40" and a debugger's "app!function+0x1d" count from a function.
		if !s.ok() || frame.module == "" || s.skip("/") || strings.Contains(frame.module, "!") || strings.Contains(frame.lead, "SUMMARY: ") {
			return found
		}
		frame.weak = !isWindows(frame.module) && !module.IsLibrary(frame.module)
		if tellsOfFault(frame.lead) {
			frame.number, frame.role = 0, exact
		}
		into.add(frame)
		found = true
	}
}

// tellsOfFault recognises the likes of "access violation at".
func tellsOfFault(text string) bool {
	text = strings.ToLower(strings.TrimRight(text, " (:"))
	return (strings.HasSuffix(text, " at") || strings.HasSuffix(text, " in") || strings.HasSuffix(text, "address")) &&
		(strings.Contains(text, "exception") || strings.Contains(text, "violation") || strings.Contains(text, "fault") || strings.Contains(text, "crash"))
}
