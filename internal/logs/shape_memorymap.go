package logs

import "strings"

// readMemoryMap reads a line of /proc/PID/maps, as glibc prints it after the trace of an abort:
//
//	55d0c4a01000-55d0c4a02000 r-xp 00001000 08:01 131 /srv/app
func readMemoryMap(line string, into *block) bool {
	before, rest, ok := strings.Cut(line, " r-xp ")
	if !ok {
		// The other mappings say nothing, but the map goes on.
		return len(into.mappings) > 0 && (strings.Contains(line, "-p ") || strings.Contains(line, "-s ") || strings.Contains(line, "xp "))
	}
	_, bounds := trailing(before, func(c byte) bool { return isHex(c) || c == '-' })
	s := scanner{rest: bounds + " " + rest}
	start := s.bareHex()
	s.expect("-")
	end := s.bareHex()
	s.spaces()
	offset := s.bareHex()
	s.spaces()
	s.take(func(c byte) bool { return isHex(c) || c == ':' })
	s.spaces()
	s.decimal()
	if s.ok() && start < end {
		into.addMapping(&mapping{path: strings.TrimSuffix(s.text(), " (deleted)"), start: start, size: end - start, fileOffset: some(offset)})
	}
	return s.ok()
}
