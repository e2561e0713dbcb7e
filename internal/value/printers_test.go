package value

import (
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
)

type printerCase struct {
	kind *debuginfo.Type
	data []byte
	want string
}

func printerCases(arch *cpu.Arch) []printerCase {
	declared := func(tag string) *debuginfo.Type { return &debuginfo.Type{Kind: debuginfo.Struct, Tag: tag} }
	// words are followed by what they point at.
	const after = dataAt + 32
	words := func(rest []byte, values ...int64) []byte {
		return append(numbers(arch, 8, append(values, 0, 0, 0, 0)[:4]...), rest...)
	}
	text, shorts, short := []byte("a\x00c\x00"), numbers(arch, 2, 1, 2, 3), pointerTo(integer(2))
	vector := structOf("std::vector<short, A>", 24, debuginfo.Member{
		Base: true, Type: structOf("base", 24, field("_M_start", short, 0), field("_M_finish", short, 8), field("_M_end_of_storage", short, 16)),
	})
	option := structOf("Option<i16>", 4)
	option.Layout().Discriminant = &debuginfo.Member{Type: integer(2)}
	option.Layout().Variants = []debuginfo.Variant{
		{Member: field("None", structOf("None", 4), 0)}, {Member: field("Some", structOf("Some", 4, field("__0", integer(2), 2)), 0), Value: 1},
	}
	llvmShort, llvmLong := byte(2<<1), int64(1)
	if arch == bigEndian {
		llvmShort, llvmLong = 2, -1<<63
	}
	return []printerCase{
		{declared("std::__cxx11::basic_string<char, T>"), words(text, after, 3), `"a\000c"`},
		{declared("std::__cxx11::basic_string<char, T>"), words(text, after, 1<<30), string(Invalid)},
		{declared("std::__cxx11::basic_string<mine, T>"), words(text, after, 3), string(Incomplete)},
		{declared("std::__cxx11::basic_string<char, T>"), words(text, after, 2), string(Invalid)},
		{declared("std::basic_string<char, T>"), words(text, after, 1), `"a"`},
		{declared("std::__1::basic_string<char, T>"), words(text, llvmLong, 1, after), `"a"`},
		{declared("std::__ndk1::basic_string<char, T>"), append([]byte{llvmShort, 'h', 'i'}, make([]byte, 21)...), `"hi"`},
		{structOf("std::basic_string<char,T>", 32, field("_Bx", integer(16), 0)), words(text, after, 0, 1, 31), `"a"`},
		{structOf("std::basic_string_view<char, T>", 16, field("_M_len", integer(8), 0), field("_M_str", pointerTo(character), 8)), words(text, 1, after), `"a"`},
		{vector, words(shorts, after, after+6, after+6), "std::vector of length 3 = {1, 2, 3}"},
		{vector, words(shorts, after, after+5, after+6), string(Invalid)},
		{vector, words(shorts, after, after+6, after+2), string(Invalid)},
		{vector, words(shorts, after, after+2<<30, after+2<<30), string(Invalid)},
		{declared("std::__1::vector<bool, A>"), words(numbers(arch, 8, 0b110), after, 3), "std::vector of length 3 = {false, true, true}"},
		{
			declared("std::vector<bool, A>"), slices.Concat(numbers(arch, 8, after, 0, after), numbers(arch, 4, 2, -1), numbers(arch, 8, 0b110)),
			"std::vector of length 2 = {false, true}",
		},
		{structOf("std::map<int,int>", 8, field("unknown", integer(8), 0)), words(nil, 7), "{unknown = 7}"},
		{structOf("&[i16]", 16, field("data_ptr", short, 0), field("length", integer(8), 8)), words(shorts, after, 2), "{1, 2}"},
		{option, numbers(arch, 2, 1, 5), "Some(5)"},
		{option, numbers(arch, 2, 0, 5), "None"},
		{option, numbers(arch, 2, 2, 5), string(Invalid)},
	}
}

func TestPrinters(t *testing.T) {
	for _, arch := range bothOrders {
		for _, c := range printerCases(arch) {
			if got := valueOver(arch, c.kind, c.data).Text(); got != c.want {
				t.Errorf("on %s, %s is %s, want %s", arch.Name, c.kind.Tag, got, c.want)
			}
		}
	}
}

func FuzzPrinters(f *testing.F) {
	cases := printerCases(bigEndian)
	for i, c := range cases {
		f.Add(uint8(i), c.data)
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		if got := valueOver(bigEndian, cases[int(which)%len(cases)].kind, data).Text(); got == "" || len(got) > 2*maxText {
			t.Errorf("its text has %d bytes", len(got))
		}
	})
}

func TestLongFieldLeavesRoomForTheNext(t *testing.T) {
	var values []int64
	for i := range int64(2 * maxElements) {
		values = append(values, 1e18+i)
	}
	row := arrayOf(integer(8), maxElements)
	for count, want := range map[uint64]string{50: "049}, last = 1000000000000000100}", 100: ", ...}, last = 1000000000000000100}"} {
		kind := structOf("s", 2*row.Size, field("row", arrayOf(integer(8), count), 0), field("last", integer(8), row.Size))
		if got := valueOver(bigEndian, kind, numbers(bigEndian, 8, values...)).Text(); !strings.HasSuffix(got, want) {
			t.Errorf("got %s, want it to end in %s", got, want)
		}
	}
}
