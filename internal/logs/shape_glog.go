package logs

import "strings"

// readGlog reads the frames of glog and Abseil. The middle column is a frame's size.
//
//	PC: @     0x55d0c4a01160  (unknown)  store()
//	    @     0x55d0c4a011bd         64  parse()
//	    @     0x55d0c4a011bd (unknown)
func readGlog(line string, into *block) bool {
	before, _, hasAddress := strings.Cut(line, " 0x")
	before, ok := strings.CutSuffix(strings.TrimRight(before, " "), "@")
	if !ok || !hasAddress {
		return false
	}
	s := after(line[len(before):], "@")
	s.spaces()
	frame := site{number: unnumbered, address: some(s.hex())}
	// Prose has the same shape, as in "buffer @ 0x55d0 freed", but is not padded.
	frame.weak = !strings.HasPrefix(line[len(before):], "@  ")
	if s.text() != "" {
		s.spaces()
	}
	if !s.ok() || before != "" && isWord(before[len(before)-1]) {
		return false
	}
	if !s.skip("(unknown)") {
		s.take(isDigit)
	}
	if name := s.text(); name != "(unknown)" {
		frame.name = name
	}
	if strings.HasSuffix(before, "PC: ") {
		frame.number, frame.role = 0, exact
	}
	into.add(frame)
	return true
}
