package value

import (
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/system"
)

// shortString is the size of the buffer within a string of libstdc++ or of MSVC's library.
const shortString = 16

// cxxString reads a std::string by its ABI, since clang only declares the ones that the library instantiates.
func cxxString(o *object) Node {
	character, ok := o.frame.characterNamed(argument(o.Type, 0))
	if !o.require(ok) {
		return Node{}
	}
	_, library := familyOf(o.Type)
	switch library {
	case gnuABI:
		return gnuString(o, character)
	case llvmABI:
		return llvmString(o, character)
	}
	if buffer, ok := o.find("_Bx"); ok {
		return microsoftString(o, buffer, character)
	}
	o.require(library == plainABI && o.Size <= o.frame.word() && o.frame.snap.System != system.Windows)
	return sharedString(o, character)
}

// stringSize returns that of a std::string whose class is only declared, or zero.
func (f *Frame) stringSize(t *debuginfo.Type) uint64 {
	if family, library := familyOf(t); family == "std::basic_string<" && isFamily(&debuginfo.Type{Tag: argument(t, 2)}, "std::allocator<") {
		return map[abi]uint64{gnuABI: 2*f.word() + shortString, llvmABI: 3 * f.word(), plainABI: f.word()}[library]
	}
	return 0
}

var characterSizes = map[string]uint64{"char": 1, "char8_t": 1, "char16_t": 2, "char32_t": 4}

func (p *Process) characterNamed(name string) (*debuginfo.Type, bool) {
	size := characterSizes[name]
	if name == "wchar_t" {
		size = p.snap.System.WideCharSize()
	}
	return &debuginfo.Type{Kind: debuginfo.Char, Name: name, Size: size, Signed: name == "char" && !p.convention().UnsignedChar}, size > 0
}

// gnuString is libstdc++'s: a pointer and a length, then the characters or the capacity.
func gnuString(o *object, character *debuginfo.Type) Node {
	fields := o.Value
	if o.Size > 2*o.frame.word()+shortString {
		fields = o.member("_M_p") // after an allocator that has a state
	}
	words := o.wordsAt(fields, 2)
	first := o.frame.At(words[0], character)
	if first.inMemory() && first.address == fields.address+2*o.frame.word() && words[1] >= shortString/character.Size {
		return leaf(Invalid)
	}
	return first.terminated(words[1])
}

// terminated is sequence, for a string that keeps a NUL after its characters. A pointer and a length that are only garbage rarely lead to one.
func (v Value) terminated(length uint64) Node {
	if end, absent := v.Part(length*v.Size, v.Type).Uint(); absent == Present && end != 0 || !v.plausiblyStarts(length+1) {
		return leaf(Invalid)
	}
	return v.sequence(length)
}

// sharedString is that of libstdc++'s old ABI: a pointer to characters, three words after their length.
func sharedString(o *object, character *debuginfo.Type) Node {
	f, pointer := o.frame, o.wordsAt(o.Value, 1)[0]
	if !f.mapped(pointer) {
		return leaf(Invalid)
	}
	return f.At(pointer, character).terminated(o.number(f.At(pointer-3*f.word(), opaque)))
}

// llvmString is libc++'s. Its first bit says whether it is a capacity, a length
// and a pointer, or holds its characters itself, after seven bits of length.
func llvmString(o *object, character *debuginfo.Type) Node {
	words := o.wordsAt(o.Value, 3)
	isLong, _ := o.Member(debuginfo.Member{Type: unsigned(1), Bits: 1}).Uint()
	length, _ := o.Member(debuginfo.Member{Type: unsigned(1), BitOffset: 1, Bits: 7}).Uint()
	switch {
	case isLong != 0:
		return o.frame.At(words[2], character).terminated(words[1])
	case (length+1)*character.Size >= 3*o.frame.word():
		return leaf(Invalid)
	}
	return o.Part(character.Size, character).terminated(length)
}

// microsoftString is MSVC's: a buffer that holds the characters or a pointer to them, a length, and a capacity.
func microsoftString(o *object, buffer Value, character *debuginfo.Type) Node {
	words := o.wordsAt(buffer, shortString/o.frame.word()+2)
	length, capacity := words[len(words)-2], words[len(words)-1]
	switch {
	case length > capacity:
		return leaf(Invalid)
	case capacity >= shortString/character.Size:
		return o.frame.At(words[0], character).terminated(length)
	}
	return buffer.Part(0, character).terminated(length)
}

// cxxStringView knows the names that libstdc++, libc++ and MSVC's library give a std::string_view's fields.
func cxxStringView(o *object) Node {
	return o.target(o.member("_M_str", "__data_", "__data", "_Mydata")).sequence(o.read("_M_len", "__size_", "__size", "_Mysize"))
}
