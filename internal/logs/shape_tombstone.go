package logs

import "strings"

// readAndroid reads the frames of a tombstone, which are stepped back already:
//
//	#01 pc 000311b8  /data/libfoo.so (parse+28) (BuildId: 9f3c)
//	#02 pc 000311b8  /data/base.apk!libfoo.so (offset 0x4000)
func readAndroid(line string, into *block) bool {
	number, s := frameNumber(line)
	s.skipSpaces()
	s.expect("pc")
	s.spaces()
	frame := site{number: number, role: stepped, offset: some(s.anyHex())}
	if s.spaces(); !s.ok() {
		return false
	}
	text, id, _ := strings.Cut(s.text(), " (BuildId: ")
	frame.id = scanner{rest: id}.id()
	frame.module, _, _ = strings.Cut(text, " (")
	if _, inside, ok := cutParentheses(text); ok {
		name, delta, _ := cutLast(inside, "+")
		s = scanner{rest: delta}
		if n := s.decimal(); s.ok() && s.rest == "" {
			frame.name, frame.fromName = name, some(uint64(n))
		}
	}
	if _, library, ok := strings.Cut(frame.module, ".apk!"); ok {
		frame.module = library
	}
	if strings.HasPrefix(frame.module, "<") {
		frame.module, frame.address, frame.offset, frame.foreign = "", frame.offset, maybe{}, true
	}
	if number == 0 {
		frame.role = exact
	}
	into.add(frame)
	return true
}
