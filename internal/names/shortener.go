package names

// Shortener names functions as they come, for output that cannot look ahead. One that would look
// like an earlier one keeps what it differs in. The zero value is ready, but not for concurrent use.
type Shortener struct {
	// Full turns it off.
	Full bool
	// shown holds each function's result, and first the function that first had each short name.
	shown, first map[string]string
}

// Function shortens a function's name, and works each out once.
func (s *Shortener) Function(function string) string {
	if s.Full {
		return function
	}
	short, known := s.shown[function]
	if known {
		return short
	}
	if s.shown == nil {
		s.shown, s.first = map[string]string{}, map[string]string{}
	}
	short = Short(function)
	if earlier, taken := s.first[short]; taken {
		short = Apart([]string{earlier, function})[function]
	} else {
		s.first[short] = function
	}
	s.shown[function] = short
	return short
}

// Path shortens a source file's path.
func (s *Shortener) Path(file string) string {
	if s.Full {
		return file
	}
	return Path(file)
}
