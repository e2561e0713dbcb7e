package logs

import (
	"encoding/hex"
	"strings"
)

// readKernel reads what Linux logs of a fault. The address in brackets is that
// of the mapping, not of the library. Since 6.10 a file offset comes before it.
//
//	app[41]: segfault at 8 ip 00007f21a4031234 sp 00007ffc50e3fac0 error 4 in libfoo.so[7f21a4028000+19000]
//	traps: app[41] trap divide error ip:7f21a4031234 sp:7ffc50e3fac0 error:0 in libfoo.so[31234,7f21a4028000+19000]
//	Code: 48 8b 05 a3 2e 00 00 <c7> 00 01 00 00 00 90
func readKernel(line string, into *block) bool {
	s := after(line, "segfault at ")
	if s.bareHex(); s.ok() {
		s.expect(" ip ")
	} else if s = after(line, "traps: "); s.ok() {
		s = after(s.rest, " ip:")
	}
	ip := s.bareHex()
	if s.expect(" sp"); !s.ok() {
		return readKernelCode(line, into)
	}
	frame := site{role: exact, address: some(ip)}
	s = after(s.rest, " in ")
	name, place, _ := strings.Cut(s.rest, "[")
	s.rest = place
	m := &mapping{path: strings.TrimSuffix(name, " (deleted)"), start: s.bareHex()}
	if s.skip(",") {
		ipInFile := m.start
		m.start = s.bareHex()
		m.fileOffset = some(ipInFile - (ip - m.start))
	}
	s.expect("+")
	m.size = s.bareHex()
	if s.expect("]"); s.ok() {
		frame.module, frame.mapping = m.path, m
	} else {
		frame.foreign = true
	}
	into.add(frame)
	return true
}

// readKernelCode reads the bytes at the faulting instruction, which prove or refute a binary.
func readKernelCode(line string, into *block) bool {
	last := into.last()
	if last == nil || last.mapping == nil || last.code != nil {
		return false
	}
	s := after(line, "Code: ")
	s = after(s.rest, "<")
	code, err := hex.DecodeString(replaceAll(s.text(), ">", "", " ", ""))
	if !s.ok() || err != nil {
		return false
	}
	last.code = code
	return true
}
