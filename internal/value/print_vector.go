package value

import (
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// cxxVector reads a std::vector of libstdc++, libc++ or MSVC's library: pointers to its start, to its end, and to the end of its room.
func cxxVector(o *object) Node {
	o.require(argument(o.Type, 0) != "bool")
	begin := o.member("_M_start", "__begin_", "_Myfirst")
	from, to := o.number(begin), o.read("_M_finish", "__end_", "_Mylast")
	limit := o.readOr(to, "_M_end_of_storage", "__cap_", "__end_cap_", "_Myend")
	first := o.target(begin)
	size := o.sizeOf(first.Type)
	count := (to - from) / size
	if to < from || limit < to || (to-from)%size != 0 || (limit-from)%size != 0 || !first.plausiblyStarts((limit-from)/size) {
		return leaf(Invalid)
	}
	return o.titled(first.elements(count))
}

// cxxBitVector reads a std::vector<bool>.
func cxxBitVector(o *object) Node {
	if !o.require(argument(o.Type, 0) == "bool") {
		return Node{}
	}
	first, count := bitVectorExtent(o)
	wordBits := 8 * first.Size
	if !first.plausiblyStarts(count/wordBits + min(count%wordBits, 1)) {
		return leaf(Invalid)
	}
	f := o.frame
	return o.titled(list(count, 0, func(i uint64) Value {
		bits, absent := first.Part(i/wordBits*first.Size, first.Type).Uint()
		if absent != Present {
			return f.absent(boolean, absent)
		}
		return f.Literal([]byte{byte(bits >> (i % wordBits) & 1)}, boolean)
	}))
}

var boolean = &debuginfo.Type{Kind: debuginfo.Bool, Name: "bool", Size: 1}

func unsigned(size uint64) *debuginfo.Type {
	return &debuginfo.Type{Kind: debuginfo.Integer, Size: size}
}

// bitVectorExtent returns the first word of bits, and their number. It goes by the ABI where it can, since clang may only declare
// the class. libc++ has their address, then their number. libstdc++ has a word and a bit where they start, and the same where they end.
func bitVectorExtent(o *object) (first Value, count uint64) {
	f := o.frame
	if _, library := familyOf(o.Type); library == llvmABI {
		words := o.wordsAt(o.Value, 2)
		return f.At(words[0], unsigned(f.word())), words[1]
	}
	if words, ok := o.find("_Myvec"); ok {
		return f.At(o.number(o.within(words, "_Myfirst")), unsigned(4)), o.read("_Mysize")
	}
	bits := o.Value
	if start, ok := o.find("_M_start"); ok {
		bits = start // after an allocator that has a state
	}
	words := o.wordsAt(bits, 3)
	return f.At(words[0], unsigned(f.longSize())), (words[2]-words[0])*8 + o.number(bits.Part(3*f.word(), unsigned(4)))
}

func cxxArray(o *object) Node {
	if count, ok := constantArgument(o.Type, 1); ok && count == 0 {
		return list(0, 0, nil)
	}
	elements := o.member("_M_elems", "__elems_", "_Elems")
	if !o.require(elements.Kind == debuginfo.Array) {
		return Node{}
	}
	return elements.Open()
}

// cxxSpan reads a std::span or a std::initializer_list. A span whose length is in its type does not store it.
func cxxSpan(o *object) Node {
	first := o.target(o.member("_M_ptr", "_M_array", "__data_", "__begin_", "_Mydata", "_First"))
	count, _ := constantArgument(o.Type, 1)
	if last, ok := o.find("_Last"); ok {
		count = (o.number(last) - first.address) / o.sizeOf(first.Type)
	} else if length, ok := o.find("_M_extent_value", "_M_len", "__size_", "_Mysize"); ok {
		count = o.number(length)
	}
	if !first.plausiblyStarts(count) {
		return leaf(Invalid)
	}
	return o.titled(first.elements(count))
}

func constantArgument(t *debuginfo.Type, i int) (uint64, bool) {
	n, err := strconv.ParseUint(strings.TrimRight(argument(t, i), "ULul"), 0, 64)
	return n, err == nil
}
