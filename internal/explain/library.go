package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// library writes a standard library's string or sequence as its contents, and
// reports whether the object is one.
func (p *printer) library(o object, depth int) bool {
	template, arguments, _ := strings.Cut(o.Tag, "<")
	if slices.Contains([]string{"std::vector", "std::__1::vector", "std::__ndk1::vector"}, template) && strings.HasPrefix(arguments, "bool,") {
		p.bitVector(o, template != "std::vector")
		return true
	}
	switch template {
	case "std::__cxx11::basic_string":
		return p.gnuString(o, arguments)
	case "std::basic_string":
		return p.microsoftString(o, arguments) || p.sharedString(o, arguments)
	case "std::__1::basic_string", "std::__ndk1::basic_string":
		return p.llvmString(o, arguments)
	case "std::basic_string_view":
		return p.stringView(o, "_M_str", "_M_len") || p.stringView(o, "_Mydata", "_Mysize")
	case "std::__1::basic_string_view", "std::__ndk1::basic_string_view":
		return p.stringView(o, "__data_", "__size_")
	case "std::vector":
		return p.vector(o, "_M_start", "_M_finish", depth) ||
			!strings.HasPrefix(arguments, "bool,") && p.vector(o, "_Myfirst", "_Mylast", depth)
	case "std::__1::vector", "std::__ndk1::vector":
		return p.vector(o, "__begin_", "__end_", depth)
	}
	return p.rustLibrary(o, depth)
}

// character returns the character type that a string's template arguments start with.
func (p *printer) character(arguments string) (*debuginfo.Type, bool) {
	name, _, _ := strings.Cut(arguments, ",")
	size := map[string]uint64{"char": 1, "char8_t": 1, "char16_t": 2, "char32_t": 4, "wchar_t": 4}[name]
	if name == "wchar_t" && p.snap.Windows {
		size = 2
	}
	return &debuginfo.Type{Kind: debuginfo.Char, Size: size}, size > 0
}

// words reads an object's first pointer-sized words. Strings are read by their
// ABI, since clang only declares the ones that the library instantiates.
func (p *printer) words(o object, count int) ([]uint64, bool) {
	size := p.snap.Arch.PointerSize
	data, absent := o.bytes(p.snap, uint64(count*size))
	if absent != present {
		p.write(string(absent))
		return nil, false
	}
	words := make([]uint64, count)
	for i := range words {
		words[i] = littleEndian(data[i*size:][:size])
	}
	return words, true
}

// gnuString is libstdc++'s: a pointer, then a length.
func (p *printer) gnuString(o object, arguments string) bool {
	character, known := p.character(arguments)
	if !known {
		return false
	}
	if words, ok := p.words(o, 2); ok {
		p.sequence(p.at(words[0], character), words[1], 0)
	}
	return true
}

// sharedString is that of libstdc++'s old ABI: a pointer to characters, three words after their length.
func (p *printer) sharedString(o object, arguments string) bool {
	character, known := p.character(arguments)
	if !known || o.Size > uint64(p.snap.Arch.PointerSize) || p.snap.Windows {
		return false
	}
	if words, ok := p.words(o, 1); ok {
		if header, ok := p.words(p.at(words[0]-3*uint64(p.snap.Arch.PointerSize), o.Type), 1); ok {
			p.sequence(p.at(words[0], character), header[0], 0)
		}
	}
	return true
}

// llvmString is libc++'s. Its lowest bit says whether it is a capacity, a
// length and a pointer, or holds its length and characters itself.
func (p *printer) llvmString(o object, arguments string) bool {
	character, known := p.character(arguments)
	if !known {
		return false
	}
	switch words, ok := p.words(o, 3); {
	case !ok:
	case words[0]&1 != 0:
		p.sequence(p.at(words[2], character), words[1], 0)
	case (words[0]&0xff>>1+1)*character.Size >= 3*uint64(p.snap.Arch.PointerSize):
		p.write(invalid)
	default:
		p.text(o.part(character.Size, character), words[0]&0xff>>1, false)
	}
	return true
}

// microsoftString is MSVC's: 16 bytes that hold the characters or a pointer to them, a length, and a capacity.
func (p *printer) microsoftString(o object, arguments string) bool {
	character, known := p.character(arguments)
	if !known || !p.snap.Windows {
		return false
	}
	buffer, found := p.field(o, "_Bx", 0)
	if !found {
		return false
	}
	words, ok := p.words(buffer.part(0, &debuginfo.Type{Size: 16 + 2*uint64(p.snap.Arch.PointerSize)}), 16/p.snap.Arch.PointerSize+2)
	if !ok {
		return true
	}
	switch length, capacity := words[len(words)-2], words[len(words)-1]; {
	case length > capacity:
		p.write(invalid)
	case capacity >= 16/character.Size:
		p.sequence(p.at(words[0], character), length, 0)
	default:
		p.text(buffer.part(0, character), length, false)
	}
	return true
}

