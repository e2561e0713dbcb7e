package value

import (
	"cmp"
	"fmt"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// cxxVector reads a std::vector of libstdc++, libc++ or MSVC's library: pointers to its start and to its end.
func cxxVector(v Value) (Node, bool) {
	begin, hasBegin := v.find("_M_start", "__begin_", "_Myfirst")
	end, hasEnd := v.find("_M_finish", "__end_", "_Mylast")
	if !hasBegin || !hasEnd || begin.Kind != debuginfo.Pointer || firstArgument(v.Type) == "bool" {
		return Node{}, false
	}
	size := v.frame.SizeOf(begin.Element())
	if size == 0 {
		return Node{}, false
	}
	from, absent := begin.Uint()
	to, alsoAbsent := end.Uint()
	if absent = cmp.Or(absent, alsoAbsent); absent != Present {
		return leaf(absent), true
	}
	first, count := v.frame.At(from, begin.Element()), (to-from)/size
	if to < from || (to-from)%size != 0 || !first.plausiblyStarts(count) {
		return leaf(Invalid), true
	}
	return asVector(first.elements(count)), true
}

func asVector(elements Node) Node {
	elements.Summary = fmt.Sprintf("std::vector of length %d", elements.Length)
	return elements
}

// cxxBitVector reads a std::vector<bool>, which starts with the address of the words that hold its bits.
func cxxBitVector(v Value) (Node, bool) {
	if firstArgument(v.Type) != "bool" {
		return Node{}, false
	}
	if _, isMicrosofts := v.find("_Myvec"); isMicrosofts {
		return Node{}, false
	}
	address, count, absent := bitVectorExtent(v)
	if absent != Present {
		return leaf(absent), true
	}
	flag := &debuginfo.Type{Kind: debuginfo.Bool, Name: "bool", Size: 1}
	word := &debuginfo.Type{Kind: debuginfo.Integer, Size: uint64(v.frame.arch.PointerSize)}
	first, wordBits := v.frame.At(address, word), 8*word.Size
	if !first.plausiblyStarts(count/wordBits + min(count%wordBits, 1)) {
		return leaf(Invalid), true
	}
	return asVector(list(count, 0, func(i uint64) Value {
		bits, absent := first.Part(i/wordBits*word.Size, word).Uint()
		if absent != Present {
			return v.frame.absent(flag, absent)
		}
		return v.frame.Literal([]byte{byte(bits >> (i % wordBits) & 1)}, flag)
	})), true
}

// bitVectorExtent returns where the bits are, and how many. libc++ has their number after
// their address. libstdc++ has a word and a bit where they start, and the same where they end.
func bitVectorExtent(v Value) (address, count uint64, absent Absence) {
	if _, abi := familyOf(v.Type); abi == llvmABI {
		words, absent := v.words(2)
		if absent != Present {
			return 0, 0, absent
		}
		return words[0], words[1], Present
	}
	words, absent := v.words(3)
	lastBits, alsoAbsent := v.Part(3*uint64(v.frame.arch.PointerSize), &debuginfo.Type{Size: 4}).Uint()
	if absent = cmp.Or(absent, alsoAbsent); absent != Present {
		return 0, 0, absent
	}
	return words[0], (words[2]-words[0])*8 + lastBits, Present
}
