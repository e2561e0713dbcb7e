package logs

import "strings"

// readReport reads our own report of a stripped program, whose modules come last:
//
//	#3  ??  app+0x1a2c
//	#4  main  app+0x1b00
//	module /srv/app  base 0x10000  build ID 9f3c
func readReport(line string, into *block) bool {
	if s := after(line, "module "); s.ok() {
		path, rest, ok := cutLast(s.rest, " base 0x")
		if s.rest = rest; ok {
			into.addModule(listedModule{strings.TrimSpace(path), s.bareHex(), after(rest, "build ID ").id()})
			return true
		}
	}
	number, s := frameNumber(line)
	before, rest, _ := cutLast(s.rest, "+0x")
	function, name, ok := cutLast(before, "  ")
	s.rest = rest
	frame := site{number: number, module: name, offset: some(s.bareHex())}
	if !s.ok() || !ok || s.text() != "" && !s.skip("  ") || strings.HasPrefix(function, "0x") || strings.HasPrefix(function, "pc ") {
		return false
	}
	into.addNumbered(frame)
	return true
}
