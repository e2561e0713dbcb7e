package logs

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/format/pe"
)

// readRuntime reads what our C runtime prints. Only a frame marked exact is not a return address.
// On Windows the ID is the GUID and age as the file stores them.
//
//	#0 0x55d0c4a01160 /srv/app+0x1160 exact id=9f3c
//	#1 0x55d0c4a011bd /srv/app+0x11bd id=9f3c
//	#2 0x7f21a3001234
func readRuntime(line string, into *block) bool {
	number, s := frameNumber(line)
	frame := site{number: number, address: some(s.hex())}
	if !s.ok() {
		return false
	}
	if path, rest, ok := cutLast(s.text(), "+0x"); ok && !strings.HasPrefix(path, "(") {
		s.rest = rest
		frame.module, frame.offset, frame.certain = path, some(s.bareHex()), true
	}
	if s.skip(" exact") {
		frame.role = exact
	}
	if s.skip(" id=") {
		frame.id = s.id()
		s.take(isHex)
	}
	if !s.ok() || s.text() != "" {
		return false
	}
	if isWindows(frame.module) && frame.id != nil {
		frame.id = pe.ParseCodeView(slices.Concat([]byte("RSDS"), frame.id, []byte{0})).ID.Bytes()
	}
	into.add(frame)
	return true
}
