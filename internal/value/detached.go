package value

import (
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// These write values whose bytes were kept, and whose process is gone, as a report would have.

// detached reads numbers in little-endian order, and takes a float of 10 bytes for the x87's.
var detached = Process{arch: &cpu.Arch{Order: cursor.Little, Convention: cpu.Convention{ExtendedFloat: true}}}

// AppendScalar writes a value that has no parts, from its bytes in little-endian order.
func AppendScalar(out []byte, t *debuginfo.Type, data []byte) []byte {
	if t.Kind == debuginfo.Float && len(data) == 16 {
		return quadFloat.append(out, bigInteger(data, cursor.Little))
	}
	return detached.appendScalar(out, t, data)
}

// Family returns a type's name as the printers know it, such as "std::basic_string<" or "alloc::String".
func Family(t *debuginfo.Type) string {
	family, _ := familyOf(t)
	if cxxPrinters(family) != nil {
		return family
	}
	return rustFamily(family)
}

// MemberNamed finds a member that has one of some names, however deep in a class. Its offset counts from the class.
func MemberNamed(t *debuginfo.Type, names ...string) (debuginfo.Member, bool) {
	return memberNamed(t, names...)
}

// StringKind is how a type holds text whose characters are bytes.
type StringKind uint8

// The kinds.
const (
	NoString StringKind = iota
	// CountedString has a pointer and a length.
	CountedString
	// LLVMString is libc++'s: see llvmString.
	LLVMString
)

// StringLayout is where a string's fields are. Size is the whole string's, even if its class is only declared.
type StringLayout struct {
	Kind                  StringKind
	Size, Pointer, Length uint64
}

// StringLayoutOf returns the layout of one of C++'s or Rust's strings, on a CPU whose pointers have some size.
func StringLayoutOf(t *debuginfo.Type, word uint64) StringLayout {
	var pointer, length []string
	switch _, library := familyOf(t); Family(t) {
	case "std::basic_string<":
		switch usual := argument(t, 0) == "char" && isFamily(&debuginfo.Type{Tag: argument(t, 2)}, "std::allocator<"); {
		case usual && library == gnuABI:
			return StringLayout{CountedString, 2*word + shortString, 0, word}
		case usual && library == llvmABI:
			return StringLayout{LLVMString, 3 * word, 2 * word, word}
		}
	case "std::basic_string_view<":
		if argument(t, 0) == "char" {
			pointer, length = []string{"_M_str", "__data_", "__data"}, []string{"_M_len", "__size_", "__size"}
		}
	case "&str", "alloc::String", "&std::Path", "std::PathBuf", "&std::OsStr", "std::OsString":
		pointer, length = []string{"data_ptr", "ptr"}, []string{"length", "len"}
	}
	if pointer == nil {
		return StringLayout{}
	}
	first, hasPointer := memberNamed(t, pointer...)
	count, hasLength := memberNamed(t, length...)
	if !hasPointer || !hasLength || first.Type.Size != word {
		return StringLayout{}
	}
	return StringLayout{CountedString, t.Complete().Size, first.Offset, count.Offset}
}

// AppendQuoted writes a string's bytes as C would.
func AppendQuoted(out, text []byte) []byte {
	for out = append(out, '"'); len(text) > 0; {
		c, size := utf8.DecodeRune(text)
		if size == 1 {
			c = rune(text[0])
		}
		out, text = appendCharacter(out, uint64(c), size > 1, '"'), text[size:]
	}
	return append(out, '"')
}
