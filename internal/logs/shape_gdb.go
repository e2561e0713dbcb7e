package logs

import "strings"

// readGDB reads the frames that gdb has no line for:
//
//	#1  0x00005555555551a7 in ?? ()
//	#2  <signal handler called>
//	#3  0x00007ffff7dfa24a in parse () from /srv/libfoo.so
func readGDB(line string, into *block) bool {
	number, s := frameNumber(line)
	if !s.ok() {
		return false
	}
	if s.skip("<signal handler called>") {
		into.interrupted = number + 1
		return into.continues(number)
	}
	frame := site{number: number, address: some(s.hex())}
	s.expect(" in ")
	name, rest, ok := cutLast(s.text(), " ()")
	if !s.ok() || !ok || strings.Contains(rest, " at ") {
		return into.continues(number) && s.ok()
	}
	if name != "??" {
		frame.name = name
	}
	frame.module, _ = strings.CutPrefix(rest, " from ")
	into.addNumbered(frame)
	return true
}
