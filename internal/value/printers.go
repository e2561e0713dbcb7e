package value

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// printer opens a library's type as its contents. It declines a layout that it does not know.
type printer func(Value) (node Node, ok bool)

// printersFor returns the printers of a family of types, in the order that they are tried.
func printersFor(family string) []printer {
	switch family {
	case "std::basic_string<":
		return []printer{cxxString}
	case "std::basic_string_view<":
		return []printer{cxxStringView}
	case "std::vector<":
		return []printer{cxxBitVector, cxxVector}
	case "&str", "&mut str", "alloc::string::String":
		return []printer{rustString}
	case "&[", "&mut [":
		return []printer{rustSlice}
	case "alloc::vec::Vec<":
		return []printer{rustVec}
	}
	return nil
}

func (v Value) openByPrinter() (Node, bool) {
	family, _ := familyOf(v.Type)
	for _, open := range printersFor(family) {
		if node, ok := open(v); ok {
			return node, true
		}
	}
	return Node{}, false
}

// abi is the inline namespace that a C++ library keeps its types in.
type abi string

const (
	// plainABI is MSVC's library, and all of libstdc++ that C++11 did not change.
	plainABI abi = ""
	gnuABI   abi = "__cxx11"
	llvmABI  abi = "__1"
)

var abis = map[string]abi{"__cxx11": gnuABI, "__1": llvmABI, "__ndk1": llvmABI}

// familyOf returns a type's name up to the bracket that opens its arguments, without a library's inline namespace.
func familyOf(t *debuginfo.Type) (string, abi) {
	name := t.Tag
	if bracket := strings.IndexAny(name, "<["); bracket >= 0 {
		name = name[:bracket+1]
	}
	if inStd, ok := strings.CutPrefix(name, "std::"); ok {
		if namespace, rest, _ := strings.Cut(inStd, "::"); abis[namespace] != plainABI {
			return "std::" + rest, abis[namespace]
		}
	}
	return name, plainABI
}

// firstArgument returns that of a template which has several, as its name spells it.
func firstArgument(t *debuginfo.Type) string {
	_, arguments, _ := strings.Cut(t.Tag, "<")
	first, _, _ := strings.Cut(arguments, ",")
	return first
}

// words reads a value's first pointer-sized words.
func (v Value) words(count int) ([]uint64, Absence) {
	arch := v.frame.arch
	data, absent := v.Bytes(uint64(count * arch.PointerSize))
	words := make([]uint64, 0, count)
	for word := range slices.Chunk(data, arch.PointerSize) {
		words = append(words, arch.Order.Uint(word))
	}
	return words, absent
}

// counted returns the sequence that a pointer and a length describe. A nil element means what the pointer points at.
func counted(pointer, length Value, element *debuginfo.Type) Node {
	address, absent := pointer.Uint()
	count, alsoAbsent := length.Uint()
	if absent = cmp.Or(absent, alsoAbsent); absent != Present {
		return leaf(absent)
	}
	return pointer.frame.At(address, cmp.Or(element, pointer.Element())).sequence(count)
}