func (p *printer) stringView(o object, data, length string) bool {
	pointer, ok := p.field(o, data, 0)
	count, found := p.field(o, length, 0)
	if ok = ok && found && pointer.Kind == debuginfo.Pointer; ok {
		p.counted(pointer, count, pointer.Element(), 0)
	}
	return ok
}

func (p *printer) vector(o object, begin, end string, depth int) bool {
	first, ok := p.field(o, begin, 0)
	last, found := p.field(o, end, 0)
	if !ok || !found || first.Kind != debuginfo.Pointer || p.size(first.Element()) == 0 {
		return false
	}
	from, absent := first.word(p.snap)
	to, alsoAbsent := last.word(p.snap)
	switch size := p.size(first.Element()); {
	case absent != present || alsoAbsent != present:
		p.write(string(max(absent, alsoAbsent)))
	case to < from || (to-from)%size != 0 || !p.plausible(p.at(from, first.Element()), (to-from)/size):
		p.write(invalid)
	default:
		p.out = fmt.Appendf(p.out, "std::vector of length %d = ", (to-from)/size)
		p.elements(p.at(from, first.Element()), (to-from)/size, depth)
	}
	return true
}

// bitVector is a vector<bool>, which starts with the address of its bits. libc++
// has their number next, and libstdc++ the word and the bit where they end.
func (p *printer) bitVector(o object, llvm bool) {
	words, ok := p.words(o, map[bool]int{true: 2, false: 4}[llvm])
	if !ok {
		return
	}
	flag := debuginfo.Member{Type: &debuginfo.Type{Kind: debuginfo.Bool, Size: 1}, Bits: 1}
	first, count := p.at(words[0], flag.Type), words[1]
	if !llvm {
		count = (words[2]-words[0])*8 + words[3]&0xffffffff
	}
	if !p.plausible(first, count/8+min(count%8, 1)) {
		p.write(invalid)
		return
	}
	flags := object{Type: flag.Type, parts: newAssembly(maxElements)}
	for flag.BitOffset = range min(count, maxElements) {
		bit, _ := first.bitField(p.snap, flag).bytes(p.snap, 1)
		flags.parts.put(8*flag.BitOffset, bit, 0, 8)
	}
	p.out = fmt.Appendf(p.out, "std::vector of length %d = ", count)
	p.elements(flags, count, 0)
}

// counted writes the elements that a pointer and a length describe.
func (p *printer) counted(pointer, length object, element *debuginfo.Type, depth int) {
	address, absent := pointer.word(p.snap)
	count, alsoAbsent := length.word(p.snap)
	if absent != present || alsoAbsent != present {
		p.write(string(max(absent, alsoAbsent)))
		return
	}
	p.sequence(p.at(address, element), count, depth)
}

// invalid stands for a container whose fields make no sense, as before its constructor has run.
const invalid = "<invalid or not yet constructed>"

func (p *printer) sequence(first object, count uint64, depth int) {
	switch {
	case !p.plausible(first, count):
		p.write(invalid)
	case first.Kind == debuginfo.Char:
		p.text(first, count, false)
	default:
		p.elements(first, count, depth)
	}
}

// plausible reports whether a sequence starts and ends in the process's memory.
func (p *printer) plausible(first object, count uint64) bool {
	size := p.size(first.Type)
	if count == 0 || size == 0 || !first.inMemory() {
		return true
	}
	// Without a map, memory that a dump left out cannot be told from none.
	mapped := func(address uint64) bool {
		return len(p.snap.Regions) == 0 || p.snap.RegionAt(address) != nil || len(p.snap.View(address)) > 0
	}
	return count < 1<<40/size && mapped(first.address) && mapped(first.address+count*size-1)
}

// field finds a member by name: in the object, or else in its bases and members.
func (p *printer) field(o object, name string, depth int) (object, bool) {
	if o.Kind != debuginfo.Struct || o.Layout == nil || depth > maxDepth {
		return object{}, false
	}
	members := o.Layout().Members
	for _, m := range members {
		if p.parts++; m.Name == name {
			return p.member(o, m), true
		}
	}
	for _, m := range members {
		if p.parts >= maxParts {
			break
		}
		if found, ok := p.field(p.member(o, m), name, depth+1); ok {
			return found, true
		}
	}
	return object{}, false
}
