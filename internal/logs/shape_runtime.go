package logs

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/format/linkmap"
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
	if number == 0 {
		into.layouts, into.nextLayouts = into.nextLayouts, nil
	}
	for _, m := range into.layouts {
		if m.path == frame.module {
			frame.layout = m.layout
		}
	}
	into.add(frame)
	return true
}

// readRuntimeLayout reads the line that comes before the frames for each of their modules.
//
//	backtrail: layout of /srv/app: end=0x5a31 end=0x9c40 start=0x6a00 function=0x1139-0x1171 callee=0x1139
func readRuntimeLayout(line string, into *block) bool {
	s := after(line, "backtrail: layout of ")
	path, facts, found := cutLast(s.text(), ": ")
	if !s.ok() || !found {
		return false
	}
	layout := &linkmap.Layout{}
	for word := range strings.FieldsSeq(facts) {
		key, value, _ := strings.Cut(word, "=")
		s := scanner{rest: value}
		switch n := s.hex(); {
		case !s.ok():
		case key == "start":
			layout.Starts = append(layout.Starts, n)
		case key == "end":
			layout.Ends = append(layout.Ends, n)
		case key == "callee":
			layout.Callees = append(layout.Callees, n)
		case key == "stamp":
			layout.TimeStamp = uint32(n)
		case key == "function" && s.skip("-"):
			layout.Functions = append(layout.Functions, [2]uint64{n, s.hex()})
		}
	}
	into.nextLayouts = append(into.nextLayouts[max(len(into.nextLayouts)-maxLayouts, 0):], moduleLayout{path, layout})
	return true
}

// maxLayouts is more than the runtime prints for one trace.
const maxLayouts = 16

type moduleLayout struct {
	path   string
	layout *linkmap.Layout
}
