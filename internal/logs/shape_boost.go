package logs

import "strings"

// readBoost reads the frames that Boost.Stacktrace could not name. Newer releases
// print the distance from the module's start in place of the address.
//
//	1# 0x000055D0C4A011BD in ./app
func readBoost(line string, into *block) bool {
	before, rest, ok := strings.Cut(line, "# ")
	number := numberAtEnd(before)
	if !ok || number == unnumbered {
		return false
	}
	s := scanner{rest: rest}
	frame := site{number: number, address: some(s.hex()), maybeRelative: true}
	if !s.ok() {
		return into.continues(number)
	}
	if s.skip(" in ") {
		frame.module = s.text()
	} else if s.text() != "" {
		return into.continues(number)
	}
	into.add(frame)
	return true
}
