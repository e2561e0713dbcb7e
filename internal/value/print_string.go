package value

import (
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/system"
)

// cxxString reads a std::string by its ABI, since clang only declares the ones that the library instantiates.
func cxxString(v Value) (Node, bool) {
	character, ok := v.frame.characterNamed(firstArgument(v.Type))
	switch _, abi := familyOf(v.Type); {
	case !ok:
		return Node{}, false
	case abi == gnuABI:
		return gnuString(v, character), true
	case abi == llvmABI:
		return llvmString(v, character), true
	}
	if buffer, ok := v.find("_Bx"); ok {
		return microsoftString(buffer, character), true
	}
	if v.Size > uint64(v.frame.arch.PointerSize) || v.frame.snap.System == system.Windows {
		return Node{}, false
	}
	return sharedString(v, character), true
}

var characterSizes = map[string]uint64{"char": 1, "char8_t": 1, "char16_t": 2, "char32_t": 4}

func (p *Process) characterNamed(name string) (*debuginfo.Type, bool) {
	size := characterSizes[name]
	if name == "wchar_t" {
		size = p.snap.System.WideCharSize()
	}
	return &debuginfo.Type{Kind: debuginfo.Char, Name: name, Size: size, Signed: name == "char" && !p.convention().UnsignedChar}, size > 0
}

// gnuString is libstdc++'s: a pointer, then a length.
func gnuString(v Value, character *debuginfo.Type) Node {
	words, absent := v.words(2)
	if absent != Present {
		return leaf(absent)
	}
	return v.frame.At(words[0], character).sequence(words[1])
}

// sharedString is that of libstdc++'s old ABI: a pointer to characters, three words after their length.
func sharedString(v Value, character *debuginfo.Type) Node {
	pointer, absent := v.words(1)
	if absent != Present {
		return leaf(absent)
	}
	length, absent := v.frame.At(pointer[0]-3*uint64(v.frame.arch.PointerSize), v.Type).words(1)
	if absent != Present {
		return leaf(absent)
	}
	return v.frame.At(pointer[0], character).sequence(length[0])
}

// llvmString is libc++'s. Its first bit says whether it is a capacity, a length
// and a pointer, or holds its characters itself, after seven bits of length.
func llvmString(v Value, character *debuginfo.Type) Node {
	words, absent := v.words(3)
	if absent != Present {
		return leaf(absent)
	}
	flags := &debuginfo.Type{Kind: debuginfo.Integer, Size: 1}
	isLong, _ := v.Member(debuginfo.Member{Type: flags, Bits: 1}).Uint()
	length, _ := v.Member(debuginfo.Member{Type: flags, BitOffset: 1, Bits: 7}).Uint()
	switch {
	case isLong != 0:
		return v.frame.At(words[2], character).sequence(words[1])
	case (length+1)*character.Size >= 3*uint64(v.frame.arch.PointerSize):
		return leaf(Invalid)
	}
	return v.Part(character.Size, character).text(length)
}

// microsoftString is MSVC's: a buffer that holds the characters or a pointer to them, a length, and a capacity.
func microsoftString(buffer Value, character *debuginfo.Type) Node {
	const bufferSize = 16
	words, absent := buffer.words(bufferSize/buffer.frame.arch.PointerSize + 2)
	if absent != Present {
		return leaf(absent)
	}
	length, capacity := words[len(words)-2], words[len(words)-1]
	switch {
	case length > capacity:
		return leaf(Invalid)
	case capacity >= bufferSize/character.Size:
		return buffer.frame.At(words[0], character).sequence(length)
	}
	return buffer.Part(0, character).text(length)
}
