package lastwords

import "cmp"

// Exception is a C++ object that was thrown. What is not known is zero.
type Exception struct {
	// Object is its address, which stays the same however it is thrown again.
	Object uint64
	// Type is its class, and Message its what(), or its text if it is a string.
	Type, Message string
}

// what returns the text of a std::exception, given which entry of its virtual table is what().
// That is the most derived class's own, so one that overrides it never gets its base's text.
func (p process) what(exception uint64, entry int) string {
	method := p.constantPointer(p.word(exception, 0) + uint64(entry)*p.wordSize)
	if !p.IsCode(p.PlaceOf(method).Address) {
		return ""
	}
	switch results := p.results(method, exception); len(results) {
	case 1:
		return p.terminated(results[0])
	case 2:
		return p.either(exception, results[0], results[1]) + p.either(exception, results[1], results[0])
	}
	return ""
}

// either settles the choices that the standard libraries' own accessors make between two results.
func (p process) either(exception, one, other uint64) string {
	switch {
	case other == p.word(exception, 1) && p.name(one) == "Unknown exception":
		// Microsoft's std::exception.
		return p.terminated(cmp.Or(other, one))
	case one%p.wordSize == 1 && other == p.word(one-1, 2):
		return p.libcxxString(one - 1)
	case one%p.wordSize == 0 && other == p.word(one, 0) && p.ModuleAt(one) == nil:
		return p.msvcString(one)
	}
	return ""
}

// constantPointer reads a pointer among a module's constants. A small dump leaves
// those to the file, in which they are not yet relocated.
func (p process) constantPointer(address uint64) uint64 {
	pointer := p.word(address, 0)
	if m := p.ModuleAt(address); m != nil && len(p.Memory.View(address)) == 0 {
		return m.Image().FromVirtual(pointer) + m.Bias
	}
	return pointer
}

// libcxxString reads a std::string of libc++'s, whose lowest bit says that its text is elsewhere.
func (p process) libcxxString(object uint64) string {
	first, _ := p.Uint(object, 1)
	if first&1 == 0 {
		return p.stringOf(object+1, first>>1)
	}
	return p.stringOf(p.word(object, 2), p.word(object, 1))
}

// msvcString reads a std::string of Microsoft's, which starts with 16 bytes of text, or a pointer to more.
func (p process) msvcString(object uint64) string {
	const room = 16
	size, capacity := p.word(object+room, 0), p.word(object+room, 1)
	switch {
	case size > capacity || capacity < room-1:
		return ""
	case capacity < room:
		return p.stringOf(object, size)
	}
	return p.stringOf(p.word(object, 0), size)
}

// stringOf reads the text of a std::string, which has both a size and a NUL.
func (p process) stringOf(text, size uint64) string {
	if end, ok := p.Uint(text+size, 1); !ok || end != 0 {
		return ""
	}
	return p.counted(text, size)
}
