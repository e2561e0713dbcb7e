package logs

import "strings"

// readAddress reads a line that is only an address, as the simplest handlers and firmware print them:
//
//	0x080001a4
//	[2] 0x080001a4
func readAddress(line string, into *block) bool {
	before, rest, _ := strings.Cut(line, "0x")
	s := scanner{rest: rest}
	frame := site{number: unnumbered, role: unsure, address: some(s.bareHex()), weak: true}
	if !s.ok() || s.text() != "" || strings.Trim(before, "0123456789 \t>[]():.") != "" {
		return false
	}
	into.add(frame)
	return true
}
