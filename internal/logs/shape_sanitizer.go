package logs

import "strings"

// readSanitizer reads the frames of AddressSanitizer and its kin, which are stepped back already:
//
//	#1 0x55d0c4a011bc  (/srv/app+0x11bc) (BuildId: 9f3c)
//	#1 0x55d0c4a011bc in parse (/srv/app+0x11bc)
//	#1 <null> <null> (app+0x11bc)
func readSanitizer(line string, into *block) bool {
	number, s := frameNumber(line)
	if !s.ok() {
		return false
	}
	text, id, _ := strings.Cut(s.text(), "(BuildId: ")
	before, rest, _ := cutLast(text, "+0x")
	end := scanner{rest: rest}
	frame := site{number: number, role: stepped, offset: some(end.bareHex()), id: scanner{rest: id}.id()}
	end.expect(")")
	_, path, ok := cutParentheses(before + ")")
	if !end.ok() || !ok || path == "" || strings.Contains(end.rest, "[0x") {
		return false
	}
	if address := s.hex(); s.ok() {
		frame.address = some(address)
	}
	if frame.module = path; number == 0 {
		frame.role = exact
	}
	into.add(frame)
	return true
}
