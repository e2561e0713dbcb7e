package logs

import "strings"

// readRust reads the frames that Rust prints with RUST_BACKTRACE=full:
//
//	3:     0x55b1577e436f - <unknown>
//	4:     0x55b1577e4891 - app::parse::h5e8f3a
func readRust(line string, into *block) bool {
	head, name, ok := strings.Cut(line, " - ")
	for ; ok; head, name, ok = strings.Cut(name, " - ") {
		before, digits := trailing(head, isHex)
		before, ok = strings.CutSuffix(before, " 0x")
		before, numbered := strings.CutSuffix(strings.TrimRight(before, " "), ":")
		s := scanner{rest: digits}
		frame := site{number: numberAtEnd(before), address: some(s.bareHex())}
		if !ok || !numbered || !s.ok() || frame.number == unnumbered {
			continue
		}
		if s.rest = name; s.text() != "<unknown>" {
			frame.name, frame.weak = s.text(), true
		}
		into.add(frame)
		return true
	}
	return false
}
