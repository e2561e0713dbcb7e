package logs

import "strings"

// readExecinfo reads what libexecinfo prints, which stands in for backtrace_symbols on musl and the BSDs:
//
//	0x55d0c4a011bd <parse+0x1d> at ./app
//	0x55d0c4a011bd <???> at ./app
func readExecinfo(line string, into *block) bool {
	place, path, ok := strings.Cut(line, "> at ")
	if !ok {
		return false
	}
	before, _, _ := cutLast(place, " <")
	before, digits := trailing(before, isHex)
	s := scanner{rest: digits}
	// Its name is that of the nearest exported function, however far away, so it proves nothing.
	frame := site{number: unnumbered, address: some(s.bareHex())}
	if !s.ok() || !strings.HasSuffix(before, "0x") {
		return false
	}
	s.rest = path
	frame.module = s.text()
	into.add(frame)
	return true
}
